"""Joins the slots of a slice with their cases and tags, as the rows of a table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from openeval.core.chunking import chunked
from openeval.core.codec import Json
from openeval.core.events.slots import SlotKey
from openeval.core.reporting.outcomes import Outcome
from openeval.core.reporting.score_table import (
    COLUMNS,
    ScoreTable,
    case_cells,
    data_columns,
    score_rows,
)
from openeval.core.scoring.aggregate import EvalScores
from openeval.store.queries.slices import Slice

_REASON = COLUMNS.index("reason")


def score_table(
    part: Slice, evals: Sequence[EvalScores], outcomes: Iterable[Outcome]
) -> ScoreTable:
    """Return the rows of some outcomes. The cases are read twice, first to learn the columns."""
    facts, conditions = part.facts, part.match.conditions
    places = {facts.keys[place]: place for place in part.match.places}
    paths = data_columns(case for _, case in facts.cases(part.match.places))
    tags = facts.tags.names()
    cells = {each.eval: each.cells for each in evals}
    counted = Counter(
        model for each in evals for model, cell in each.cells.items() if cell.standing != "left_out"
    )
    slots, masked = defaultdict[str, Counter[str]](Counter), facts.reader.masked
    for key in places:
        slots[key.model][key.eval] += 1
    as_of = facts.run.id, *facts.reader.head(facts.at)[:2]
    named = [" and ".join(map(str, conditions))] if conditions else []

    def rows() -> Iterator[Sequence[Json]]:
        for some in chunked(outcomes, 500):
            keys = [SlotKey(each.eval, each.model, each.repetition) for each in some]
            cases = dict(facts.cases([places[key] for key in keys]))
            tagged = facts.tags.of({key: facts.slot(places[key]) for key in keys}) if tags else {}
            for key, each in zip(keys, some, strict=True):
                more = case_cells(cases.get(places[key], {}), paths, tagged.get(key, {}), tags)
                cell, more = cells[key.eval][key.model], masked(more)
                sizes = slots[key.model][key.eval], counted[key.model]
                for row in score_rows(each, cell, *sizes, as_of):
                    yield *row[:_REASON], masked(row[_REASON]), *row[_REASON + 1 :], *named, *more

    own = [*(f"data.{path}" for path in paths), *(f"tag.{name}" for name in tags)]
    return ScoreTable([*COLUMNS, *["where"] * len(named), *masked(own)], rows())
