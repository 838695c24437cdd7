import os
import textwrap

import pytest

from support.agents import long_time, processes_with, run_once, write_command
from support.bench import wait_until


def judged(bench, server, body, script="echo after >file", sandbox="bubblewrap", more=""):
    """The judgment of a judge.py with this body, after a command that edits `file`."""
    write_command(bench, server, script, sandbox, more=more)
    body = textwrap.indent(textwrap.dedent(body), "    ")
    bench.write(
        {"evals/task/judge.py": f"def judge(ctx):\n{body}", "evals/task/workspace/file": "before\n"}
    )
    return run_once(bench).judgments[0]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "podman", "none"])
def test_commands_run_on_a_fresh_copy_and_leave_a_receipt(bench, server, tmp_path, sandbox):
    (tmp_path / "secret").write_text("planted")
    body = f"""
        check = "cat file; echo oops >&2; echo kept >report; ln -s {tmp_path} out; rm file"
        first = ctx.verification.run(
            commands=[["sh", "/verification/check.sh"], ["false"], ["touch", "never"]],
            files={{"check.sh": check}},
            artifacts=["report", "never", "out/secret"],
        )
        again = ctx.verification.run(commands=[["cat", "file"]])
        before = ctx.verification.run(commands=[["cat", "file"]], revision="initial")
        cited = [{{"kind": "verification", "id": first.id, "path": "report"}}]
        return {{
            "scores": {{"passes": {{"value": first.exit_code == 0, "reason": "Ran.", "evidence": cited}}}},
            "seen": [ctx.verification.text(first, name) for name in ("stdout", "stderr", "report")],
            "copies": [again.stdout, before.stdout],
        }}
    """
    judgment = judged(bench, server, body, sandbox=sandbox)
    assert judgment.error is None
    assert judgment.output == {
        "seen": ["after\n", "oops\n", "kept\n"],
        "copies": ["after\n", "before\n"],
    }
    receipt, score = judgment.verifications[0], judgment.scores["passes"]
    assert (score.value, score.evidence[0].id) == (0, receipt["id"])
    assert [each["exit_code"] for each in receipt["commands"]] == [0, 1]
    assert receipt["missing_artifacts"] == ["never", "out/secret"]
    assert receipt["environment"]["sandbox"] == sandbox
    assert bench.results.ledger.blob(receipt["artifacts"][0]["sha256"]) == b"kept\n"


def test_a_verification_is_cut_at_its_limits_and_has_no_network(bench, server):
    forever = long_time()
    body = f"""
        connect = "import socket; socket.create_connection(('127.0.0.1', {server.server_port}))"
        slow = ctx.verification.run([["sh", "-c", "echo so far; sleep {forever}"]], timeout_s=1)
        loud = ctx.verification.run([["head", "-c", "3000000", "/dev/zero"]], revision=None)
        offline = ctx.verification.run([["python3", "-c", connect]])
        return [slow.state, slow.exit_code, slow.stdout, loud.logs_truncated,
                len(loud.stdout) >> 20, "ConnectionRefusedError" in offline.stderr]
    """
    assert judged(bench, server, body).output == ["timed_out", None, "so far\n", True, 1, True]
    assert not processes_with(forever)


def test_a_judge_that_dies_takes_its_sandbox_along(bench, server):
    forever = long_time()
    body = f"""
        import os, threading
        threading.Timer(1, os._exit, [3]).start()
        ctx.verification.run([["sleep", "{forever}"]])
    """
    assert "exited with code 3" in judged(bench, server, body).error
    wait_until(lambda: not processes_with(forever), 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('ctx.verification.run([["no-such-tool"]])', "has no program 'no-such-tool'"),
        ('ctx.verification.run([["sh", "-c", "cd . && A=1 no-tool -q"]])', "program 'no-tool'"),
        ('ctx.verification.run([["/no/tool"]])', "has no program '/no/tool'"),
        ('ctx.verification.run(["ls -l"])', "lists of words"),
        ('ctx.verification.run([["ls"]], files={"../x": ""})', "without '..'"),
        ("ctx.workspace.materialize()", "The link 'out' leads out"),
        (
            'return {"scores": {"a": {"value": 1, "reason": "r", "evidence": [{"kind": "verification", "id": "v1"}]}}}',
            "ran no verification 'v1'",
        ),
    ],
)
def test_a_fault_is_unresolved_and_never_a_zero(bench, server, body, message):
    assert message in judged(bench, server, body, "ln -s .. out").error
    assert bench.percentages() == {"command/agent": None}


def test_what_the_candidate_got_wrong_does_not_break_its_judge(bench, server):
    script = r"printf 'a\377' >file; echo no-tool >build.sh"
    body = """
        from pathlib import Path
        commands = [["./absent"], ["/workspace/absent"], ["sh", "-c", "sh build.sh"]]
        codes = [ctx.verification.run([each], cwd="/workspace").exit_code for each in commands]
        return [ctx.workspace.text(Path("file")), ctx.workspace.diff("/workspace/file").initial, codes]
    """
    assert judged(bench, server, body, script).output == ["a\ufffd", "before\n", [127] * 3]


@pytest.mark.long
def test_folders_deeper_than_pythons_stack_are_restored(bench, server):
    body = 'return [ctx.verification.run([["ls", "d"]]).stdout]'
    assert judged(bench, server, body, f"mkdir -p {'d/' * 1100}").output == ["d\n"]


def test_it_has_the_programs_that_prepared_the_workspace(bench, server, tmp_path, monkeypatch):
    (tool := tmp_path / "tools" / "maker").parent.mkdir()
    tool.write_text('#!/bin/sh\ntest -L made && echo works || ln -s "$0" made')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    bench.write({"evals/task/eval.toml": '[[prepare]]\nargv = ["maker"]'})
    body = 'return [ctx.verification.run([["./made"]]).stdout]'
    assert judged(bench, server, body).output == ["works\n"]


def test_a_judge_diffs_and_copies_the_workspace(bench, server):
    body = """
        copy, diff = ctx.workspace.materialize(), ctx.workspace.diff("file")
        return [str(copy), (copy / "link").read_text(), diff.initial, diff.final, ctx.workspace.diff("no").final]
    """
    copy, *seen = judged(bench, server, body, "echo after >file; ln -s file link").output
    assert seen == ["after\n", "before\n", "after\n", None]
    assert not os.path.exists(copy)


@pytest.mark.parametrize(("missing", "state"), [("jest", "failed"), ("./mine", "completed")])
def test_a_package_that_was_not_stored_is_no_failing_test(bench, server, missing, state):
    script = f"""
        echo '{{"devDependencies": {{"jest": "1"}}}}' >package.json; mkdir -p node_modules/jest
        echo "echo \\"Error: Cannot find module '{missing}'\\"; exit 1" >test.sh
    """
    body = """
        result = ctx.verification.run(commands=[["sh", "test.sh"]])
        return {"scores": {"passes": result.exit_code == 0}}
    """
    assert judged(bench, server, body, script).state == state


def test_an_imported_run_is_judged_again_in_another_image(bench):
    settings = '[container]\nimage = "localhost/one"\n'
    judge = 'def judge(ctx):\n    return {"scores": {"said": True}}\n'
    bench.write({"benchmark.toml": settings, "judge.py": judge}).record("Hi")
    bench.results.rejudge()
    assert bench.results.plan().work == []
    bench.edit("benchmark.toml", "one", "two")
    (item,) = bench.results.plan().work
    assert item.reason == "the image of its verifications changed"
