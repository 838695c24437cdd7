"""Canary secrets are used where they are meant to be, and are in nothing that is kept."""

import json
import os
import re
import stat
import subprocess
import threading
from pathlib import Path

import pytest

import openeval
from openeval import InputError
from support.agents import write_command
from support.bench import Bench
from support.model_server import says
from support.viewing import viewing

SETTINGS = """
models = ["local/small", "command/agent"]
repetitions = 1
recordings = ["logs"]
# api_key = "CANARY-comment-{n}"
[judge]
model = "local/grader"
[providers.local]
base_url = "{url}"
api_key_env = "LLM"
[providers.local.settings]
extra_headers = {{ X-Gateway-Auth = "CANARY-header-{n}" }}
extra_body = {{ api_key = 'CANARY-"body"-{n}', hook = "https://h.test/?token=CANARY-query-{n}" }}
[candidate]
agent = "tools"
sandbox = "bubblewrap"
[commands.agent]
argv = ["sh", "-c", "env; cat .env .git/config; echo $@", "sh", "--token", "CANARY-flag-{n}"]
env = ["SEARCH_TOKEN", "DATABASE_URL"]
"""
JUDGE = """
import json, os
def judge(ctx):
    read = json.load(open("credentials.json"))["k"], open(os.environ["HOME"] + "/.netrc").read()
    seen = [*read, open(".env").read(), os.environ["LLM"], os.environ["HF_TOKEN"]]
    print(seen)
    is_real = all("CAN" + "ARY" in each for each in seen)
    is_same = ctx.data["code"] in ctx.prompt
    changes = set(ctx.workspace.changes().values())
    return {"scores": {"real": is_real and is_same and changes == {"unchanged"}}, "seen": seen}
"""
RUBRIC = "## Criterion: ok — Fine\n\nPass.\n"
YES = 'def judge(ctx):\n    return {"scores": {"ok": 1}}\n'


def plant(bench, server, monkeypatch, n):
    """Write a benchmark with a secret wherever one may be. `n` rotates them all."""
    monkeypatch.setenv("HOME", str(bench.root.parent))
    monkeypatch.setenv("HF_TOKEN", f"CANARY-hub-{n}")
    monkeypatch.setenv("DATABASE_URL", f"postgresql://me:CANARY-url-{n}@db/main")
    bench.write(
        {
            "benchmark.toml": SETTINGS.format(url=server.url, n=n),
            ".env": f"LLM=CANARY-provider-{n}\nSEARCH_TOKEN='CANARY-search-{n}'\n",
            "../.netrc": f"machine a.test login me password CANARY-netrc-{n}\n",
            ".gitignore": ".env\ncredentials.json\n*.local\n",
            "evals/e/prompt.md": "Use {{code}}.",
            "evals/e/cases.csv": f"id,code\na,CANARY-hub-{n}\n",
            "evals/e/eval.toml": 'credentials = [".env"]',
            "evals/e/judge.py": JUDGE,
            "evals/e/judge.md": RUBRIC,
            "evals/e/.env": f"A=CANARY-beside-{n}",
            "evals/e/credentials.json": f'{{"k": "CANARY-file-{n}"}}',
            "evals/e/prod.env": f"A=CANARY-unread-{n}",
            "evals/e/notes.local": "CANARY-ignored",
            "evals/e/id_rsa": f"-----BEGIN RSA PRIVATE KEY-----\nCANARY-ssh-{n}\n",
            "evals/e/workspace/.env": f"A=CANARY-workspace-{n}\n",
            "evals/e/workspace/.git/config": f"url = https://x:CANARY-git-{n}@git.test/r\n",
        }
    )


def every_byte(results):
    with results.ledger.read() as reader:
        return b"\n".join(data for _, data in reader.blobs.scan())


def files_in(path):
    return [each for each in (path, *path.rglob("*")) if each.is_file()]


