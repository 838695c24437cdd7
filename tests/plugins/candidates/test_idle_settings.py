"""A setting that nothing would act on is refused by name, before any model is called."""

from dataclasses import replace

import pytest

from openeval import InputError
from openeval.unstable import Host, isolation_of
from support.agents import podman_image, run_once, write_command


@pytest.mark.parametrize(
    ("sandbox", "setting", "name"),
    [
        ("none", "[container]\nmemory_mib = 512", "memory_mib"),
        ("none", '[container]\nimage = "mine"', "image"),
        ("bubblewrap", '[container]\nimage = "mine"', "image"),
        ("bubblewrap", '[container]\nengine = "podman"', "engine"),
        ("none", '[candidate.options]\nprogram = "mine"', "options"),
    ],
)
def test_a_setting_without_effect_is_refused(bench, server, sandbox, setting, name):
    write_command(bench, server, "echo hi", sandbox, more=setting)
    with pytest.raises(InputError, match=f"`{name}`"):
        bench.results.run()
    assert not server.requests


def test_an_image_for_verifications_needs_a_container_too(bench, server):
    write_command(bench, server, "echo hi", "none", more='[judge.verification]\nimage = "mine"')
    bench.write({"evals/task/judge.py": 'def judge(ctx):\n    ctx.verification.run([["true"]])'})
    (judgment,) = run_once(bench).judgments
    assert "`image` has no effect in the sandbox 'none'" in judgment.error


def chosen(sandbox, own):
    settings = {"candidate": {"sandbox": sandbox}, "container": {"engine": "podman"}}
    return isolation_of(settings, "/", (), own)


@pytest.mark.parametrize(
    ("sandbox", "own", "others"),
    [("auto", {"sandbox": "none"}, ()), ("none", {}, ("podman",)), ("none", {}, ("auto",))],
)
def test_an_engine_may_be_meant_for_another_box(bench, sandbox, own, others):
    host = Host(bench.results.registry, bytes)
    assert replace(chosen(sandbox, own), others=others).choose(host).name == "none"


def test_an_engine_may_repeat_the_sandbox(bench, server):
    write_command(bench, server, "echo hi", "podman")
    bench.edit("benchmark.toml", "[container]", '[container]\nengine = "podman"')
    assert run_once(bench).scores == {"answered": 1}


def test_a_verification_runs_in_its_own_engine(bench, server):
    own = f'[judge.verification]\nengine = "podman"\nimage = "{podman_image()}"'
    write_command(bench, server, "echo hi", "bubblewrap", more=own)
    bench.write({"evals/task/judge.py": 'def judge(ctx):\n    ctx.verification.run([["true"]])'})
    (judgment,) = run_once(bench).judgments
    assert [each["environment"]["sandbox"] for each in judgment.verifications] == ["podman"]
