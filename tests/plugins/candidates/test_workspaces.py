import json
import os
import sqlite3
import subprocess

import pytest

import openeval
from openeval.plugins.candidates.capture import capture
from openeval.unstable import BlobBuffer, FileEntry, address_of, write_tree
from support.agents import busybox_root, long_time, run_once, write_command
from support.model_server import ModelServer
from support.needs import program

REVISIONS = """
[workspace]
ref = "main"
overlay = "edits"
revisions = [
  { ref = "base", directory = "first", message = "Start" },
  { ref = "main", directory = "second", message = "Go on" },
  { ref = "later", directory = "third" },
]
"""


def snapshot(bench, run, revision):
    return openeval.Workspace(run.workspace, bench.results.ledger.blob).entries(revision)


def test_modes_links_and_changes_are_kept_and_files_are_stored_once(bench, server):
    write_command(bench, server, "./tool; cat link; rm old; echo new >new; chmod 600 new")
    bench.edit("benchmark.toml", "repetitions = 1", "repetitions = 3")
    folder = bench.root / "evals/task/workspace"
    files = {
        "tool": "#!/bin/sh\necho ran\n",
        "old": "old",
        "data": os.urandom(500_000),
        "é x": "linked",
    }
    bench.write({f"evals/task/workspace/{name}": text for name, text in files.items()})
    (folder / "tool").chmod(0o755)
    (folder / "link").symlink_to("é x")
    run = run_once(bench)
    assert run.response.text == "ran\nlinked"
    changes = openeval.Workspace(run.workspace, bench.results.ledger.blob).changes()
    assert {p: how for p, how in changes.items() if how != "unchanged"} == {
        "new": "added",
        "old": "deleted",
    }
    final = snapshot(bench, run, "final")
    assert (final["tool"].mode, final["new"].mode, final["link"].symlink) == (0o755, 0o600, "é x")
    assert (folder / "old").exists()
    with sqlite3.connect(bench.store) as db:
        assert db.execute("SELECT sum(length(data)) FROM blobs").fetchone()[0] < 550_000


def test_revisions_become_a_remote_and_a_clone_with_an_overlay(bench, server):
    script = """
        cd checkout; git log --format=%s; git status --short; cat a b; git branch -r | wc -l
        git commit -qam Mine && git push -q origin HEAD:mine
    """
    write_command(bench, server, script)
    files = {"eval.toml": REVISIONS, "first/a": "a1\n", "first/b/c": "c", "second/b": "b2\n"}
    files |= {"third/a": "a3\n", "edits/a": "edited\n"}
    bench.write({f"evals/task/{name}": text for name, text in files.items()})
    judge = """
def judge(ctx):
    log = ctx.verification.run([["git", "log", "-1", "--format=%s", "mine"]], cwd="upstream.git")
    return {"scores": {"pushed": log.stdout == "Mine\\n"}}
"""
    bench.write({"evals/task/judge.py": judge})
    run = run_once(bench)
    assert run.response.text.splitlines() == ["Go on", "Start", " M a", "edited", "b2", "4"]
    assert run.scores == {"pushed": 1}


def test_a_pinned_commit_is_checked_out_with_no_later_history(bench, server, tmp_path):
    def git(*words):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@localhost"]
        return subprocess.check_output(
            [program("git"), *who, *words], cwd=origin, text=True
        ).strip()

    (origin := tmp_path / "origin").mkdir()
    git("init", "-q")
    for text in ("older", "pinned", "the answer"):
        (origin / "file").write_text(text)
        git("add", ".")
        git("commit", "-qm", text)
    write_command(bench, server, "cat file; echo; git log --all --format=%s; git status --short")
    table = f'[workspace]\nrepository = "../origin"\ncheckout = "."\ncommit = "{git("rev-parse", "HEAD~")}"'
    bench.write({"evals/task/eval.toml": table})
    assert run_once(bench).response.text == "pinned\npinned"

    bench.write({"evals/task/eval.toml": table[:-9] + '00000000"'})
    assert "git could not make the workspace" in run_once(bench).error
    assert bench.percentages() == {"command/agent": None}


def test_prepare_steps_come_before_the_snapshot_and_the_clock(bench, server):
    with ModelServer() as mirror:
        fetch = f"import urllib.request as r; r.urlopen('{mirror.url}', b'{{\"model\": \"x\"}}')"
        steps = [
            ["python3", "-c", fetch],
            ["sh", "-c", f"sleep {long_time()} & sleep 2; echo ready >made"],
        ]
        network = f'timeout_s = 1.9\nnetwork.prepare = ["127.0.0.1:{mirror.server_port}"]'
        write_command(bench, server, "cat sub/made; echo $http_proxy", candidate=network)
        table = "".join(f'[[prepare]]\nargv = {json.dumps(argv)}\ncwd = "sub"\n' for argv in steps)
        bench.write({"evals/task/eval.toml": table, "evals/task/workspace/sub/keep": ""})
        run = run_once(bench)
        assert (run.state, run.response.text, len(mirror.requests)) == ("completed", "ready", 1)
    assert "sub/made" in snapshot(bench, run, "initial") and run.elapsed_ms < 1900


