"""The `function` agent."""

import sqlite3
from contextlib import closing

import pytest

from openeval import InputError, StopRun
from openeval.core.benchmark import setups
from openeval.core.codec import compact
from support.billing import PRICE, Bill
from support.model_server import says

JUDGE = "def judge(ctx): return {'scores': {'right': ctx.response.text == ctx.data['target']}}"
ASKS = """
import json, os, urllib.request

def ask(url, prompt):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": prompt}]})
    reply = urllib.request.urlopen(url + "/chat/completions", body.encode())
    return json.load(reply)["choices"][0]["message"]["content"]
"""


@pytest.fixture
def write(bench, server):
    def written(code, more=""):
        return bench.write(
            {
                "benchmark.toml": 'models = ["function/mine"]\nrepetitions = 1\n'
                f'[providers.local]\nbase_url = "{server.url}"\nretries = 0\n{PRICE}\n'
                f'[functions.mine]\ntarget = "agent:answer"\n{more}',
                "agent.py": code,
                "evals/up/prompt.md": "{{word}}",
                "evals/up/cases.csv": "id,word,hint,target\n1,a,x,A\n2,b,y,B\n",
                "judge.py": JUDGE,
            }
        )

    return written


def outcome(bench, **options):
    report = bench.results.run(**options)
    return report.models[0].percentage, report.counts["candidate"]


def test_it_follows_the_code_that_it_imports_and_the_files_that_it_reads(bench, write):
    write(
        "from lib.words import change\nEND = open('end.txt').read()\n"
        "async def answer(prompt):\n    print('Thinking.')\n"
        "    open('calls.log', 'a').write('x'); open('calls.log').read()\n"
        "    return change(prompt) + END\n"
    ).write({"lib/words.py": "change = str.upper\n", "lib/unused.py": "", "end.txt": ""})
    report = bench.json("run")
    assert (report["models"][0]["percentage"], report["spent"]["usd"]) == (100, None)
    bench.write({"lib/words.py": "# A note.\nchange = str.upper\n", "lib/unused.py": "x = 1"})
    assert outcome(bench) == (100, 0)
    bench.edit("lib/words.py", "upper", "lower")
    assert outcome(bench) == (0, 2)
    bench.edit("lib/words.py", "lower", "upper")
    assert outcome(bench) == (100, 0)
    bench.write({"end.txt": "!"})
    assert outcome(bench) == (0, 2)
    assert bench.results.verify().problems == []


def test_its_keys_are_used_and_not_stored_and_a_new_one_reruns_nothing(bench, write):
    keys = [f"sk-{letter * 6}1234567890abcdefgh" for letter in "abcd"]
    code = (
        f"import os\nSAME = {keys[0]!r}\n"
        "def answer(prompt):\n"
        "    return os.environ['MY_API_KEY'] + SAME + open('credentials.json').read()"
    )
    write(code).write(
        {".env": f"MY_API_KEY={keys[0]}", "credentials.json": f'{{"key": "{keys[1]}"}}'}
    )
    assert outcome(bench) == (0, 2)
    said = bench.results.show(bench.results.list()[0].id).response.text
    assert said == f'{"*" * 2 * len(keys[0])}{{"key": "{"*" * len(keys[1])}"}}'
    for name, old, new in ((".env", 0, 2), ("agent.py", 0, 2), ("credentials.json", 1, 3)):
        bench.edit(name, keys[old], keys[new])
    assert outcome(bench) == (0, 0)


@pytest.mark.parametrize(
    ("reading", "change"),
    [
        ("len(glob.glob('docs/*')) > 1", {"docs/new.txt": ""}),
        ("os.path.exists('on.flag')", {"on.flag": ""}),
        ("open('docs/a.txt', 'r+').read()", {"docs/a.txt": "On."}),
        ("'2' in open('conf/.env').read()", {"conf/.env": "STYLE=2"}),
        ("sqlite3.connect('facts.db').execute('pragma user_version').fetchone()[0]", None),
    ],
)
def test_it_follows_folders_missing_files_and_databases(bench, write, reading, change):
    write(
        "import glob, os, sqlite3\ndef answer(prompt):\n    import json.tool\n"
        "    os.makedirs('cache', exist_ok=True); os.listdir('cache')\n"
        "    os.path.exists('cache/' + prompt) or open('cache/' + prompt, 'w').close()\n"
        f"    return prompt.upper() if {reading} else prompt"
    ).write({"docs/a.txt": "", "conf/.env": "STYLE=1", "facts.db": ""})
    assert outcome(bench) == (0, 2)
    assert outcome(bench.write({"notes.txt": "Unread."})) == (0, 0)
    if change:
        bench.write(change)
    else:
        with closing(sqlite3.connect(bench.root / "facts.db")) as db:
            db.execute("pragma user_version = 1")
    assert outcome(bench) == (100, 2)


def test_a_column_in_single_braces_is_refused(bench, write):
    write("answer = str").write({"evals/up/prompt.md": "Shout {word}"})
    with pytest.raises(InputError, match=r"prompt\.md.*Write \{\{word\}\}"):
        bench.results.run()


def test_loading_dotenv_over_the_environment_keeps_the_meter(bench, write, server):
    code = "import dotenv\ndotenv.load_dotenv('.env', override=True)\n"
    write(f"{ASKS}{code}def answer(prompt): return ask(os.environ['OPENAI_BASE_URL'], prompt)")
    bench.edit("benchmark.toml", "[functions.mine]", '[functions.mine]\nprovider = "local"')
    assert bench.write({".env": f"OPENAI_BASE_URL={server.url}"}).results.run().spent.usd == 0.5


