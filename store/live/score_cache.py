"""Scores for a reader that stays open and asks often.

What held at a position never changes, so it is kept. A nearby position is worked out from a kept
one, by scoring only the evals that the events between them touch.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain

from openeval.core.benchmark.definition import Definition
from openeval.core.events.payloads import ScoreOverridden, SelectionChanged
from openeval.core.scoring.aggregate import (
    CellCounts,
    EvalScores,
    ModelScore,
    cell_counts,
    in_categories,
    scorer_of,
    total_of,
)
from openeval.core.scoring.rows import NO_GROUP, Category, categories_of
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.paired import Comparison, contest
from openeval.core.text import natural
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Head, Reader
from openeval.store.queries.scores import scorecard_of, tallies_of

_KEPT = 24
_FILTERS_KEPT = 16
_NEARBY_EVENTS = 20_000
_FEW_EVALS = 100


class ScoresAt:
    """One benchmark run's scores at one position, with what is worked out from them."""

    def __init__(self, definition: Definition, evals: list[EvalScores]) -> None:
        self.definition, self.evals = definition, evals
        self._parts: dict[tuple[frozenset[str], frozenset[str]], ScoresAt] = {}
        self._cards: dict[str | None, Scorecard] = {}

    @cached_property
    def names(self) -> list[str]:
        """The models, by name."""
        return sorted(self._counts)

    @cached_property
    def _counts(self) -> CellCounts:
        return cell_counts(self.evals)

    @cached_property
    def totals(self) -> list[ModelScore]:
        """Each model's score, by name. Without statistics, they are much cheaper than a card."""
        return [total_of(model, self._counts[model]) for model in self.names]

    @cached_property
    def categories(self) -> list[Category]:
        """The categories of the criteria."""
        return categories_of(self.evals)

    @cached_property
    def by_id(self) -> dict[str, EvalScores]:
        """The evals, by id."""
        return {each.eval: each for each in self.evals}

    @cached_property
    def groups(self) -> set[str]:
        """The names of the evals' groups."""
        return {each.group or NO_GROUP for each in self.evals}

    @cached_property
    def resolved(self) -> tuple[int, int]:
        """How many criterion scores are resolved, and how many there are to be.

        As in the totals, none is resolved in an eval whose criteria are not all known.
        """
        resolved = expected = 0
        for cell, count in chain.from_iterable(each.items() for each in self._counts.values()):
            slots = cell.not_applicable + sum(part.expected for part in cell.components)
            expected += count * (slots or 1)
            if not cell.unscored:
                resolved += count * (cell.not_applicable + sum(p.scored for p in cell.components))
        return resolved, expected

    @cached_property
    def contest(self) -> Comparison | None:
        """The comparison that says whether the best model's lead is real."""
        return contest(self.evals, self.card().models, self.card().names)

    def card(self, by: str | None = None) -> Scorecard:
        """Return the scorecard. It names no position, because several may share these scores."""
        if not self._cards:
            self._cards[None] = scorecard_of(None, Head(), self.definition, self.evals)
        if by and by not in self._cards:
            # In the store's order, so that the rows come as they do in `scores` and `export`.
            evals = sorted(self.evals, key=lambda each: each.eval)
            self._cards[by] = self._cards[None].broken_down(evals, by)
        return self._cards[by]

    def updated(self, touched: set[str], fresh: list[EvalScores]) -> "ScoresAt":
        """Return these scores, and each narrowed part, with `fresh` for the touched evals."""
        kept = [each for each in self.evals if each.eval not in touched]
        scores = ScoresAt(self.definition, in_natural_order(kept + fresh))
        changes = ScoresAt(self.definition, fresh)
        replaced = cell_counts(each for each in self.evals if each.eval in touched)
        scores._counts = _exchanged(self._counts, replaced, changes._counts)
        for key, part in self._parts.items():
            scores._parts[key] = part.updated(touched, changes.narrowed(*key).evals)
        return scores

    def narrowed(self, categories: Iterable[str], hidden: Iterable[str]) -> "ScoresAt":
        """Rescore over some categories, and without some models."""
        wanted, gone = key = frozenset(categories), frozenset(hidden)
        if not wanted and not gone:
            return self
        if key not in self._parts:
            evals = in_categories(self.evals, wanted)
            if gone:
                evals = [
                    EvalScores(each.eval, each.group, each.criteria, cells)
                    for each in evals
                    if (cells := {m: cell for m, cell in each.cells.items() if m not in gone})
                ]
            if len(self._parts) >= _FILTERS_KEPT:
                del self._parts[next(iter(self._parts))]
            self._parts[key] = ScoresAt(self.definition, evals)
        return self._parts[key]


class ScoreCache:
    """The scores at the positions that were last asked for."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, int], ScoresAt] = {}
        self._definition, self._score = Definition(), scorer_of(Definition())

    def at(self, reader: Reader, run: str, position: int) -> ScoresAt:
        """Return a run's scores at a position."""
        scores = self._kept.pop((run, position), None) or self._work_out(reader, run, position)
        self._kept[run, position] = scores
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return scores

    def _work_out(self, reader: Reader, run: str, position: int) -> ScoresAt:
        definition = reader.definition(run, position)
        if definition != self._definition:
            self._definition, self._score = definition, scorer_of(definition)
        known = [at for (r, at), s in self._kept.items() if r == run and s.definition == definition]
        nearest = min(known, key=lambda at: abs(at - position), default=None)
        if nearest is not None and abs(nearest - position) <= _NEARBY_EVENTS:
            base = self._kept[run, nearest]
            touched = _touched(reader, run, *sorted((nearest, position)))
            if not touched:
                return base
            if len(touched) <= _FEW_EVALS:
                tallies = (tallies_of(reader, run, position, each) for each in touched)
                return base.updated(touched, self._score(chain.from_iterable(tallies)))
        return ScoresAt(
            definition, in_natural_order(self._score(tallies_of(reader, run, position)))
        )


def _exchanged(counts: CellCounts, removed: CellCounts, added: CellCounts) -> CellCounts:
    result = dict(counts)
    for model in removed.keys() | added.keys():
        cells = result[model] = Counter(counts.get(model))
        cells.update(added.get(model))
        cells -= removed.get(model, Counter())
    return {model: cells for model, cells in result.items() if cells}


_natural = cache(natural)


def in_natural_order(evals: list[EvalScores]) -> list[EvalScores]:
    """Sort evals as people would, by the numbers in their names."""
    return sorted(evals, key=lambda each: _natural(each.eval))


def _touched(reader: Reader, run: str, after: int, until: int) -> set[str]:
    """Return the evals whose slots or overrides changed. It stops once they are many."""
    found: set[str] = set()
    ours = (events.c.run == run, events.c.type.in_([SelectionChanged.TYPE, ScoreOverridden.TYPE]))
    while len(found) <= _FEW_EVALS:
        batch = list(reader.events(events.c.position.between(after + 1, until), *ours, limit=4))
        if not batch:
            break
        after = batch[-1].position
        for change in (event.payload for event in batch):
            if isinstance(change, SelectionChanged):
                found.update(outcome[0] for outcome in change.slots)
            elif isinstance(change, ScoreOverridden):
                found.update(each.eval for each in reader.eval_runs([change.eval_run]).values())
    return found
