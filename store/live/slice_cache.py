"""The scores that a `where` filter leaves, for a reader that turns their pages."""

from collections.abc import Sequence
from typing import NamedTuple

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.slicing.filters import parse_filter
from openeval.store.ledger.reader import Reader
from openeval.store.live.score_cache import ScoresAt, in_natural_order
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.slices import Slice

_KEPT = 4


class SlicedScores(NamedTuple):
    """What a filter leaves of a run's scores."""

    scores: ScoresAt
    of_all_models: ScoresAt
    """The same without the conditions on models."""
    card: Scorecard
    """The totals, with the filter's notes and faults."""
    eval_runs: frozenset[str | None]


class SliceCache:
    """The slices that were last worked out."""

    def __init__(self) -> None:
        self._kept: dict[tuple[object, ...], SlicedScores] = {}

    def at(
        self,
        reader: Reader,
        run: BenchmarkRun,
        position: int,
        where: Sequence[str],
        categories: Sequence[str],
    ) -> SlicedScores:
        """Return the scores of the runs that meet a filter at a position."""
        if (key := (run.id, position, tuple(where), tuple(categories))) not in self._kept:
            facts = RunFacts(reader, run, position)
            part = Slice(facts, parse_filter(where), categories)
            ids = frozenset(facts.eval_runs[place] for place in part.match.places)
            scores = ScoresAt(facts.definition, in_natural_order(part.evals))
            everyone = scores
            if part.of_all_models is not part:
                everyone = ScoresAt(facts.definition, in_natural_order(part.of_all_models.evals))
            self._kept[key] = SlicedScores(scores, everyone, part.own_scorecard(), ids)
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        return self._kept[key]
