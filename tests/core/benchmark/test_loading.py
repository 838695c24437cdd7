import csv
import gzip
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.benchmark.cases import read_rows

CODE = (
    'def judge(ctx):\n    return {"scores": {"right": ctx.response.text == ctx.data["TARGET"]}}\n'
)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"benchmark.toml": "\nrepititions = 2"}, "benchmark.toml:2: Unknown key 'repititions'. Did you mean 'repetitions'?"),
        ({"benchmark.toml": "[judge]\n\nmodle = 'a/b'"}, "benchmark.toml:3: Unknown key 'judge.modle'. Did you mean 'model'?"),
        ({"benchmark.toml": "name = 'x'\nmodels = ["}, "benchmark.toml:2: This is not valid TOML"),
        ({"benchmark.toml": "\nrepetitions = 0"}, "benchmark.toml:2: 'repetitions' should be greater than 0"),
        ({"benchmark.toml": "\nmodels = ['gpt']"}, "benchmark.toml:2: 'gpt' is not a model"),
        ({"benchmark.toml": "\nmodels = ['nobody/x']"}, "benchmark.toml:2: The provider of 'nobody/x' is unknown"),
        ({"benchmark.toml": "models = ['openai/x#hihg']"}, "no variant 'hihg'. Did you mean 'high'?"),
        ({"benchmark.toml": "\ncategories = ['absent']"}, "benchmark.toml:2: No criterion is in any"),
        ({"benchmark.toml": "\n[judges.nobody]"}, "benchmark.toml:2: No plugin provides 'nobody'"),
        ({"benchmark.toml": "[providers.p]\nbase_url = 'http://u:pw@h/v1'"}, "benchmark.toml:2: 'providers.p.base_url' must hold no credentials"),
        ({"evals/a/judge.md": "## Criterion: x — X"}, "judge.md:1: judge.md needs a judge model"),
        ({"evals/a/judge.py": "\ndef judge(ctx:\n"}, "judge.py:2: This is not valid Python"),
        ({"evals/a/judge.py": "x = 1"}, "judge.py:1: The file needs a function"),
        ({"evals/a/judge.py": CODE + "criteria = dict(a={})"}, "judge.py:3: `criteria` is read without running"),
        ({"evals/a/prompt.md": " \n"}, "prompt.md:1: The prompt is blank"),
        ({"evals/a/prompt.md": b"ok\ncaf\xe9"}, "prompt.md:2: The file is not UTF-8"),
        ({"evals/b/prompt.md": "Hi"}, "evals/b: This eval has no judge"),
        ({"evals/a/cases.csv": "id,q\n1,x\n1,y"}, "cases.csv:3: The id '1' is also on line 2"),
        ({"evals/a/cases.csv": "id,q\n1,x,y"}, "cases.csv:2: This row has a value in a column without"),
        ({"evals/a/cases.csv": 'id,q\n1,"x\n2,y'}, "cases.csv:2: A quote is misplaced"),
        ({"evals/a/cases.tsv": 'id\tq\tt\n1\t"Hi\t1\n2\tb\n\n3\tbye"\t3', "evals/a/prompt.md": "{{q}}"}, "cases.tsv:2: A quote here and one on line 5"),
        ({"evals/a/cases.tsv": 'id\tq\tt\n1\t"Hi\tbye"', "evals/a/prompt.md": "{{q}}"}, "cases.tsv:2: A quote here and one on line 2"),
        ({"evals/a/cases.csv": "id,q\n1,x\nThe end"}, "cases.csv:3: This line has no ','"),
        ({"benchmark.toml": "name =\u00a0'x'"}, "Replace the no-break space"),
        ({"evals/a/cases.jsonl": '{"id": 1}\n{"id": '}, "cases.jsonl:2: This is not valid JSON"),
        ({"evals/a/cases.csv": "id,question\n1,x", "evals/a/prompt.md": "\n{{qestion}}"}, "prompt.md:2: {{qestion}} is not a key of the eval's data. Did you mean 'question'?"),
        ({"evals/a/prompt.md": "\n{{q}}"}, "prompt.md:2: {{q}} has no value, since this eval has no cases"),
        ({"evals/a/cases.xls": b"PK"}, "cases.xls: A file of this name or format is not read"),
        ({"evals/a/cases.csv.csv": "id\n1"}, "cases.csv.csv: A file of this name is not read"),
        ({"evals/a/Cases (1).csv": "id\n1"}, "Name it cases.csv"),
        ({"evals/a/cases.json": '[{"id": 1}]'}, "cases.json: The prompt reads no {{key}}"),
        ({"evals/a/cases.json": '[{"id": 1},\n\n 3]', "evals/a/prompt.md": "{{id}}"}, "cases.json:3: Each element must be"),
        ({"evals/a/cases.jsonl": '{"id": 1, "t": [1]}\n{"id": 2, "t": []}', "evals/a/prompt.md": "{{t[0]}}"}, "t is a list of 0"),
        ({"evals/b/prompt.txt": "Hi"}, "prompt.txt: A file of this name is not read. Name it prompt.md"),
        ({"evals/a/eval.yaml": ""}, "Name it eval.toml"),
        ({"evals/a/judge.regex": ""}, "judge.regex: No plugin reads this file. Install its plugin"),
        ({"benchmark.toml": "[candidate]\nwebsearch = 'exa'"}, "benchmark.toml:2: No agent is given a search tool"),
        ({"judge.md.txt": ""}, "Name it judge.md"),
        ({"benchmark.toml": "models = ['openai/x']", "evals/a/workspace/a.sh": ""}, "the agent 'chat' of openai/x sees no files"),
        ({"judge.py": "criteria = {'a': {}}\n" + CODE, "evals/a/judge.py": "\ncriteria = {'a': {}}\n" + CODE}, "Both judge.py and shared/judge.py declare 'a'"),
    ],
)  # fmt: skip
def test_bad_input_names_its_file_and_line(bench, files, message):
    bench.write({"evals/a/prompt.md": "Hello", "evals/a/judge.py": CODE}).write(files)
    with pytest.raises(InputError, match=re.escape(message)):
        bench.results.check()
    assert not bench.store.exists()


