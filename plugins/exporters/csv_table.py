"""A row for each criterion score that counts, the unresolved ones included."""

import csv
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from openeval import Exporter, ExportSource, Json, Outcome
from openeval.unstable import NOT_APPLICABLE, inert_cell

_COLUMNS = (
    *("eval", "group", "model", "repetition", "criterion", "categories"),
    *("score", "lower", "upper", "reason", "judge", "overridden_by"),
    *("state", "eval_run", "judge_run", "run", "position", "head"),
    *("weight", "applies", "criterion_name"),
)
_inert = lru_cache(maxsize=256)(inert_cell)


class CsvTable(Exporter):
    name = "csv"

    def export(self, source: ExportSource, path: Path) -> None:
        as_of = (source.run.id, source.position, source.head)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            for outcome in source.outcomes(traced=False):
                writer.writerows(_rows(outcome, as_of))


def _rows(outcome: Outcome, as_of: tuple[Json, ...]) -> Iterator[tuple[Json, ...]]:
    slot = (*map(_inert, (outcome.eval, outcome.group, outcome.model)), outcome.repetition)
    run = (_inert(outcome.run.state), _inert(outcome.run.id)) if outcome.run else ("not_run", "")
    for score in outcome.scores:
        criterion, value = score.criterion, score.value
        applies = value != NOT_APPLICABLE
        ends = (value, value) if value is not None and outcome.criteria_known else (0, 1)
        yield (
            *slot,
            _inert(criterion.id),
            _inert(", ".join(criterion.categories)),
            value,
            *(ends if applies else (None, None)),
            _inert(score.reason),
            _inert(score.judge or ""),
            _inert(score.overridden_by or ""),
            *run,
            _inert(score.judge_run or ""),
            *as_of,
            criterion.weight,
            # Many readers take the text "n/a" for an empty cell, which is an unresolved score.
            int(applies),
            _inert(criterion.name),
        )