def test_only_the_columns_that_it_reads_record_it_again(bench, write):
    write("def answer(prompt, data): return prompt.upper() + data.get('hint').strip('xy')")
    assert outcome(bench) == (100, 2)
    bench.edit("evals/up/cases.csv", "x,A", "x,Z")
    assert outcome(bench) == (50, 0)
    bench.edit("evals/up/cases.csv", "b,y", "b,z")
    assert outcome(bench) == (0, 1)


@pytest.mark.parametrize(
    ("fault", "state", "percentage"),
    [
        ("1 / 0", "crashed", 50),
        ("os.environ['UNSET_FOR_SURE']", "failed", None),
        ("os._exit(3)", "failed", None),
        ("time.sleep(60)", "timed_out", 50),
    ],
)
def test_one_calls_failure_is_recorded_and_spares_the_rest(bench, write, fault, state, percentage):
    code = f"import os, time\ndef answer(prompt):\n    return 'B' if prompt == 'b' else {fault}"
    write(code, "[candidate]\ntimeout_s = 2")
    assert outcome(bench)[0] == percentage
    assert [run.state for run in bench.results.list()] == [state, "completed"]


def test_it_gets_a_conversation_as_messages_and_is_called_for_each_turn(bench, write):
    code = "def answer(said): return [*said, {'role': 'assistant', 'content': str(len(said))}]"
    write(code).write(
        {
            "system.md": "Count.",
            "evals/up/eval.toml": '[cases]\nturns = "more"',
            "evals/up/cases.csv": 'word,more,target\na,"[""b"", ""c""]",6\n',
        }
    )
    assert outcome(bench) == (100, 1)
    run = bench.results.show(bench.results.list()[0].id)
    assert [each["text"] for each in run.messages] == ["Count.", "a", "2", "b", "4", "c", "6"]


def test_its_model_calls_are_metered_and_recorded(bench, write, server):
    write(f"{ASKS}\ndef answer(prompt): return ask(os.environ['OPENAI_BASE_URL'], prompt)")
    server.candidate = lambda request: says(request.text.upper())
    report = bench.results.run()
    assert (report.models[0].percentage, report.spent.usd) == (100, 0.5)
    assert len(bench.results.show(bench.results.list()[0].id).messages) == 4


def test_taking_the_meter_away_records_it_again(bench, write):
    write("answer = str.upper")
    assert outcome(bench) == (100, 2)
    write("answer = str.upper", "metered = true")
    assert outcome(bench) == (100, 0)
    write("answer = str.upper", "metered = false")
    assert outcome(bench) == (100, 2)


def test_a_loop_that_catches_every_error_still_stops_at_the_ceiling(bench, write, server):
    write(
        f"{ASKS}\ndef answer(prompt):\n    while True:\n        try: "
        "ask(os.environ['OPENAI_BASE_URL'], prompt)\n        except Exception: return 'A'"
    )
    bill = Bill(server)
    server.candidate = bill.charging(lambda request: says("More."))
    assert (outcome(bench, max_cost=1)[0], bill.usd) == (None, 1)


def test_a_call_past_the_meter_makes_the_cost_unknown_and_ends_a_budgeted_run(bench, write, server):
    both = f"ask(os.environ['OPENAI_BASE_URL'], prompt) + ask({server.url!r}, prompt)"
    write(f"{ASKS}\ndef answer(prompt): return {both}")
    report = bench.results.run(max_cost=10)
    assert (report.spent.usd, report.spent.reported_usd, report.counts["deferred"]) == (
        None,
        0.25,
        1,
    )


def test_a_function_that_reaches_nothing_runs_under_a_budget(bench, write):
    write("answer = str.upper")
    assert outcome(bench, max_cost=1) == (100, 2)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import nowhere", "No module named 'nowhere'"),
        ("", "no attribute"),
        ("answer = 1", "function"),
    ],
)
def test_a_function_that_cannot_be_loaded_stops_the_run(bench, write, code, said):
    write(code)
    with pytest.raises(StopRun, match=said):
        bench.results.run()
    assert bench.percentages() == {"function/mine": None}


def test_a_missing_module_is_named_before_anything_is_written(bench, write):
    write("").edit("benchmark.toml", "agent:", "agnet:")
    with pytest.raises(InputError, match="no module 'agnet'"):
        bench.results.run()
    assert bench.results.log() == []


@pytest.mark.parametrize("unknown", [None, "releases"])
def test_an_upgraded_package_reruns_it(bench, write, tmp_path, monkeypatch, unknown):
    (info := tmp_path / "site-packages/word_tools.dist-info").mkdir(parents=True)
    (info.parent / "words.py").write_text("change = str.upper")
    (info / "RECORD").write_text("words.py,,\n")
    (info / "METADATA").write_text("Name: word-tools\nVersion: 1\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    write("import words\ndef answer(prompt): return words.change(prompt)\n")
    with monkeypatch.context() as patch:
        kept = lambda setup: {k: v for k, v in compact(setup).items() if k != unknown}  # noqa: E731
        patch.setattr(setups, "compact", kept)
        assert outcome(bench) == (100, 2)
    assert outcome(bench) == (100, 0)
    (info.parent / "words.py").write_text("change = str.casefold")
    (info / "METADATA").write_text("Name: word-tools\nVersion: 2\n")
    assert outcome(bench) == (0, 2)


def test_a_servers_blank_answer_is_not_the_functions(bench, write, server):
    write(f"{ASKS}\ndef answer(prompt): return ask(os.environ['OPENAI_BASE_URL'], prompt)\n")
    server.candidate = lambda request: says("")
    report = bench.results.run()
    assert report.models[0].percentage is None and "empty answer" in report.work[0].reason