def test_no_canary_is_kept_and_a_rotated_one_reruns_nothing(
    bench, server, each_database, monkeypatch, tmp_path, request
):
    plant(bench, server, monkeypatch, "71c9")
    said = "CANARY-provider-71c9 CANARY-header-71c9 CANARY-hub-71c9"
    chat = f'[{{"role": "user", "content": "Q"}}, {{"role": "assistant", "content": "{said}"}}]'
    bench.write(
        {"logs/a.jsonl": f'{{"task_id": "t", "model": "my/a", "reward": 1, "messages": {chat}}}'}
    )
    server.candidate = lambda asked: says(f"{dict(asked.headers)} {dict(asked)}")
    printed = bench.cli("run", "--yes", "--reason", said)
    assert bench.results.list(model="local/small")[0].scores == {"real": 1, "ok": 1}
    (command,) = bench.results.list(model="command/agent")
    assert command.scores == {"real": 1, "ok": 1}
    shown = bench.results.show(command.id).response.text
    assert "SEARCH_TOKEN=***" in shown and "--token ***" in shown and "//git.test/r" in shown
    for asked in server.requests:
        assert asked.headers["Authorization"] == "Bearer CANARY-provider-71c9"
        assert asked.headers["X-Gateway-Auth"] == "CANARY-header-71c9"
        assert asked["api_key"] == 'CANARY-"body"-71c9'
    assert any("Use CANARY-hub-71c9." in asked.text for asked in server.requests)
    bench.record(said, eval="e2")

    kept = {
        "terminal": (printed.stdout + printed.stderr).encode(),
        "blobs": every_byte(bench.results),
    }
    out = tmp_path / "out"
    # OpenEval's own format takes migrated results only.
    for name in {each.name for each in bench.results.registry.all("exporters")} - {"openeval5"}:
        options = {"recordings": True} if name == "html" else {}
        assert bench.results.export(name, out / name, **options).notes == []
    with openeval.open(tmp_path, store=out / "bundle") as bundle:
        kept["bundle's blobs"] = every_byte(bundle)
        assert bundle.verify().ok
    store = bench.root / "results"
    if each_database:
        postgres = request.getfixturevalue("postgres")
        postgres.administer("CHECKPOINT")
        [(number,)] = bench.execute(
            "SELECT oid FROM pg_database WHERE datname = current_database()"
        )
        store = postgres.folder / "data" / "base" / str(number)
    kept |= {str(file): file.read_bytes() for file in (*files_in(out), *files_in(store))}
    assert {
        name: found for name, data in kept.items() if (found := re.findall(b"CANARY.{12}", data))
    } == {}

    plant(bench, server, monkeypatch, "e04b55d2")
    assert bench.results.plan().work == []
    bench.edit("benchmark.toml", "h.test", "other.test")
    assert bench.results.plan().work != []


@pytest.mark.parametrize("value", ["not-needed", "12345678", "sk-4f7a91c2e05b83d6"])
def test_setting_a_key_changes_nothing_that_is_sent(bench, server, monkeypatch, value):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    bench.write({"evals/e/prompt.md": f"Is it {value}?", "evals/e/judge.md": RUBRIC + value})
    bench.results.run()
    monkeypatch.setenv("UNRELATED_API_KEY", value)
    assert bench.results.run().work == []
    bench.results.run(new=True)
    assert [value in asked.text for asked in server.requests] == [True] * 4
    monkeypatch.delenv("UNRELATED_API_KEY")
    assert bench.results.plan().work == []


def test_a_key_that_is_set_later_is_masked_from_then_on(bench, monkeypatch, tmp_path):
    key = "sk-4f7a91c2e05b83d6"
    before = bench.write({"judge.py": YES}).record(key, eval="a")
    monkeypatch.setenv("LATE_API_KEY", key)
    assert bench.results.show(bench.record(key, eval="b").id).response.text == "*" * len(key)
    bench.results.export("html", tmp_path / "report", recordings=True)
    with viewing(bench.results) as viewer:
        page = viewer.get("/run", id=before.id).html
    for text in (page, (tmp_path / "report").read_text(), bench.cli("show", before.id).stdout):
        assert key not in text and "*" * len(key) in text
    assert "openeval redact" in bench.results.export("bundle", tmp_path / "bundle").notes[0]


