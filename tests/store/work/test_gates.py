"""A gate passes only on the scores of the folder's files, and a model follows `models`."""

import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

from openeval.core.events.payloads import InputFaultsNoted
from support.bench import COMMAND, Bench

JUDGE = 'def judge(ctx):\n    return {"scores": {"said": bool(ctx.response.text)}}\n'


def log(*answers):
    turns = (
        [{"role": "user", "content": "Go"}, {"role": "assistant", "content": a}] for a in answers
    )
    rows = ({"task": f"t{n}", "model": "their/m", "messages": m} for n, m in enumerate(turns))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def ran(bench, server):
    bench.settings(server, 'models = ["local/big"]\nrepetitions = 1\nrecordings = ["a.jsonl"]')
    files = {"evals/e/prompt.md": "Say {{q}}", "evals/e/cases.csv": "id,q\n1,one\n2,two\n"}
    bench.write(files | {"judge.py": JUDGE, "a.jsonl": log("yes")}).results.run()
    server.take()
    return bench


def test_an_edit_that_was_not_run_fails_the_gate_until_it_is_undone(ran):
    for name, old, new, cause in [
        ("judge.py", "bool(", "not (", "changed"),
        ("evals/e/prompt.md", "Say", "Shout", "changed"),
        ("evals/e/cases.csv", "2,two\n", "", "for none"),
        ("evals/e/cases.csv", "2,two\n", "2,two\n3,three\n", "not recorded yet"),
        ("benchmark.toml", "local/big", "local/small", "not recorded yet"),
        ("benchmark.toml", "repetitions = 1", "repetitions = ", "cannot be checked"),
        ("a.jsonl", "yes", "no", "recordings"),
    ]:
        before = (ran.root / name).read_text()
        ran.edit(name, old, new)
        card = ran.results.scores()
        assert card.faults == [] and not card.passes(0)
        assert cause in card.faults[0]
        assert ran.results.scores(as_of=card.position).passes(100)
        ran.write({name: before})
        assert card.passes(100)
    assert pickle.loads(pickle.dumps(card)) == card


def test_a_comment_a_revert_or_an_empty_folder_fails_no_gate(ran, tmp_path):
    point = ran.results.scores().position
    ran.edit("judge.py", "def", "# A remark.\ndef")
    assert ran.results.faults() == []
    ran.edit("judge.py", "bool(", "not (")
    ran.results.run()
    ran.results.revert(point)
    assert ran.results.scores().passes(100)
    with Bench(tmp_path / "empty", ran.store) as elsewhere:
        assert elsewhere.results.scores().passes(100)


def test_a_later_check_sees_the_variables_of_dotenv(bench, server):
    bench.write(
        {
            "benchmark.toml": 'models = ["openai/small"]\nrepetitions = 1\n'
            '[providers.openai]\napi = "chat"\n',
            ".env": f"OPENAI_BASE_URL={server.url}\nOPENAI_API_KEY=sk-lab-7f3a9c41d2e85b60\n",
            "evals/e/prompt.md": "Go.",
            "judge.py": JUDGE,
        }
    )
    assert bench.results.run().ok
    card = bench.results.scores()
    assert card.passes(100), card.faults


def test_each_command_gates_on_the_files(ran):
    ran.results.export("bundle", ran.root / "main.bundle")
    ran.cli("diff", "main.bundle", "--fail-on-drop", 0)
    ran.edit("judge.py", "bool(", "not (")
    for command in (
        ["scores", "--fail-under", 0],
        ["export", "--format", "csv", "--fail-under", 0],
        ["diff", "main.bundle", "--fail-on-drop", 100],
    ):
        assert "not those of the folder's files" in ran.cli(*command, code=1).stderr
    ran.cli("run", "--fail-under", 0)


def test_unread_input_is_on_every_scorecard(bench, tmp_path):
    bench.write({"judge.py": JUDGE}).record("yes")
    before = bench.results.rejudge().position
    with bench.results.change() as (writer, run):
        writer.append(run.id, InputFaultsNoted(writer.put_json(["a.jsonl:3: Not JSON."])))
    exported = bench.results.export("markdown", tmp_path / "out.md").scorecard
    for card in (bench.results.scores(), exported):
        assert (card.faults, card.passes(0)) == (["a.jsonl:3: Not JSON."], False)
    assert "Not JSON" in (tmp_path / "out.md").read_text()
    assert "Not JSON" in bench.cli("diff", before, "--fail-on-drop", 100, code=1).stderr
    assert bench.results.scores(as_of=before).passes(100)


def test_a_model_that_leaves_the_settings_leaves_the_score(ran, server):
    before = ran.results.scores().position
    ran.edit("benchmark.toml", "local/big", "local/small")
    ran.edit("evals/e/cases.csv", "2,two\n", "2,two\n3,three\n")
    ran.results.run()
    assert (sorted(ran.percentages()), server.take()) == (["local/small", "their/m"], (3, 0))
    assert [each.model for each in ran.results.diff(before).drops(2)] == ["local/big"]
    ran.edit("benchmark.toml", "local/small", "local/big")
    ran.edit("evals/e/cases.csv", "3,three\n", "")
    ran.results.run()
    assert (sorted(ran.percentages()), server.take()) == (["local/big", "their/m"], (0, 0))
    ran.results.add_models("local/small")
    assert (len(ran.results.run().models), server.take()) == (3, (0, 0))


def test_a_merged_model_stays_until_the_settings_have_listed_and_dropped_it(ran, tmp_path):
    with Bench(shutil.copytree(ran.root, tmp_path / "theirs")) as theirs:
        theirs.edit("benchmark.toml", "local/big", "local/small")
        theirs.results.run()
    ran.results.merge_runs(theirs.store)
    for models, stays in [("", True), (', "local/small"', True), ("", False)]:
        text = (ran.root / "benchmark.toml").read_text().partition("\n")[2]
        ran.write({"benchmark.toml": f'models = ["local/big"{models}]\n{text}'}).results.run()
        assert ("local/small" in ran.percentages()) == stays


def test_the_script_of_the_manual_fails_when_a_model_is_swapped(bench, server, tmp_path):
    top, free = 'models = ["local/big"]\nrepetitions = 1', "price = { input = 0, output = 0 }"
    bench.settings(server, top, provider=free)
    bench.write({"evals/e/prompt.md": "Go.", "judge.py": JUDGE}).results.run()
    bench.results.export("bundle", bench.root / "main.bundle")
    bench.edit("benchmark.toml", "local/big", "local/small")
    page = (Path(__file__).parents[3] / "docs" / "ci.md").read_text()
    script = page.partition("file=evals.sh\n")[2].partition("```")[0]
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", script],
        cwd=shutil.copytree(bench.root, tmp_path / "pull-request"),
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "local/big dropped" in done.stderr) == (1, True)