@pytest.mark.parametrize(
    "table",
    [
        "id,Target\n007,007\n",
        "\ufeffID;target\r\n\r\n007;007\r\n;\r\n",
        "My cases,\n,\n id ,TARGET,\n007,007,\n",
        "id\ttarget\n007\t007",
        'id, "target"\n007, "007"\n',
    ],
)
def test_cases_as_people_save_them(bench, server, table):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    bench.write({"evals/a/cases.csv": table, "evals/a/prompt.md": "{{ target }}", "judge.py": CODE})
    server.candidate = lambda request: {"role": "assistant", "content": request.text}
    assert bench.results.run().models[0].percentage == 100
    (run,) = bench.results.list()
    assert (run.eval, bench.results.show(run.id).prompt) == ("a/007", "007")


def test_escaped_braces_are_text(sql, server):
    sql.write({"evals/bind/prompt.md": r'Render \{{name}} as {{"a": 1}}.'})
    sql.results.run(only_eval="bind")
    assert server.requests[0].text == 'Render {{name}} as {{"a": 1}}.'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cases.tsv", "id\tq\n1\ta, b\n".encode("utf-16")),
        ("cases.json", '[\n {"id": 1,\n  "q": "a, b"}\n]'),
        ("cases.jsonl", '[{"id": 1, "q": "a, b"}]'),
        ("cases.csv.gz", gzip.compress(b'id,q\n1,"a, b"', mtime=0)),
    ],
)
def test_every_form_of_cases_fills_the_prompt(bench, server, name, content):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    judge = f"# The rows are in {name}.\ndef judge(ctx): return {{'scores': {{'ok': 1}}}}"
    bench.write({f"evals/a/{name}": content, "evals/a/prompt.md": "{{q}}", "judge.py": judge})
    bench.results.run()
    assert [request.text for request in server.requests] == ["a, b"]


