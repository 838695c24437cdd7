"""From a model's percentage down to each quote, and to who selected it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from openeval.core.codec import loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRunState, SelectionCause
from openeval.core.events.scores import Score
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.checks import Check
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.planning.scope import matches_eval
from openeval.core.recording.citations import Citation
from openeval.core.reporting.early_stops import Saving
from openeval.core.reporting.views import EvalRunView, OverrideView
from openeval.core.scoring.aggregate import Bounds, Cell, EvalScores, ModelScore, eval_score
from openeval.core.scoring.scorecard import ranked, weighting_notes
from openeval.core.scoring.selection import selection_notes
from openeval.store.db.schema import eval_runs
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import Point, recorded, results_position
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.judgment_details import failure_behind
from openeval.store.queries.scores import active_slots, eval_scores, narrowed, selections_of
from openeval.store.session import Session, as_list

_MOST_TRACES = 200
"""Over all models, when none is named."""


@dataclass(frozen=True)
class Choice:
    """The event that selected a judgment."""

    position: int
    actor: str
    time: int
    cause: SelectionCause
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class ScoreTrace:
    """One repetition's score, with the judgment and any override behind it."""

    repetition: int
    value: Score
    """The one that counts: the override's, if there is one."""
    eval_run: str | None = None
    state: EvalRunState | None = None
    """Of the eval run."""
    unresolved: str | None = None
    """Why there is no judgment."""
    judge_run: str | None = None
    judge: str | None = None
    judge_version: str | None = None
    """The judge's fingerprint."""
    judge_model: str | None = None
    distribution: str | None = None
    stale: bool = False
    judged_value: Score = None
    reason: str = ""
    evidence: Sequence[Citation] = ()
    sources: Sequence[str] = ()
    selected: Choice | None = None
    override: OverrideView | None = None
    lapse: OverrideView | None = None
    """The end of an override that was given for another text."""
    checks: Sequence[Check] = ()
    """The early checks of the eval run."""
    saving: Saving | None = None


@dataclass(frozen=True)
class CriterionTrace:
    """One criterion's mean over the repetitions."""

    criterion: str
    name: str
    value: Score
    scores: list[ScoreTrace]
    weight: float = 1


@dataclass(frozen=True)
class TagTrace:
    """One repetition's tag, with what stands behind it."""

    tag: str
    repetition: int
    value: str | None
    """None is unresolved."""
    reason: str
    evidence: Sequence[Citation] = ()
    eval_run: str | None = None
    judge_run: str | None = None


@dataclass(frozen=True)
class EvalTrace:
    """One eval's share of a model's score."""

    eval: str
    score: ModelScore
    points: Bounds
    """What it adds to the model's percentage, before that is clipped."""
    criteria: list[CriterionTrace]
    positive_weight: float = 0
    """Of the criteria that apply: what its points are divided by."""
    tags: list[TagTrace] = field(default_factory=list)


@dataclass(frozen=True)
class ModelTrace:
    """One model's score, eval by eval."""

    model: str
    score: ModelScore
    evals: list[EvalTrace]
    """Those that lose the most come first."""
    omitted_evals: int


