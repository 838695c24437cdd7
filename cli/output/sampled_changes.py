"""The changes that a preview has estimated from a sample."""

from collections.abc import Iterator, Mapping, Sequence

from openeval.cli.terminal import table, wrapped
from openeval.core.scoring.statistics.sampled_change import SampledChange
from openeval.core.text import count


def change_lines(changes: Sequence[SampledChange], names: Mapping[str, str]) -> Iterator[str]:
    """Give a row for each model, and say why any interval is wider than was asked."""
    rows, notes = [["Model", "Change", "95% interval", "Evals judged"]], []
    for each in changes:
        name = names.get(each.model, each.model)
        estimate = "unknown" if each.estimate is None else f"{each.estimate:+z.1f}"
        interval = f"{each.lower:+z.1f} to {each.upper:+z.1f}"
        rows.append([name, estimate, interval, f"{each.judged:,} of {each.due:,}"])
        if not each.is_finished:
            notes.append(f"{name} stopped short of that width. The same command goes on from here.")
        if each.unresolved:
            notes.append(
                f"{name} lacks an old or a new score on {count(each.unresolved, 'eval')}. The "
                "interval allows any score there, on top of the width that was asked for."
            )
    yield from (*table(rows, right=(1, 2, 3)), *map(wrapped, notes))
