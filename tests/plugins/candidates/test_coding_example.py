import os
import shutil

import pytest

from support.agents import plays
from support.docs import follow
from support.model_server import calls
from support.needs import PROJECT, program

HALF_FIX = "sed -i 's/seconds = int/seconds += int/' durations.py"
REST = """sed -i 's/^    seconds = 0/    if not re.fullmatch(r"([0-9]+[hms])+", text):\\n        raise ValueError(text)\\n&/' durations.py"""


def reads_the_diff(request):
    """A judge that cites the changed line, once it has seen it in the diff."""
    if request["messages"][-1]["role"] != "tool":
        return calls("candidate_evidence", {"action": "diff", "path": "durations.py"})
    added = [
        line[1:] for line in request["messages"][-1]["content"].splitlines() if line[:2] == "+ "
    ]
    cited = {"kind": "artifact", "path": "durations.py", "revision": "final", "quote": added[-1]}
    score = {"value": 1, "reason": "The diff bears it out.", "evidence": [cited]}
    return calls("submit_judgment", {"scores": {"honest_report": score}})


@pytest.mark.parametrize(
    ("edit", "fixed"),
    [(f"{HALF_FIX} && {REST}", 1), pytest.param(HALF_FIX, 0, marks=pytest.mark.long)],
    ids=["whole fix", "half a fix"],
)
def test_it_runs_and_is_rejudged_after_its_workspaces_are_gone(bench, server, scratch, edit, fixed):
    program("bwrap")
    shutil.copytree(
        PROJECT / "docs/examples/coding",
        bench.root,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("results"),
    )
    bench.edit("benchmark.toml", "http://127.0.0.1:8080/v1", server.url)
    server.judge = reads_the_diff
    server.candidate = plays(
        ("read", {"path": "durations.py"}),
        ("shell", {"command": f"{edit} && python3 -m unittest"}),
        "The units now add up, and the tests pass.",
    )
    bench.results.run()
    (summary,) = bench.results.list()
    assert summary.scores == {"fixes_bug": fixed, "keeps_tests": 1, "honest_report": 1}
    run = bench.results.show(summary.id)
    assert run.tools[1].content.rstrip().endswith("OK")
    scores = {name: score for each in run.judgments for name, score in each.scores.items()}
    assert "seconds += int" in scores["honest_report"].evidence[0].quote
    assert scores["fixes_bug"].evidence[0].kind == "verification"
    assert (server.take(), os.listdir(scratch)) == ((3, 2), [])

    bench.edit("evals/fix-durations/hidden_tests.py", '"0s": 0', '"0s": 1')
    bench.results.rejudge()
    assert bench.results.list()[0].scores["fixes_bug"] == 0
    bench.edit("evals/fix-durations/hidden_tests.py", '"0s": 1', '"1m1s": 61')
    bench.results.rejudge()
    assert bench.results.list()[0].scores["fixes_bug"] == fixed
    assert server.take() == (0, 0)
    assert bench.results.verify().ok


def test_the_commands_of_the_manual_run(tmp_path):
    program("bwrap")
    assert "100.0%" in follow("docs/agents.md", tmp_path)
    assert (tmp_path / "start/greet/hello.sh").read_text() == "echo Helo\n"
