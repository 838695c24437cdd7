"""A setting that nothing would act on is refused by name, before any model is called."""

import pytest

from openeval import InputError
from support.agents import write_command


@pytest.mark.parametrize(
    ("sandbox", "setting", "name"),
    [
        ("none", "[container]\nmemory_mib = 512", "memory_mib"),
        ("none", '[candidate.options]\nprogram = "mine"', "options"),
    ],
)
def test_a_setting_without_effect_is_refused(bench, server, sandbox, setting, name):
    write_command(bench, server, "echo hi", sandbox, more=setting)
    with pytest.raises(InputError, match=f"`{name}`"):
        bench.results.run()
    assert not server.requests
