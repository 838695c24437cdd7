"""What an exporter reads of a store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from openeval.core.benchmark.model_names import shown_names
from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import Event
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.judgment import Judgment
from openeval.core.models.cost import Cost
from openeval.core.packed import packed
from openeval.core.reporting.outcomes import Outcome, outcome
from openeval.core.reporting.score_table import ScoreTable
from openeval.core.reporting.views import EvalRunView
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.hidden_models import contest_among_all
from openeval.core.scoring.scorecard import Scorecard, ranked, usual_rows
from openeval.core.scoring.statistics.paired import Comparison, contest
from openeval.core.slicing.filters import Condition, Key, parse_breakdown
from openeval.store.db.schema import events
from openeval.store.labels.book import LabelBook
from openeval.store.labels.corrected import Correction, corrections, with_corrections
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import recorded
from openeval.store.queries._score_table import score_table
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.matching import matching_runs
from openeval.store.queries.runs import spend
from openeval.store.queries.scores import (
    eval_scores,
    known_faults,
    narrowed,
    scorecard_of,
    selections_of,
    with_faults,
)
from openeval.store.queries.slices import Slice
from openeval.store.session import Session


class StoredSource:
    """The `ExportSource` of a store. That protocol has each method's contract."""

    def __init__(
        self,
        session: Session,
        reader: Reader,
        run: BenchmarkRun,
        at: int,
        categories: Sequence[str],
        conditions: Sequence[Condition],
        by: str | Key | None = None,
        diff: Diff | None = None,
        options: Mapping[str, Json] = {},
    ) -> None:
        self._reader, self._diff, self._head = reader, diff, reader.head(at)
        self._session, self.diff_unread = session, diff is not None
        self.run, self.categories, self.options = run, categories, options
        self.position, self.head, self.time = self._head
        self._conditions = conditions
        self.where: Sequence[str] = list(map(str, conditions))
        self._by, self.breakdown_unread = by, by is not None
        self._views = ViewBuilder(reader, run, at)
        self.definition = self._views.definition
        if conditions:
            self._evals, self.filter_remarks = self._slice.evals, self._slice.match.remarks
        else:
            self._evals = narrowed(eval_scores(reader, run.id, self.definition, at), categories)
            self.filter_remarks = []

    @cached_property
    def _slice(self) -> Slice:
        facts = RunFacts(self._reader, self.run, self.position)
        return Slice(facts, self._conditions, self.categories)

    def scorecard(self, by: str | None = None, evals: int | None = None) -> Scorecard:
        """Total and break down the narrowed evals."""
        if by == "usual":
            return usual_rows(lambda rows: self.scorecard(rows, evals))
        if by and evals is not None:
            return self.scorecard().broken_down(self._evals[:evals], by)
        if isinstance(rows := parse_breakdown(by), Key) or self.where:
            return self._slice.scorecard(rows)
        card = scorecard_of(
            self.run.id, self._head, self.definition, self._evals, by, self.categories
        )
        if any(each.score for each in self._corrections.values()):
            card = with_corrections(card, self._corrections)
        card = with_faults(card, known_faults(self._reader, self.run.id, self.position))
        return card.with_selections(selections_of(self._reader, self.run.id, self.position))

    def breakdown(self) -> Scorecard | None:
        """Return the scorecard that `by` asks for, and note that the exporter has used it."""
        self.breakdown_unread = False
        return self.scorecard(str(self._by)) if self._by else None

    @cached_property
    def _corrections(self) -> dict[str, Correction]:
        book = LabelBook(self._reader, self.run, self.position)
        return corrections(book, self._evals, self.categories) if book.draws else {}

    def eval_scores(self) -> Sequence[EvalScores]:
        """Return the narrowed evals."""
        return self._evals

    def outcomes(self, traced: bool = True) -> Iterator[Outcome]:
        """Stream the slots, reading their runs a batch at a time."""
        facts, evals = self._slice.facts, {each.eval: each for each in self._evals}
        places = sorted(self._slice.match.places, key=facts.keys.__getitem__)
        slots = ((facts.keys[place], facts.eval_runs[place]) for place in places)
        for some in chunked((each for each in slots if each[0].eval in evals), 200):
            rules = self._views.rules({key.eval for key, _ in some})
            views = self._views.views([run for _, run in some if run], traced=traced)
            for key, run in some:
                yield outcome(key, evals[key.eval], next(views) if run else None, rules[key.eval])

    def score_table(self) -> ScoreTable:
        """Return the outcomes as rows, with their cases and tags."""
        return score_table(self._slice, self._evals, self.outcomes(traced=False))

    def contest(self) -> Comparison | None:
        """Compare the best model with its rivals."""
        if any(each.key.is_outcome for each in self._conditions):
            return None  # Each model is left with other runs, which say nothing of who is better.
        ranking = ranked(self._evals)
        names = shown_names(self.definition, (each.model for each in ranking))
        found = contest(self._evals, ranking, names)
        if not self.where or self._slice.of_all_models is self._slice:
            return found
        evals = self._slice.of_all_models.evals
        return contest_among_all(found, contest(evals, ranked(evals)))

    def eval_runs(self, whole: bool = False) -> Iterator[EvalRunView]:
        """Stream the eval runs, with only the criteria of the chosen categories."""
        ids: Iterable[str]
        if self.where:
            ids = matching_runs(self._reader, self.run, self.position, self.where).eval_runs
        else:
            ids = packed(name for _, _, name in recorded(self._reader, self.run, self.position))
        views = self._views.views(ids, whole)
        if not self.categories:
            return views
        ids_of = cache(lambda criteria: {each.id for each in criteria})
        kept = {each.eval: ids_of(each.criteria) for each in self._evals}
        return (_only(view, kept[view.eval]) for view in views if view.eval in kept)

    def spend(self) -> Mapping[str, Cost]:
        """Return what the run has cost."""
        return spend(self._reader, self.run, self.position)

    def diff(self) -> Diff | None:
        """Return the diff, and note that the exporter has used it."""
        self.diff_unread = False
        return self._diff

    def slots(self) -> Mapping[SlotKey, Slot]:
        """Read every slot."""
        self._require_whole()
        return self._reader.slots(self.run.id, at=self.position)

    def events(self) -> Iterator[Event]:
        """Stream the events of the run's family."""
        self._require_whole()
        ours = events.c.run.in_(self.run.family)
        return self._reader.events(ours, events.c.position <= self.position)

    def blob(self, address: Address) -> bytes:
        """Read a blob."""
        return self._reader.blob(address)

    def migrations(self) -> Sequence[Any]:
        """Return the installed migrations, with their options."""
        return self._session.configured("migrations").all("migrations")

    def write_bundle(self, path: Path) -> None:
        """Copy the store up to the position."""
        from openeval.store.ledger.bundles import write_bundle

        self._require_whole()
        write_bundle(self._reader, path, self.position)

    def _require_whole(self) -> None:
        if self.where:
            raise InputError("This format holds the whole log, so --where cannot narrow it.")


def _only(view: EvalRunView, criteria: set[str]) -> EvalRunView:
    judgments = []
    for each in view.judgments:
        scores = {name: score for name, score in each.scores.items() if name in criteria}
        if scores or each.tags or not each.scores:
            judgments.append(
                replace(each, scores=scores, value=Judgment(scores).weighted(view.weights))
            )
    return replace(
        view,
        scores={name: value for name, value in view.scores.items() if name in criteria},
        weights={name: weight for name, weight in view.weights.items() if name in criteria},
        criterion_names={c: name for c, name in view.criterion_names.items() if c in criteria},
        scored_by={name: run for name, run in view.scored_by.items() if name in criteria},
        judgments=judgments,
        overrides=[each for each in view.overrides if each.criterion in criteria],
    )