@pytest.mark.parametrize("value", ["a\nb", "a\tb", "a\tb\nc", "if a:\n\tb", 'Say "a"\n\nb\tc\nd'])
def test_a_spreadsheets_quoted_tsv_value_is_one_value(tmp_path, value):
    quoted = value.replace('"', '""')
    (path := tmp_path / "cases.tsv").write_text(f'id\tq\tt\r\n1\t"{quoted}"\tx\r\n2\tb\ty\r\n')
    assert [row["q"] for row in read_rows(path)] == [value, "b"]


def test_a_judges_own_data_is_no_cases_file(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    judge = """from pathlib import Path
def judge(ctx):
    return {"scores": {"ok": "id" in Path(__file__).with_name("cases.json").read_text()}}"""
    files = {"prompt.md": "Go.", "judge.py": judge, "cases.json": '[{"id": 1}, {"id": 2}]'}
    files |= {"data/cases.tsv": "id\n1", "data/prompt.txt": "x"}
    bench.write({f"evals/a/{name}": text for name, text in files.items()})
    assert bench.results.run().models[0].percentage == 100
    assert [run.eval for run in bench.results.list()] == ["a"]


def test_models_without_any_prompt_are_told_so(bench, server):
    bench.settings(server)
    bench.write({"evals/sums/cases.csv": "id,q\n1,x", "judge.md": "## Criterion: x — X"})
    assert "no folder in evals/ has a prompt.md" in bench.cli("run").stderr
    assert "prompt.md" not in bench.write({"evals/sums/prompt.md": "{{q}}"}).cli("check").stderr


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\r")), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t"),
)
def test_a_table_keeps_any_text(tmp_path, texts, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([["id", "text"], *enumerate(texts)])
    (tmp_path / "cases.csv").write_bytes(written.getvalue().encode())
    assert [row["text"] for row in read_rows(tmp_path / "cases.csv")] == texts


@pytest.mark.parametrize("setting", ["[candidate]\nmax_cost_usd = 1", "credentials = ['key']"])
def test_a_folder_without_a_prompt_passes_no_setting_down(bench, setting):
    bench.write({"evals/a/eval.toml": setting, "evals/a/b/prompt.md": "Hi", "judge.py": CODE})
    with pytest.raises(InputError, match=r"a/eval.toml:1: .* applies only to a prompt beside it"):
        bench.results.check()


@pytest.mark.parametrize(
    "inner", [{"b/prompt.md": "Hi"}, {"x/prompt.md": "{{q}}", "x/cases.csv": "id,q\ny,Hi"}]
)
def test_a_case_and_a_folder_never_share_an_id(bench, inner):
    bench.write({f"evals/a/{name}": text for name, text in inner.items()} | {"judge.py": CODE})
    bench.write({"evals/a/prompt.md": "{{q}}", "evals/a/cases.csv": "id,q\nb,One\nx/y,Two"})
    with pytest.raises(InputError, match=r"a/cases.csv: The case '(b|x/y)' has the id of"):
        bench.results.check()


def test_a_folder_named_shared_loses_no_judge_in_silence(bench):
    bench.write({"evals/shared/judge.py": f"{CODE}#", "evals/shared/a/judge.py": CODE})
    bench.results.check()
    with pytest.raises(InputError, match=r"shared/judge\.py: .* Rename this folder"):
        bench.write({"judge.py": CODE}).results.check()


@pytest.mark.parametrize("pattern", ["/data/*.json", "", ".", "a**/b"])
def test_an_input_that_is_no_glob_is_refused(bench, pattern):
    bench.write({"benchmark.toml": f"[judge]\ninputs = ['{pattern}']", "judge.py": CODE})
    with pytest.raises(InputError, match=r"benchmark.toml:2: 'judge.inputs' must be"):
        bench.results.check()