def test_the_prepare_command_writes_all_or_nothing(bench, server, tmp_path):
    write_command(bench, server, "true")
    step = '[[prepare]]\nargv = ["sh", "-c", "cp a b"]'
    bench.write({"evals/task/eval.toml": step, "evals/task/workspace/a": "text"})
    (prepared,) = bench.json("prepare", "--output", tmp_path / "out")
    assert (prepared["files"], (tmp_path / "out/task/b").read_text()) == (2, "text")
    assert not bench.store.exists()

    bench.edit("evals/task/eval.toml", "cp a b", "echo broken; exit 5")
    with pytest.raises(openeval.InputError, match=r"evals/task: .* exited with code 5.*broken"):
        bench.results.prepare(tmp_path / "other")
    assert sorted(os.listdir(tmp_path)) == ["bench", "out"]
    assert run_once(bench).state == "failed" and bench.percentages() == {"command/agent": None}


def test_image_builds_the_benchmarks_dockerfile_and_auto_then_uses_it(bench, server):
    program("podman")
    name = f"localhost/openeval-tests-{os.getpid()}"
    write_command(bench, server, "cat /greeting", "auto", more=f'[container]\nimage = "{name}"')
    busybox_root(bench.root / "root")
    bench.write({"root/greeting": "hello", "Dockerfile": "FROM scratch\nCOPY root /\n"})
    with pytest.raises(openeval.InputError, match="Run `openeval image`"):
        bench.results.run()
    try:
        (built,) = bench.json("image")
        run = run_once(bench)
    finally:
        subprocess.run(["podman", "rmi", name], capture_output=True)
    assert (built["image"], run.response.text) == (name, "hello")
    assert built["id"].encode() in bench.results.ledger.blob(run.recording)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('ref = "main"', "either `repository` or `revisions`"),
        ('repository = "https://example.com/a.git"', "`repository` and `commit` together"),
        ('repository = "https://me:secret@example.com/a.git"', "without credentials"),
        ('ref = "b"\nrevisions = [{ ref = "a", directory = "a" }]', "no revision with the ref 'b'"),
        ('revisions = [{ ref = "a", directory = "../a" }]', "without '..'"),
    ],
)
def test_a_bad_workspace_is_named_with_its_line(bench, server, table, message):
    write_command(bench, server, "true")
    bench.write({"evals/task/eval.toml": f"[workspace]\n{table}"})
    with pytest.raises(openeval.InputError, match=rf"eval.toml:\d: .*{message}"):
        bench.results.check()


def test_past_its_room_a_snapshot_keeps_the_small_files_and_says_so(tmp_path):
    for name, size in {"small": 10, "known": 5000, "large": 3000}.items():
        (tmp_path / name).write_bytes(b"x" * size)
    known = FileEntry("elsewhere", 5000, address_of(b"x" * 5000))
    buffer, gaps = BlobBuffer(), []
    entries = capture(tmp_path, buffer, [known], 1000, gaps.append)
    assert {e.path: bool(e.sha256) for e in entries} == {
        "small": True,
        "known": True,
        "large": False,
    }
    assert (list(buffer.blobs.values()), len(gaps)) == ([b"x" * 10], 1)


@pytest.mark.parametrize("path", ["../out", "link/out", "link/inner"])
def test_restoring_a_snapshot_never_writes_outside(tmp_path, path):
    (folder := tmp_path / "folder").mkdir()
    file = {"symlink": "x"} if path.endswith("inner") else {"sha256": "a"}
    entries = [FileEntry("link", symlink=str(tmp_path)), FileEntry(path, **file)]
    with pytest.raises((openeval.InputError, FileExistsError)):
        write_tree(entries, lambda address: b"data", folder)
    assert os.listdir(tmp_path) == ["folder"]


def test_what_a_commit_tracks_is_never_left_out(bench, server):
    script = "cd checkout; git status --short; mkdir __pycache__; touch __pycache__/new; echo clean"
    write_command(bench, server, script)
    bench.write({"origin/node_modules/kept.js": "", "origin/.DS_Store": ""})
    commit = "git -c user.name=A -c user.email=a@localhost commit -qm First"
    pinned = subprocess.check_output(
        f"git init -q && git add -Af && {commit} && git rev-parse HEAD",
        shell=True,
        cwd=bench.root / "origin",
        text=True,
    )
    table = f'[workspace]\nref = "main"\nrepository = "origin"\ncommit = "{pinned.strip()}"'
    bench.write({"evals/task/eval.toml": table})
    run = run_once(bench)
    final = bench.results.ledger.blob(run.workspace["final"])
    assert run.response.text == "clean"
    assert b"node_modules/kept.js" in final and b"__pycache__" not in final