def test_a_target_that_becomes_a_secret_still_equals_an_earlier_answer(bench, server, monkeypatch):
    judge = "def judge(ctx): return {'scores': {'same': ctx.response.text == ctx.data['target']}}"
    bench.settings(server)
    files = {"evals/a/prompt.md": "{{id}}", "evals/a/cases.csv": "id,target\n1,admin1234\n"}
    server.candidate = lambda request: says("admin1234")
    bench.write(files | {"judge.py": judge}).results.run()
    monkeypatch.setenv("GRAFANA_PASSWORD", "admin1234")
    assert bench.results.rejudge(force=True).models[0].percentage == 100


def test_a_setting_beside_a_key_may_name_a_criterion(bench):
    judge = 'def judge(ctx):\n    return {"scores": {open("a.env").read()[5:]: 1}}\n'
    run = bench.write({"judge.py": judge, "a.env": "WHAT=match_v2"}).record("Done.")
    bench.results.rejudge()
    assert list(bench.results.show(run.id).judgments[0].scores) == ["match_v2"]
    assert bench.results.verify().ok


def test_an_error_does_not_quote_a_secret(bench):
    bench.write({"benchmark.toml": 'repetitions = "4f7a91c2e05b"', ".env": "A_TOKEN=4f7a91c2e05b"})
    with pytest.raises(InputError, match=r"not '\*{12}'"):
        bench.results.check()


def test_a_key_in_place_of_its_variables_name_is_not_quoted(bench):
    bench.write({"benchmark.toml": '[providers.p]\napi_key_env = "Gt1Lk2Xy3Zz4Qq5Ww6Ee7"'})
    with pytest.raises(InputError, match="not the key itself") as raised:
        bench.results.check()
    assert "Gt1Lk2" not in str(raised.value)


def test_ignored_credentials_in_a_workspace_must_be_named(bench, server):
    write_command(bench, server, "cat .env")
    bench.write({".gitignore": ".env", "evals/task/workspace/.env": "PASSWORD=4f7a91c2e05b"})
    with pytest.raises(InputError, match=r'workspace/\.env: .*credentials = \[".env"\]'):
        bench.results.run()
    bench.write({"evals/task/eval.toml": 'fixtures = [".env"]'}).results.run()
    assert b"4f7a91c2e05b" in every_byte(bench.results)


@pytest.mark.parametrize("pattern", ["private", "private/", "private/**", "workspace/private"])
def test_credentials_may_be_a_folder(bench, server, pattern):
    write_command(bench, server, "wc -c < private/prod/login")
    bench.write({"evals/task/workspace/private/prod/login": "4f7a91c2e05b"})
    bench.write({"evals/task/eval.toml": f'credentials = ["{pattern}"]'}).results.run()
    assert bench.results.show(bench.results.list()[0].id).response.text.strip() == "12"
    stored = every_byte(bench.results)
    assert b"4f7a91c2e05b" not in stored and b"wc -c < private/prod/login" in stored


SEES_IT = """
import hashlib
def judge(ctx):
    ran = ctx.verification.run([["cat", ".env"]], artifacts=[".env"])
    text = ctx.workspace.text(".env")
    seen = {text, ran.stdout, ctx.verification.text(ran, ".env")}
    seen.add((ctx.workspace.materialize() / ".env").read_text())
    key = text.split("=")[-1].strip()
    cited = [{"kind": "artifact", "path": ".env", "quote": key}]
    real = {"value": len(seen) == 1 and "*" not in text, "reason": key[:-3], "evidence": cited}
    return {"scores": {"real": real, "told": key in ctx.response.text}}
"""


