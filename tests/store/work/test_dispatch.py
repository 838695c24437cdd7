"""A plugin's mistake costs its own job, or stops the run by name. It never passes as success."""

import asyncio

import pytest

from openeval import PluginError, judge_in_process


class Fussy:
    name, version, in_process = "fussy", "1", True

    async def judge(self, ctx, options):
        if ctx.response.text == "cancel":
            raise asyncio.CancelledError
        return {"scores": {"fine": 1}}


class Inline:
    name, capacity = "inline", 0

    def __init__(self, judge):
        self._judge = judge

    async def open(self, address, host, concurrency):
        self._host = host
        return self

    async def judge(self, job):
        return await self._judge(job, self._host)

    async def close(self):
        pass


@pytest.fixture
def results(bench):
    bench.results.registry.put("judges", Fussy())
    for answer in ("a", "cancel", "b", "c"):
        bench.write({"benchmark.toml": "[judges.fussy]"}).record(answer, eval=answer)
    return bench.results


def test_a_judge_that_cancels_itself_fails_alone_even_in_a_pool_with_no_room(results):
    results.registry.put("executors", Inline(judge_in_process))
    report = results.rejudge(executor="inline")
    assert (report.counts["failed"], str(report.models[0])) == (1, "75.0–100.0%")


async def nothing(job, host):
    return None


async def cancelled(job, host):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("judge", "message"), [(nothing, "gave NoneType"), (cancelled, "cancelled its job")]
)
def test_a_pool_that_gives_no_outcome_stops_the_run(results, judge, message):
    results.registry.put("executors", Inline(judge))
    with pytest.raises(PluginError, match=message):
        results.rejudge(executor="inline")