@dataclass(frozen=True)
class Explanation:
    """The traces of the models' scores at one position."""

    run: str
    position: int
    head: str
    models: list[ModelTrace]
    notes: list[str]
    """What the scorecard says of these models' selected runs, such as how many were truncated."""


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
        at = results_position(reader, run.id, as_of)
        definition = reader.definition(run.id, at)
        evals = narrowed(eval_scores(reader, run.id, definition, at), as_list(category))
        totals = {each.model: each for each in ranked(evals)}
        if model is not None and model not in totals:
            raise _unknown("are no scores of the model", model, totals)
        shown = [each for each in evals if eval is None or matches_eval(each.eval, eval)]
        if eval is not None and not shown:
            raise _unknown("is no eval", eval, [each.eval for each in evals])
        if criterion is not None:
            known = {each.id for found in shown for each in found.criteria}
            if criterion not in known:
                raise _unknown("is no criterion", criterion, known)
            shown = [each for each in shown if any(c.id == criterion for c in each.criteria)]
        if limit and model is None:
            limit = min(limit, max(1, _MOST_TRACES // max(len(totals), 1)))
        tracer = _Tracer(session, reader, run, at, criterion)
        traces = [tracer.model(totals[m], shown, limit) for m in totals if model in (None, m)]
        selections = selections_of(reader, run.id, at)
        notes = [*weighting_notes([each.score for each in traces])]
        notes += selection_notes({each.model: selections[each.model] for each in traces})
        return Explanation(run.id, at, reader.head(at).hash, traces, notes)


def _unknown(lack: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(f"There {lack} '{name}'. {suggestion(name, known)}")


def _loss(cell: Cell) -> tuple[bool, float]:
    return cell.standing == "left_out", cell.lower


class _Tracer:
    def __init__(
        self, session: Session, reader: Reader, run: BenchmarkRun, at: int, criterion: str | None
    ) -> None:
        self._reader, self._run, self._at, self._criterion = reader, run.id, at, criterion
        self._slots, self._views = reader.timeline(run.id, "slot"), ViewBuilder(reader, run, at)
        self._fingerprint = cache(fingerprints(reader.blob, session.registry).judge)
        self._event = cache(self._choice_at)
        self._recorded = partial(recorded, reader, run, at)

    def model(self, total: ModelScore, evals: list[EvalScores], limit: int | None) -> ModelTrace:
        own = [each for each in evals if total.model in each.cells]
        own.sort(key=lambda each: _loss(each.cells[total.model]))
        traces = [self._eval(total, each) for each in own[:limit]]
        return ModelTrace(total.model, total, traces, len(own) - len(traces))

    def _eval(self, model: ModelScore, found: EvalScores) -> EvalTrace:
        cell = found.cells[model.model]
        share = 0 if cell.standing == "left_out" else 100 / model.evals
        slots = active_slots(self._reader, self._run, self._at, found.eval, model.model)
        ids = [slot.eval_run for slot in slots.values() if slot.eval_run]
        views: dict[str | None, EvalRunView] = {
            v.id: v for v in self._views.views(ids, traced=False)
        }
        criteria = []
        for each in cell.components:
            if self._criterion in (None, name := each.criterion.id):
                scores = [self._score(k, s, views.get(s.eval_run), name) for k, s in slots.items()]
                value = None if any(score.value is None for score in scores) else each.value
                label, weight = each.criterion.name, each.criterion.weight
                criteria.append(CriterionTrace(name, label, value, scores, weight))
        points = Bounds(cell.lower * share, cell.upper * share, cell.coverage * share)
        score = eval_score(model.model, cell)
        tags = [] if self._criterion else list(self._tags(slots, views))
        return EvalTrace(found.eval, score, points, criteria, cell.positive_weight, tags)

    def _tags(
        self, slots: Mapping[SlotKey, Slot], views: Mapping[str | None, EvalRunView]
    ) -> Iterator[TagTrace]:
        for key, names in self._views.tags.effective(slots).items():
            run = views.get(slots[key].eval_run)
            for name in names:
                if run is None:
                    yield TagTrace(name, key.repetition, None, "It is not recorded yet.")
                else:
                    tag, by = run.tag_of(name), (run.id, run.tagged_by.get(name))
                    yield TagTrace(name, key.repetition, tag.value, tag.reason, tag.evidence, *by)

    def _score(self, key: SlotKey, slot: Slot, run: EvalRunView | None, name: str) -> ScoreTrace:
        if run is None:
            return ScoreTrace(repetition=key.repetition, value=None, unresolved=self._lack(key))
        trace = ScoreTrace(
            repetition=key.repetition,
            value=run.scores.get(name),
            eval_run=run.id,
            state=run.state,
            checks=[check for each in run.judgments for check in each.checks],
            saving=run.saving,
            override=run.override_of(name),
            lapse=run.lapse_of(name),
        )
        if (judgment := run.judgment_of(name)) is None:
            failed = failure_behind(self._reader, run, name)
            return replace(trace, unresolved=(failed and failed.error) or run.error or "not judged")
        score = judgment.scores[name]
        return replace(
            trace,
            judge_run=judgment.id,
            judge=judgment.judge,
            judge_version=judgment.spec and self._fingerprint(judgment.spec),
            judge_model=judgment.model,
            distribution=judgment.distribution,
            stale=judgment.judge in slot.stale,
            judged_value=score.value,
            reason=score.reason,
            evidence=score.evidence,
            sources=score.sources,
            selected=self._event(min(self._selected_at(key, judgment.id))),
        )

    def _lack(self, key: SlotKey) -> str:
        """Say why a slot selects no eval run."""
        attempts = [id for _, _, id in self._recorded(eval_runs.c.slot == key.text)]
        for last in self._reader.eval_runs(attempts[-1:]).values():
            if not last.has_evidence and (error := self._reader.text(last.error)):
                return f"the last attempt, {last.id}, failed: {error}"
        return "not recorded"

    def _selected_at(self, key: SlotKey, judge_run: str) -> Iterator[int]:
        """Yield the positions of a slot's states, going back while they hold a judgment alike."""
        pins = None
        for since, stored in (s for s in self._slots.history(key.text) if s.since <= self._at):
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