@pytest.mark.parametrize(
    ("listed", "script", "told", "survives_rotation"),
    [
        ("", "echo Done", 0, True),
        ('credentials = [".env"]', "echo Done", 0, True),
        ('credentials = [".env"]', "cat .env", 1, False),
        ("", "sed -i s/true/false/ .env; tail -1 .env", 1, False),
        ("", "sed -i s/true/false/ .env; echo Done", 0, False),
    ],
)
def test_a_judge_gets_a_masked_file_as_it_was_or_is_unresolved(
    bench, server, listed, script, told, survives_rotation
):
    key, rotated = "9f2c4e7a1b3d5f60718293a4b5c6d7e8", "0d1e2f3a4b5c6d7e8f90a1b2c3d4e5f6"
    write_command(bench, server, script)
    bench.write({"evals/task/workspace/.env": f"DEBUG=true\nSECRET_KEY={key}\n"})
    bench.write({"evals/task/eval.toml": listed, "evals/task/judge.py": SEES_IT})
    assert bench.results.run().ok
    assert bench.results.list()[0].scores == {"real": 1, "told": told}
    bench.edit("evals/task/workspace/.env", key, rotated)
    assert bench.results.plan().work == []
    bench.edit("evals/task/judge.py", "import hashlib", "")
    assert bench.results.run().ok == survives_rotation
    (run,) = bench.results.list()
    assert run.scores == ({"real": 1, "told": told} if survives_rotation else {})
    assert not re.search(f"{key[:12]}|{rotated[:12]}".encode(), every_byte(bench.results))
    assert bench.results.verify().ok


def test_a_cases_secret_that_an_agent_writes_to_a_file_compares_equal(bench, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "4f7a91c2e05b")
    write_command(bench, server, "cat > out")
    same = '[ctx.data["code"], ctx.prompt] == [ctx.workspace.text("out").strip()] * 2'
    bench.write(
        {"evals/task/cases.csv": "id,code\na,4f7a91c2e05b", "evals/task/prompt.md": "{{code}}"}
    )
    bench.write({"evals/task/judge.py": YES.replace("1", same)})
    assert bench.results.run().models[0].percentage == 100
    assert b"4f7a91c2e05b" not in every_byte(bench.results)


def test_a_written_key_is_kept_out_whether_or_not_a_variable_has_it(bench, server, monkeypatch):
    def write(n):
        key = f"CANARY{n}Zq8x41LmN07pRt"
        write_command(bench, server, f'API_KEY="{key}a"; echo $API_KEY; cat local.ini')
        comment = f'\n# old key: api_key="sk-proj-{key}b"\n'
        judge = 'OPENAI_API_KEY = "sk-proj-CANARYZq8x41LmN07pRtc"\nprint(OPENAI_API_KEY)\n'
        bench.write(
            {
                "benchmark.toml": (bench.root / "benchmark.toml").read_text() + comment,
                ".gitignore": "local.ini",
                "evals/task/workspace/local.ini": f"api_key = {key}d",
                "evals/task/config.yaml": f"api_key: {key}e\n",
                "evals/task/judge.py": judge
                + YES.replace("1", '"CAN" in open("config.yaml").read()'),
            }
        )
        return key

    monkeypatch.setenv("SEARCH_API_KEY", write(1) + "e")
    assert bench.results.run().models[0].percentage == 100
    stored = every_byte(bench.results)
    monkeypatch.delenv("SEARCH_API_KEY")
    assert bench.results.run().work == []
    assert every_byte(bench.results).count(b"api_key: ") == stored.count(b"api_key: ") == 1
    bench.results.snapshot("first")
    key = write(2)
    assert bench.results.run().work == []
    assert b"CANARY" not in every_byte(bench.results)
    assert bench.results.export("bundle", bench.root.parent / "bundle").notes == []
    bench.results.checkout("first")
    assert (bench.root / "evals/task/config.yaml").read_text() == f"api_key: {key}e\n"


