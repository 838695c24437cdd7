"""A setting that nothing would act on is refused by name, before any model is called."""

import pytest

from openeval import InputError
from support.agents import run_once, write_command


@pytest.mark.parametrize(
    ("sandbox", "setting", "name"),
    [
        ("none", "[container]\nmemory_mib = 512", "memory_mib"),
        ("none", '[container]\nimage = "mine"', "image"),
        ("bubblewrap", '[container]\nimage = "mine"', "image"),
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
