"""What a point means to each command."""

import io
from datetime import UTC, date, datetime, timedelta

import pytest

from openeval import InputError


@pytest.fixture
def day(bench):
    """The local day of a store's one recording."""
    bench.record("Done.")
    return datetime.fromtimestamp(bench.results.log()[-1].time / 1e6, UTC).astimezone().date()


@pytest.mark.parametrize("spelt", [date.isoformat, lambda day: day])
def test_a_date_is_the_end_of_its_day_unless_it_opens_a_span(bench, day, spelt):
    results = bench.results
    assert results.scores(as_of=spelt(day)) == results.scores()
    assert results.list(as_of=spelt(day)) == results.list()
    assert results.log(since=spelt(day), as_of=spelt(day)) == results.log()
    assert results.log(since=spelt(day + timedelta(1))) == []
    assert results.diff(spelt(day), spelt(day)) == results.diff(0)
    results.revert(spelt(day))
    assert len(results.list(selected=True)) == 1


def test_a_point_before_any_result_is_refused(bench, day):
    results = bench.results
    for point in (0, 1, str(day - timedelta(1)), f"{day}T00:00"):
        for ask in (
            results.scores,
            results.list,
            results.why,
            lambda as_of: results.compare("my/agent", "my/agent", as_of=as_of),
            lambda as_of: results.export("csv", io.BytesIO(), as_of=as_of),
        ):
            with pytest.raises(InputError, match="no results yet at"):
                ask(as_of=point)
    with pytest.raises(InputError, match="no results yet at '2000-01-01'"):
        results.diff("2000-01-01")
    with pytest.raises(InputError, match="did not exist"):
        results.revert("2000-01-01")
    assert [str(each) for each in results.diff(0).models] == ["new"]
    assert results.log(since="2000-01-01") == results.log()
