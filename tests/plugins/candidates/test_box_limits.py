"""Limits on memory, disk and processes. Each hog ends by itself, small and soon, if none holds."""

import pytest

from openeval.plugins.sandboxes.usage import Processes
from support.agents import (
    long_time,
    plays,
    processes_with,
    run_once,
    write_benchmark,
    write_command,
)
from support.bench import wait_until

ISOLATING = ["bubblewrap", "podman"]
HOLD = "python3 -c 'import time; held = b\"x\" * ({} << 20); time.sleep({})'"
FILL = "head -c 6000000 /dev/zero"
NAMELESS = (
    "python3 -c 'import os, tempfile, time; file = {}\n"
    "for _ in range({}): file.write(bytes(1 << 20))\ntime.sleep(5)'"
)
HOGS = {
    "memory in several processes": (
        "memory_mib = 100",
        f"for n in 1 2 3 4; do {HOLD.format(40, 5)} & done; wait",
        "memory_limited",
    ),
    "memory in no process": (
        "memory_mib = 60",
        NAMELESS.format('open(os.memfd_create("a"), "wb")', 100),
        "memory_limited",
    ),
    "every writable folder together": (
        "workspace_mib = 20",
        f'for place in . /tmp /dev/shm "$HOME"; do {FILL} >$place/big; done',
        "disk_limited",
    ),
    "a deleted file": (
        "workspace_mib = 20",
        NAMELESS.format("tempfile.TemporaryFile()", 30),
        "disk_limited",
    ),
    "empty files": ("workspace_mib = 1", "cd /tmp; touch $(seq 400)", "disk_limited"),
    "processes": (
        "processes = 30",
        "for n in $(seq 60); do sleep 5 & done; wait",
        "process_limited",
    ),
    "threads": (
        "processes = 30",
        "python3 -c 'import threading, time\n"
        "for _ in range(60): threading.Thread(target=time.sleep, args=[5]).start()'",
        "process_limited",
    ),
}


def limit(bench, sandbox, lines):
    table = "" if sandbox == "podman" else "[container]\n"
    place = "[container]\n" if sandbox == "podman" else "[candidate]\n"
    bench.edit(
        "benchmark.toml", place, f"{table}{lines}\n{place}" if table else f"{place}{lines}\n"
    )


def limited_command(bench, server, script, lines, sandbox="bubblewrap"):
    write_command(bench, server, script, sandbox)
    limit(bench, sandbox, lines)


def reruns(bench):
    return [item.reason for item in bench.results.plan().work if item.action == "candidate"]


@pytest.mark.parametrize("sandbox", ISOLATING)
@pytest.mark.parametrize("hog", HOGS)
def test_a_hog_is_stopped_and_judged_on_what_it_did(bench, server, sandbox, hog):
    setting, script, state = HOGS[hog]
    forever = long_time()
    script = f"setsid sleep {forever} >/dev/null 2>&1 &\necho so far\n({script})"
    limited_command(bench, server, script, setting, sandbox)
    run = run_once(bench)
    assert (run.state, run.response.text, run.scores) == (state, "so far", {"answered": 1})
    wait_until(lambda: not processes_with(forever), 2)


@pytest.mark.parametrize("sandbox", ISOLATING)
def test_reserved_and_shared_memory_and_sparse_files_are_free(bench, server, sandbox):
    script = """
import mmap, os, subprocess, time
reserved = mmap.mmap(-1, 1 << 36, flags=mmap.MAP_PRIVATE, prot=0)
open("/tmp/sparse", "wb").truncate(1 << 36)
held = b"x" * (60 << 20)
for _ in range(4):
    if not os.fork():
        time.sleep(0.3)
        os._exit(0)
for _ in range(100):
    subprocess.run(["true"])
print([place for place in ("/dev", "/run", "/var/tmp") if os.access(place, os.W_OK)])
"""
    write_command(bench, server, script, sandbox, "agent.py")
    limit(bench, sandbox, "memory_mib = 110\nworkspace_mib = 5")
    run = run_once(bench)
    # A container's /dev is a small folder in memory, and counts as that.
    assert (run.state, run.response.text) == ("completed", str(["/dev"] * (sandbox == "podman")))


def test_bubblewrap_runs_on_as_many_cores_as_cpus_allows(bench, server):
    limited_command(bench, server, "nproc", "cpus = 0.5")
    assert run_once(bench).response.text == "1"


def test_a_container_out_of_sight_is_still_limited(bench, server, monkeypatch):
    monkeypatch.setattr(Processes, "find", lambda *place: None)
    limited_command(bench, server, HOLD.format(100, 1), "memory_mib = 50", "podman")
    assert run_once(bench).state == "memory_limited"


