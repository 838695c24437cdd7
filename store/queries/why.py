"""From a model's percentage down to each quote, and to who selected it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from openeval.core.codec import loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.planning.scope import matches_eval
from openeval.core.recording.citations import Citation
from openeval.core.reporting.views import EvalRunView, OverrideView
from openeval.core.scoring.aggregate import (
    Bounds,
    Component,
    EvalScores,
    ModelScore,
    only,
    total_of,
)
from openeval.core.scoring.scorecard import ranked
from openeval.store.ledger.reader import Reader
from openeval.store.queries._points import Point, position_of
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.scores import eval_scores, narrowed
from openeval.store.session import Session, as_list

_MOST_TRACES = 200
"""Over all models, when none is named."""


@dataclass(frozen=True)
class Choice:
    """The event that selected a judgment."""

    position: int
    actor: str
    time: int
    cause: str
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class ScoreTrace:
    repetition: int
    value: float | None
    """The one that counts: the override's, if there is one."""
    eval_run: str | None = None
    unresolved: str | None = None
    """Why there is no judgment."""
    judge_run: str | None = None
    judge: str | None = None
    judge_version: str | None = None
    """The judge's fingerprint."""
    judge_model: str | None = None
    distribution: str | None = None
    stale: bool = False
    judged_value: float | None = None
    reason: str = ""
    evidence: Sequence[Citation] = ()
    selected: Choice | None = None
    override: OverrideView | None = None


@dataclass(frozen=True)
class CriterionTrace:
    criterion: str
    name: str
    value: float | None
    scores: list[ScoreTrace]


@dataclass(frozen=True)
class EvalTrace:
    eval: str
    score: ModelScore
    points: Bounds
    """What it adds to the model's percentage."""
    criteria: list[CriterionTrace]


@dataclass(frozen=True)
class ModelTrace:
    model: str
    score: ModelScore
    evals: list[EvalTrace]
    """Those that lose the most come first."""
    omitted_evals: int


@dataclass(frozen=True)
class Explanation:
    run: str
    position: int
    head: str
    models: list[ModelTrace]


def why(
    session: Session,
    model: str | None = None,
    eval: str | None = None,
    criterion: str | None = None,
    *,
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
    limit: int | None = 20,
) -> Explanation:
    """Trace each model's score, or one model's, for at most `limit` evals of each."""
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        at = position_of(reader, run.id, as_of)
        evals = narrowed(
            eval_scores(reader, run.id, reader.definition(run.id, at), at), as_list(category)
        )
        totals = {each.model: each for each in ranked(evals)}
        if model is not None and model not in totals:
            raise InputError(
                f"There are no scores of the model '{model}'. {suggestion(model, totals)}"
            )
        shown = [each for each in evals if eval is None or matches_eval(each.eval, eval)]
        if eval is not None and not shown:
            raise InputError(
                f"There is no eval '{eval}'. {suggestion(eval, (e.eval for e in evals))}"
            )
        if criterion is not None:
            known = {each.id for found in shown for each in found.criteria}
            if criterion not in known:
                raise InputError(
                    f"There is no criterion '{criterion}'. {suggestion(criterion, known)}"
                )
            having = {each.eval for each in only(shown, lambda each: each.id == criterion)}
            shown = [each for each in shown if each.eval in having]
        if limit and model is None:
            limit = min(limit, max(1, _MOST_TRACES // max(len(totals), 1)))
        tracer = _Tracer(session, reader, run, at, criterion)
        traces = [
            tracer.model(total, shown, limit)
            for name, total in totals.items()
            if model in (None, name)
        ]
        return Explanation(run.id, at, reader.head(at).hash, traces)


class _Tracer:
    def __init__(
        self, session: Session, reader: Reader, run: BenchmarkRun, at: int, criterion: str | None
    ) -> None:
        self._reader, self._at, self._criterion = reader, at, criterion
        self._slots, self._viewing = reader.timeline(run.id, "slot"), ViewBuilder(reader, run, at)
        self._fingerprint = cache(fingerprints(reader.blob, session.registry).judge)
        self._event = cache(self._choice_at)

    def model(self, total: ModelScore, evals: list[EvalScores], limit: int | None) -> ModelTrace:
        own = [each for each in evals if total.model in each.cells]
        own.sort(key=lambda each: each.cells[total.model].lower)
        traces = [self._eval(total, each) for each in own[:limit]]
        return ModelTrace(total.model, total, traces, len(own) - len(traces))

    def _eval(self, total: ModelScore, found: EvalScores) -> EvalTrace:
        cell, share = found.cells[total.model], 100 / total.evals
        stored = self._slots.items(self._at, f"{found.eval}\t{total.model}\t")
        slots = {SlotKey.parse(key): Slot(**loads(slot)) for key, slot in stored}
        slots = {key: slots[key] for key in sorted(slots) if slots[key].active}
        ids = [slot.eval_run for slot in slots.values() if slot.eval_run]
        views = {view.id: view for view in self._viewing.views(ids, traced=False)}
        criteria = [
            CriterionTrace(
                each.criterion.id,
                each.criterion.name,
                each.value,
                [
                    self._score(k, slot, views.get(slot.eval_run or ""), each)
                    for k, slot in slots.items()
                ],
            )
            for each in cell.components
            if self._criterion in (None, each.criterion.id)
        ]
        score = total_of(total.model, Counter([cell]))
        return EvalTrace(
            found.eval,
            score,
            Bounds(cell.lower * share, cell.upper * share, cell.coverage * share),
            criteria,
        )

    def _score(
        self, key: SlotKey, slot: Slot, view: EvalRunView | None, of: Component
    ) -> ScoreTrace:
        if view is None:
            return ScoreTrace(repetition=key.repetition, value=None, unresolved="not recorded")
        name = of.criterion.id
        override = next(
            (each for each in view.overrides if each.in_force and each.criterion == name), None
        )
        judgments = (
            j for j in view.judgments if j.selected and (j.judge == IMPORTED) == of.imported
        )
        judgment = next((each for each in judgments if name in each.scores), None)
        if judgment is None:
            errors = [view.error, *(each.error for each in view.judgments)]
            return ScoreTrace(
                repetition=key.repetition,
                value=override.value if override else None,
                eval_run=view.id,
                unresolved=next(filter(None, reversed(errors)), "not judged"),
                override=override,
            )
        score = judgment.scores[name]
        return ScoreTrace(
            repetition=key.repetition,
            value=override.value if override else score.value,
            eval_run=view.id,
            judge_run=judgment.id,
            judge=judgment.judge,
            judge_version=judgment.spec and self._fingerprint(judgment.spec),
            judge_model=judgment.model,
            distribution=judgment.distribution,
            stale=judgment.judge in slot.stale,
            judged_value=score.value,
            reason=score.reason,
            evidence=score.evidence,
            selected=self._event(min(self._selected_at(key, judgment.id))),
            override=override,
        )

    def _selected_at(self, key: SlotKey, judge_run: str) -> Iterator[int]:
        """Back through the slot's states, while they hold this judgment in the same way."""
        pins = None
        for since, stored in (
            each for each in self._slots.history(key.text) if each.since <= self._at
        ):
            slot = Slot(**loads(stored))
            judge = next((name for name, run in slot.judgments.items() if run == judge_run), None)
            if judge is None or pins not in (None, judge in slot.pins):
                return
            pins = judge in slot.pins
            yield since

    def _choice_at(self, position: int) -> Choice:
        event = self._reader.event(position)
        cause, reason = (getattr(event.payload, name) for name in ("cause", "reason"))
        return Choice(position, event.actor, event.time, cause, self._reader.text(reason))
