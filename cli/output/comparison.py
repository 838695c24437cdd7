"""A comparison of two models, verdict first."""

from collections.abc import Iterator, Sequence

from openeval.cli.terminal import table, wrapped
from openeval.core.scoring.statistics.intervals import Interval, TTest
from openeval.core.scoring.statistics.paired import Span
from openeval.core.scoring.statistics.totals import percent
from openeval.core.text import count
from openeval.store.queries.compare import ComparisonReport

_MOST_LISTED = 10


def comparison_lines(found: ComparisonReport) -> Iterator[str]:
    first, second = (found.names.get(m.model, m.model) for m in (found.first, found.second))
    yield wrapped(found.verdict)
    if found.notes:
        yield from ("", wrapped(" ".join(found.notes)))
    if found.paired:
        yield from ("", f"On {count(found.paired, 'eval')} in common:", *table(_figures(found)))
    if (plain := found.t_test) and found.interval and _span(plain) != _span(found.interval):
        yield ""
        yield wrapped(
            f"The plain paired t test gives {_span(plain)} (p-value {_p_value(plain.p_value)}). "
            "The interval above also allows for kinds of eval that this sample may have missed."
        )
    if found.differences:
        widest = found.differences[:_MOST_LISTED]
        rows = [[each.eval, percent(each.first), percent(each.second)] for each in widest]
        yield from ("", *table([["Widest gaps", first, second], *rows], right=(1, 2)))
    yield from _listed("Unresolved", found.unresolved)
    yield from _listed("Left out, as no positive weight applies to one of them", found.left_out)
    yield from _listed(f"Left out, as only {first} has them", found.only_first)
    yield from _listed(f"Left out, as only {second} has them", found.only_second)
    yield from ("", f"Position {found.position}, head {found.head[:32]}")


def _figures(found: ComparisonReport) -> Iterator[list[str]]:
    yield from ([found.names.get(m.model, m.model), str(m)] for m in (found.first, found.second))
    if found.difference is None:
        yield ["Difference", f"unresolved: {_span(found.bounds)} points"]
    else:
        clipped = " before clipping" if found.first.unclipped or found.second.unclipped else ""
        yield ["Difference", f"{found.difference:+.1f} points{clipped}"]
    if found.interval:
        yield ["95% interval", _span(found.interval)]
    if found.p_value is not None:
        yield ["p-value", _p_value(found.p_value)]
    yield ["Won, lost, tied", f"{found.wins:,}, {found.losses:,}, {found.ties:,}"]


def _span(ends: Span | Interval | TTest) -> str:
    return f"{ends.lower:+.1f} to {ends.upper:+.1f}"


def _p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "under 0.001"


def _listed(title: str, evals: Sequence[str]) -> Iterator[str]:
    if evals:
        more = ", … (--json has them all)" if len(evals) > _MOST_LISTED else ""
        yield ""
        yield wrapped(f"{title} ({len(evals):,}): {', '.join(evals[:_MOST_LISTED])}{more}")