def test_a_limit_reruns_only_what_hit_it_or_would_now(bench, server):
    write_command(bench, server, f"{FILL} >/tmp/big; echo done")
    assert run_once(bench).state == "completed"
    limit(bench, "bubblewrap", "workspace_mib = 10\nmemory_mib = 500\nprocesses = 2000")
    assert reruns(bench) == []
    bench.edit("benchmark.toml", "workspace_mib = 10", "workspace_mib = 4")
    assert reruns(bench) == ["workspace_mib changed"]
    assert run_once(bench).state == "disk_limited"
    bench.edit("benchmark.toml", "memory_mib = 500", "memory_mib = 600")
    assert reruns(bench) == []
    bench.edit("benchmark.toml", "workspace_mib = 4", "workspace_mib = 5")
    assert reruns(bench) == ["workspace_mib changed"]
    bench.edit("benchmark.toml", "workspace_mib = 5", "")
    assert bench.results.run().counts["candidate"] == 0
    assert bench.percentages() == {"command/agent": 100}


def test_a_hog_in_the_background_ends_the_run_too(bench, server):
    forever = long_time()
    hog = f"sleep {forever} & (until test -e go; do sleep 0.01; done; sleep 0.3; {FILL} >big) &"

    def once_killed(request):
        wait_until(lambda: not processes_with(forever), 10)
        return "Done."

    write_benchmark(bench, server, "local/small", candidate='agent = "tools"')
    limit(bench, "bubblewrap", "workspace_mib = 4")
    server.candidate = plays(("shell", {"command": f"{hog} touch go"}), once_killed)
    assert run_once(bench).state == "disk_limited"


@pytest.mark.parametrize(
    ("setting", "files", "said"),
    [
        (
            "workspace_mib = 4",
            {"eval.toml": f'[[prepare]]\nargv = ["sh", "-c", "{FILL} >big"]'},
            "did not finish. The sandbox was stopped at its limit of workspace_mib = 4",
        ),
        ("input_mib = 1", {"workspace/big": "x" * 2_000_000}, "more than input_mib = 1"),
        ("workspace_mib = 1", {f"workspace/{n}": "" for n in range(300)}, "workspace_mib = 1"),
    ],
)
def test_what_precedes_the_candidate_is_unresolved(bench, server, setting, files, said):
    limited_command(bench, server, "echo done", setting)
    bench.write({f"evals/task/{name}": text for name, text in files.items()})
    run = run_once(bench)
    assert (run.state, bench.percentages()) == ("failed", {"command/agent": None})
    assert said in run.error
    bench.edit("benchmark.toml", setting, "")
    assert bench.results.run().models[0].percentage == 100


@pytest.mark.parametrize("sandbox", ISOLATING)
def test_a_verification_is_scored_only_at_a_limit_of_its_own(bench, server, sandbox):
    judge = f"""def judge(ctx):
    result = ctx.verification.run([["sh", "-c", {HOLD.format(100, 0.3)!r}]])
    return {{"scores": {{"passes": result.exit_code == 0}}}}
"""
    limited_command(bench, server, "echo done", "memory_mib = 50", sandbox)
    bench.write({"evals/task/judge.py": judge})
    assert "Set memory_mib under [judge.verification]" in run_once(bench).judgments[0].error
    assert bench.percentages() == {"command/agent": None}

    bench.edit(
        "benchmark.toml", "[candidate]", "[judge.verification]\nmemory_mib = 60\n[candidate]"
    )
    run = run_once(bench)
    (receipt,) = run.judgments[-1].verifications
    assert (run.scores, receipt["environment"]["limit"]) == ({"passes": 0}, "memory_mib")
    bench.edit("benchmark.toml", "memory_mib = 60", "memory_mib = 200")
    assert run_once(bench).scores == {"passes": 1}


def test_a_verification_refuses_too_large_an_input(bench, server):
    more = "[judge.verification]\ninput_mib = 1"
    write_command(bench, server, f"{FILL} >big", more=more)
    bench.write({"evals/task/judge.py": "def judge(ctx):\n    ctx.verification.run([['true']])"})
    assert "5.7 MiB, which is more than input_mib = 1" in run_once(bench).judgments[0].error
    assert not bench.results.plan().notices


def test_a_run_that_timed_out_is_recorded_again_with_other_cores(bench, server):
    more = "[container]\ncpus = 1"
    write_command(bench, server, "sleep 600", candidate="timeout_s = 0.5", more=more)
    assert run_once(bench).state == "timed_out"
    bench.edit("benchmark.toml", "cpus = 1", "cpus = 2")
    assert [item.reason for item in bench.results.plan().work] == ["cpus changed"]


class Hungry:
    name, version, in_process = "hungry", "1", True

    def judge(self, ctx, options):
        ran = ctx.verification.run([["sh", "-c", "head -c 9000000 /dev/zero > big; sleep 2"]])
        return {"scores": {"fits": ran.exit_code == 0}}


def test_a_plugins_verification_follows_its_settings_like_a_files(bench, server):
    bench.results.registry.put("judges", Hungry())
    more = "[judges.hungry]\n[judge.verification]\nworkspace_mib = 2"
    write_command(bench, server, "echo hi", more=more)
    assert run_once(bench).scores == {"answered": 1, "fits": 0}
    bench.edit("benchmark.toml", "workspace_mib = 2", "workspace_mib = 64")
    assert run_once(bench).scores == {"answered": 1, "fits": 1}