@pytest.mark.parametrize("home", ["prompt.md", "workspace/app.py", "../../agent.sh"])
def test_an_eval_about_a_made_up_key_scores_right(bench, server, home):
    key = "sk-test-4eC39HqLyjWDarjtT1zdp7dc"
    write_command(bench, server, "cat - app.py $0; true")
    with (bench.write({"evals/task/workspace/app.py": ""}).root / "evals/task" / home).open(
        "a"
    ) as file:
        file.write(f'\nAPI_KEY="{key}"\n')
    judge = f'API_KEY = "{key}"\n' + YES.replace("1", "API_KEY in ctx.response.text")
    assert bench.write({"evals/task/judge.py": judge}).results.run().models[0].percentage == 100


def test_an_edit_to_a_key_that_a_judge_looks_for_rejudges(bench):
    judge = 'API_KEY = "Zq8x41LmN07pRt55"\n' + YES.replace("1", "API_KEY in ctx.response.text")
    bench.write({"judge.py": judge}).record("It is Yq8x41LmN07pRt56.")
    assert bench.results.rejudge().models[0].percentage == 0
    bench.edit("judge.py", "Zq8x41LmN07pRt55", "Yq8x41LmN07pRt56")
    assert bench.results.rejudge().models[0].percentage == 100


def test_a_logs_own_keys_are_masked_and_those_in_its_messages_are_not(bench):
    made_up = "sk-test-4eC39HqLyjWDarjtT1zdp7dc"
    line = {"task_id": "t", "model": "my/a", "api_key": "CANARYZq8x41LmN07pRt"}
    line |= {"headers": {"Authorization": "Bearer CANARYYq8x41LmN07pRt"}}
    line |= {"metadata": {"secret": made_up}, "messages": [says(f"api_key: {made_up}")]}
    bench.write({"log.jsonl": json.dumps(line)}).results.import_(bench.root / "log.jsonl")
    assert made_up in bench.results.show(bench.results.list()[0].id).response.text
    assert b"CANARY" not in every_byte(bench.results)


@pytest.mark.parametrize(
    "said",
    [
        "OPENAI_API_KEY=sk-proj-a_CANARYZq8x41LmN07pRt",
        "It is\nsk-proj-CANARYZq8x41LmN07pRt",
        "AWS_SECRET_ACCESS_KEY=CANARYZq8x41/LmN07pRt",
        "postgres://me:CANARYZq8x41LmN07pRt@db",
        "Authorization: Bearer CANARYZq8x41LmN07pRt",
        '{"password": "CANARYZq8x41&LmN07pRt"}',
    ],
    # pytest puts a test's id in the environment, where a key would be known for a secret.
    ids=range(6),
)
def test_a_key_in_a_logs_messages_is_kept_for_judges_and_not_handed_on(bench, tmp_path, said):
    line = {"task_id": "t", "model": "my/a", "messages": [says(said)]}
    judge = YES.replace("1", "{'value': 0, 'reason': ctx.response.text}")
    bench.write({"log.jsonl": json.dumps(line), "judge.py": judge})
    (note,) = bench.results.import_(bench.root / "log.jsonl").sources[0].notes[-1:]
    assert "openeval redact" in note and "CANARY" not in note
    bench.results.rejudge()
    assert bench.results.show(bench.results.list()[0].id).response.text == said
    for name in ("html", "jsonl", "csv", "junit", "markdown"):
        options = {"recordings": True} if name == "html" else {}
        notes = bench.results.export(name, tmp_path / name, **options).notes
        assert not re.search("CANARY|LmN07", (tmp_path / name).read_text()), name
        assert name != "html" or "asterisks" in notes[-1]
    assert "openeval redact" in bench.results.export("bundle", tmp_path / "bundle").notes[0]
    bench.results.redact(re.search(r"CANARY[^@\"]+", said)[0])
    assert bench.results.export("bundle", tmp_path / "bundle").notes == []


