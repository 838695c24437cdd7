"""What an exporter reads: one benchmark run at one position, in one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from openeval.core.codec import Address, Json
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import Event
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.judgment import Judgment
from openeval.core.models.cost import Cost
from openeval.core.reporting.outcomes import Outcome, outcome
from openeval.core.reporting.views import EvalRunView
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard, ranked
from openeval.core.scoring.statistics.paired import Comparison, contest
from openeval.store.db.bulk import batches
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.eval_runs import recorded
from openeval.store.queries.runs import spend
from openeval.store.queries.scores import active_slots, eval_scores, narrowed, scorecard_of


class StoredSource:
    """The `ExportSource` of a store. That protocol has each method's contract."""

    def __init__(
        self,
        reader: Reader,
        run: BenchmarkRun,
        at: int,
        diff: Diff | None,
        categories: Sequence[str],
        options: Mapping[str, Json],
    ) -> None:
        self._reader, self._diff, self._head = reader, diff, reader.head(at)
        self.diff_unread = diff is not None
        self.run, self.categories, self.options = run, categories, options
        self.position, self.head, self.time = self._head
        self._views = ViewBuilder(reader, run, at)
        self.definition = self._views.definition
        self._evals = narrowed(eval_scores(reader, run.id, self.definition, at), categories)

    def scorecard(self, by: str | None = None, evals: int | None = None) -> Scorecard:
        """Total and break down the narrowed evals."""
        if by and evals is not None:
            return self.scorecard().broken_down(self._evals[:evals], by)
        return scorecard_of(
            self.run.id, self._head, self.definition, self._evals, by, self.categories
        )

    def eval_scores(self) -> Sequence[EvalScores]:
        """Return the narrowed evals."""
        return self._evals

    def outcomes(self, traced: bool = True) -> Iterator[Outcome]:
        """Stream the slots, reading the runs of a hundred evals at a time."""
        slots: dict[str, list[tuple[SlotKey, str | None]]] = {}
        for key, slot in active_slots(self._reader, self.run.id, self.position).items():
            slots.setdefault(key.eval, []).append((key, slot.eval_run))
        rules = self._views.rules(slots)
        for evals in batches(self._evals, 100):
            runs = [run for each in evals for _, run in slots[each.eval] if run]
            views = self._views.views(runs, traced=traced)
            for each in evals:
                for key, run in slots[each.eval]:
                    yield outcome(key, each, next(views) if run else None, rules[each.eval])

    def contest(self) -> Comparison | None:
        """Compare the best model with its rivals."""
        return contest(self._evals, ranked(self._evals))

    def eval_runs(self, whole: bool = False) -> Iterator[EvalRunView]:
        """Stream the eval runs, with only the criteria of the chosen categories."""
        ids = [name for _, _, name in recorded(self._reader, self.run, self.position)]
        views = self._views.views(ids, whole)
        if not self.categories:
            return views
        kept = {each.eval: {criterion.id for criterion in each.criteria} for each in self._evals}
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
        return self._reader.slots(self.run.id, at=self.position)

    def events(self) -> Iterator[Event]:
        """Stream the events of the run's family."""
        ours = events.c.run.in_(self.run.family)
        return self._reader.events(ours, events.c.position <= self.position)

    def blob(self, address: Address) -> bytes:
        """Read a blob."""
        return self._reader.blob(address)

    def write_bundle(self, path: Path) -> None:
        """Copy the store up to the position."""
        from openeval.store.ledger.bundles import write_bundle

        write_bundle(self._reader, path, self.position)


def _only(view: EvalRunView, criteria: set[str]) -> EvalRunView:
    judgments = []
    for each in view.judgments:
        scores = {name: score for name, score in each.scores.items() if name in criteria}
        if scores or not each.scores:
            judgments.append(replace(each, scores=scores, value=Judgment(scores).value))
    return replace(
        view,
        scores={name: value for name, value in view.scores.items() if name in criteria},
        scored_by={name: run for name, run in view.scored_by.items() if name in criteria},
        judgments=judgments,
        overrides=[each for each in view.overrides if each.criterion in criteria],
    )
