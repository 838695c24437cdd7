"""A row for each score that counts, as the CSV export and the data frame both have it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from openeval.core.benchmark.templates import value_at
from openeval.core.codec import Json
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.reporting.outcomes import UNKNOWN_CRITERIA, Outcome
from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.scorecard import UNRESOLVED
from openeval.core.slicing.values import paths_in

COLUMNS = (
    *("eval", "group", "model", "repetition", "criterion", "categories"),
    *("score", "lower", "upper", "reason", "judge", "overridden_by"),
    *("state", "eval_run", "judge_run", "run", "position", "head"),
    *("weight", "applies", "criterion_name", "share"),
)
_MOST_INNER_COLUMNS = 50


@dataclass(frozen=True)
class ScoreTable:
    """The names of some columns, and a stream of rows of plain values. None is an empty cell."""

    columns: Sequence[str]
    """The fixed ones, then `where` under a filter, then each `data.NAME` and `tag.NAME`."""
    rows: Iterator[Sequence[Json]]


def score_rows(
    outcome: Outcome, cell: Cell, slots: int, evals: int, as_of: Sequence[Json]
) -> Iterator[tuple[Json, ...]]:
    """Yield a slot's values of `COLUMNS`.

    `slots` is how many its cell has, and `evals` how many are in its model's mean.
    """
    slot = outcome.eval, outcome.group, outcome.model, outcome.repetition
    run = (outcome.run.state, outcome.run.id) if outcome.run else ("not_run", None)
    repetitions = {each.criterion.id: each.expected for each in cell.components}
    points = 0 if cell.standing == "left_out" else cell.positive_weight * evals
    for score in outcome.scores:
        criterion, value = score.criterion, score.value
        applies = value != NOT_APPLICABLE
        # A penalty that is incurred gives its model's lower bound.
        unknown = (1, 0) if criterion.weight < 0 else (0, 1)
        ends = (value, value) if value is not None and outcome.criteria_known else unknown
        parts = points * repetitions.get(criterion.id, 0)
        if criterion is UNKNOWN_CRITERIA and not points:  # It stands for the whole eval.
            parts = slots * evals
        yield (
            *slot,
            criterion.id,
            ", ".join(criterion.categories),
            value,
            *(ends if applies else (None, None)),
            score.reason,
            score.judge,
            score.overridden_by,
            *run,
            score.judge_run,
            *as_of,
            criterion.weight,
            # Many readers take the text "n/a" for an empty cell, which is an unresolved score.
            int(applies),
            criterion.name,
            criterion.weight / parts if applies and parts else 0.0,
        )


def data_columns(cases: Iterable[Mapping[str, Json]]) -> list[str]:
    """List the paths that serve as columns. An object with very many paths stays one column."""
    inner: dict[str, dict[str, None]] = {}
    for case in cases:
        for name, value in case.items():
            paths = inner.setdefault(name, {})
            if len(paths) <= _MOST_INNER_COLUMNS and value is not None:
                paths |= dict.fromkeys(paths_in({name: value}))
    fitting = (
        paths if 0 < len(paths) <= _MOST_INNER_COLUMNS else [name] for name, paths in inner.items()
    )
    return list(dict.fromkeys(path for paths in fitting for path in paths))


def case_cells(
    case: Mapping[str, Json],
    paths: Sequence[str],
    tags: Mapping[str, str | None],
    names: Sequence[str],
) -> list[Json]:
    """Return a slot's cells under some paths of its data, and then under some tags."""
    tagged = [(tags[name] or UNRESOLVED) if name in tags else None for name in names]
    return [*(value_at(case, path) for path in paths), *tagged]