def test_a_workspaces_keys_are_stored_only_if_they_are_its_material(bench, server, tmp_path):
    write_command(bench, server, "grep -h Zq8 *")
    files = {
        "a.local.xml": "<server><password>CANARYaZq8x41LmN07pRt</password></server>",
        "Dockerfile.local": "FROM x\nENV A_API_KEY CANARYbZq8x41LmN07pRt\n",
        "Dockerfile.real": "FROM x\nENV B_API_KEY CANARYcZq8x41LmN07pRt\n",
        "Dockerfile": "FROM x\nENV C_API_KEY MadeUpZq8x41LmN07pRt\n",
    }
    bench.write({f"evals/task/workspace/{name}": text for name, text in files.items()})
    bench.write({".gitignore": "*.local*", "evals/task/eval.toml": 'credentials = ["*.real"]'})
    assert bench.results.run().ok
    assert b"CANARY" not in every_byte(bench.results)
    assert "MadeUpZq8" in bench.results.show(bench.results.list()[0].id).response.text
    bench.results.export("html", tmp_path / "report", recordings=True)
    assert "Zq8x41" not in (tmp_path / "report").read_text()


@pytest.mark.parametrize("home", ["evals/e", "lib"])
@pytest.mark.parametrize("was_stored", [False, True])
def test_an_ignored_module_with_a_nameless_key_is_masked(bench, monkeypatch, home, was_stored):
    judge = "import config_local\nprint(config_local.CONN)\n" + YES
    local = f"{home}/config_local.py"
    bench.write({"evals/e/judge.py": judge, local: 'import yaml\nCONN = "CANARYZq8x41LmN07pRt"'})
    monkeypatch.syspath_prepend(bench.root / "lib")
    monkeypatch.setenv("PYTHONPATH", str(bench.root / "lib"))
    bench.record("Done.", eval="e")
    if was_stored:
        bench.results.rejudge()
    bench.write({".gitignore": "config_local.py"})
    assert bool(bench.results.plan().work) != was_stored
    assert bench.results.rejudge().models[0].percentage == 100
    assert (b"CANARY" in every_byte(bench.results)) == was_stored
    bench.edit(local, "Zq8", "Yq8")
    assert bench.results.plan().work != []


def test_a_setting_under_a_vague_name_is_shown_and_counts(bench, server, monkeypatch):
    write_command(bench, server, "echo $MODEL_KEY", table='env = ["MODEL_KEY"]')
    bench.write({"evals/task/judge.py": YES.replace("1", '"gpt-4o-mini" in ctx.response.text')})
    for model, score in (("gpt-4o-mini", 100), ("claude-3-haiku", 0)):
        monkeypatch.setenv("MODEL_KEY", model)
        assert bench.results.run().models[0].percentage == score


def test_a_secret_is_never_committed_to_a_revision(bench, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "4f7a91c2e05b")
    write_command(bench, server, "true")
    table = '[workspace]\nrevisions = [{ ref = "main", directory = "one" }]'
    bench.write({"evals/task/eval.toml": table, "evals/task/one/a.py": "KEY = '4f7a91c2e05b'"})
    with pytest.raises(InputError, match=r"one/a\.py: .*`overlay`"):
        bench.results.run()


@pytest.mark.parametrize("sign", ["none", "git", "judge"])
def test_a_workspaces_dotenv_is_a_fixture_if_git_or_a_judge_has_it(bench, server, sign):
    write_command(bench, server, "cat .env")
    bench.write({"evals/task/workspace/.env": "DB=test_db_1\nPASSWORD=4f7a91c2e05b"})
    if sign == "git":
        subprocess.run(["git", "init", "-q", bench.root], check=True)
    if sign == "judge":
        bench.write({"evals/task/judge.py": f"{YES}LEAK = '4f7a91c2e05b'"})
    bench.results.run()
    assert "DB=test_db_1" in bench.results.show(bench.results.list()[0].id).response.text
    assert (b"4f7a91c2e05b" in every_byte(bench.results)) == (sign != "none")


def test_an_edit_to_a_withheld_file_rejudges_and_checkout_spares_secrets(bench):
    judge = 'from local import LIMIT\ndef judge(ctx):\n    return {"scores": {"ok": LIMIT}}\n'
    settings = 'name = "{}"\n[providers.p.settings.extra_headers]\nX-Api-Key = "4f7a91c2e05b"\n'
    bench.write(
        {"judge.py": judge, ".gitignore": "local.py", "benchmark.toml": settings.format("a")}
    )
    bench.write({"local.py": "API_KEY = '9d3e77a1c4f0'\nLIMIT = 1"}).record("Done.")
    bench.results.rejudge()
    bench.results.snapshot("first")
    bench.edit("local.py", "LIMIT = 1", "LIMIT = 0")
    bench.write({"benchmark.toml": settings.format("b")})
    assert bench.results.rejudge().models[0].percentage == 0
    assert not re.search(b"9d3e77a1c4f0|4f7a91c2e05b", every_byte(bench.results))
    done = bench.results.checkout("first")
    assert (done.written, done.skipped) == (["benchmark.toml"], ["local.py"])
    assert (bench.root / "benchmark.toml").read_text() == settings.format("a")


def test_dotenv_serves_its_own_benchmark_alone(tmp_path, server, monkeypatch):
    monkeypatch.setenv("REAL_KEY", "of-the-shell")
    keys = {"a": "OWN_KEY", "b": "OWN_KEY", "c": "REAL_KEY"}
    server.candidate = lambda asked: says(asked.headers["Authorization"])
    answers, before = {}, dict(os.environ)

    def run(name):
        with Bench(tmp_path / name) as bench:
            bench.settings(server, 'models = ["local/m"]', provider=f'api_key_env = "{keys[name]}"')
            bench.write(
                {".env": f"{keys[name]}=of-{name}", "evals/e/prompt.md": "Q", "judge.py": YES}
            )
            bench.results.run()
            answers[name] = {bench.results.show(e.id).response.text for e in bench.results.list()}

    threads = [threading.Thread(target=run, args=[name]) for name in keys]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert answers == {"a": {"Bearer of-a"}, "b": {"Bearer of-b"}, "c": {"Bearer of-the-shell"}}
    assert dict(os.environ) == before


def test_a_callback_may_open_another_benchmark(bench, tmp_path):
    seen = []
    with Bench(tmp_path / "other") as other:
        bench.write({".env": "WHOSE=outer\nnot a line", "judge.py": YES}).record("Done.")

        def look(_):
            with other.results.environment():
                seen.append(os.environ.get("WHOSE"))
            seen.append(os.environ.get("WHOSE"))

        bench.results.rejudge(on_progress=look)
    assert seen[:2] == [None, "outer"]
    assert ".env:2: This is not NAME=VALUE" in bench.cli("scores").stderr


def test_a_sandboxed_agent_gets_nothing_of_dotenv(bench, server):
    script = f"env; cat {bench.root}/.env {bench.root}/shown; true"
    write_command(bench, server, script, candidate='readable = ["."]')
    bench.write({".env": "PLAIN=planted", "shown": "visible"}).results.run()
    said = bench.results.show(bench.results.list()[0].id).response.text
    assert "visible" in said and "planted" not in said


def test_the_store_and_its_bundles_are_the_owners_alone(bench, tmp_path):
    bench.write({"judge.py": YES, "old.bundle": ""}).record("Done.")
    bench.results.rejudge()
    bundles = [tmp_path / "new.bundle", bench.root / "old.bundle"]
    for path in bundles:
        bench.results.export("bundle", path)
    own = [*Path(bench.store).parent.rglob("*"), Path(bench.store).parent, *bundles]
    assert {"openeval.db-wal", "openeval.db-locks"} < {path.name for path in own}
    assert [p.name for p in own if stat.S_IMODE(p.stat().st_mode) & 0o077] == [".gitignore"]
    with bench.results.ledger.read() as reader:
        assert reader.db.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
