"""A calibration as a schedule, so that it is priced, agreed to and run like any other work."""

from collections.abc import Iterator
from dataclasses import replace

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.loading import Benchmark
from openeval.core.calibration.comparison import TrialResult
from openeval.core.calibration.trials import (
    CONTROLS,
    LABELS,
    OVERRIDES,
    Question,
    Subject,
    Trial,
    declared,
    trials_of,
)
from openeval.core.codec import compact, loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.payloads import JudgeRun
from openeval.core.planning.fingerprints import Fingerprints
from openeval.core.planning.planner import Schedule, WorkItem
from openeval.core.planning.scope import Scope
from openeval.store.calibration.subjects import (
    control_subjects,
    read_judgments,
    recorded_subjects,
    resolved,
)
from openeval.store.ledger.reader import Reader
from openeval.store.projections.reader import RunHistory
from openeval.store.session import Session
from openeval.store.work.preparation import Preparation


class _Catalog(Catalog):
    """Also knows evals whose judge has been given another model."""

    variants: dict[str, Eval]

    def eval(self, eval_id: str) -> Eval:
        return self.variants.get(eval_id) or super().eval(eval_id)


class CalibrationPlan(Preparation):
    """It tries the judges as they are on disk, and is never adopted."""

    def __init__(
        self,
        session: Session,
        reader: Reader,
        run: BenchmarkRun,
        benchmark: Benchmark,
        scope: Scope,
        question: Question,
    ) -> None:
        self.question, self._buffer = question, BlobBuffer()
        self._variants: dict[str, Eval] = {}
        super().__init__(session, reader, run, benchmark, scope)

    def _schedule(self, reader: Reader, prints: Fingerprints) -> Schedule:
        self.catalog = _Catalog(self.benchmark.definition, self.blob)
        self.catalog.variants, self._prints = self._variants, prints
        self.subjects = self._subjects(reader)
        self.trials = self._trials()
        self.benchmark.blobs.update(self._buffer.blobs)
        schedule = Schedule(eval_runs={each.run.id: each.run for each in self.subjects})
        history, redacted = (
            reader.judgments(schedule.eval_runs),
            RunHistory(reader, self.run).redacted(),
        )
        earlier = (run.id for runs in history.values() for run in runs)
        self._ignored = set(earlier if self.scope.force else ())
        self._items: dict[tuple[str, str, str], list[WorkItem]] = {}
        for trial in self._distinct():
            run, done = trial.subject.run, len(self._matching(trial, history))
            action, reason = "judge", "calibration"
            if run.id in redacted and not self.scope.force:
                action, reason = "deferred", "the recording is redacted, so it needs --force"
            self._items[trial.key] = [
                WorkItem(
                    trial.eval.id, run.model, run.repetition, action, reason, trial.judge, run.id
                )
                for _ in range(done, trial.times)
            ]
            schedule.items += self._items[trial.key]
            schedule.current += done
        return schedule

    def outcomes(self, reader: Reader) -> Iterator[TrialResult]:
        """What each trial has come to, as the log has it now."""
        history = reader.judgments(self.schedule.eval_runs)
        serving = {trial.key: self._matching(trial, history) for trial in self._distinct()}
        judgments = read_judgments(reader, [run for runs in serving.values() for run in runs])
        for trial in self.trials:
            labels = trial.subject.labels
            for run in serving[trial.reference.key] if trial.reference else ():
                labels = resolved(judgments[run.id].scores)
            undone = (each for each in self._items.get(trial.key, ()) if each.action != "judge")
            own = [judgments[run.id] for run in serving.get(trial.key, ())]
            yield TrialResult(trial, labels, own, next((each.reason for each in undone), None))

    def _distinct(self) -> list[Trial]:
        """Trials share their judgments where they have one reference, or equal controls."""
        every = (each for trial in self.trials for each in (trial, trial.reference) if each)
        return list({each.key: each for each in every if each.subject.run.has_evidence}.values())

    def _matching(self, trial: Trial, history: dict[str, list[JudgeRun]]) -> list[JudgeRun]:
        runs = [run for run in history.get(trial.subject.run.id, ()) if run.id not in self._ignored]
        return trial.matching(runs, self._prints)

    def _subjects(self, reader: Reader) -> list[Subject]:
        against = self.question.against
        if against == CONTROLS:
            found = list(
                control_subjects(self.benchmark, self.catalog, self.question, self._buffer)
            )
        else:
            found = list(recorded_subjects(reader, self.run.id, self.catalog, against))
        if not found:
            raise InputError(_NOTHING.get(against, "This run has no recordings to judge."))
        self.scope.check([each.run.slot for each in found], (each.eval for each in found))
        return [s for s in found if not self.scope.excludes(s.run.slot, s.eval.judges.values())]

    def _trials(self) -> list[Trial]:
        question, against = self.question, self.question.against
        judges = {name for each in self.subjects for name in each.eval.judges}
        is_model = against not in (*LABELS, *judges) and "/" in against
        for name in [*question.judges, *([] if is_model or against in LABELS else [against])]:
            if name not in judges:
                known = [*judges, *(LABELS if name == against else ())]
                raise InputError(
                    f"No judge '{name}' grades these recordings. {suggestion(name, known)} "
                    + " ".join(self.benchmark.notices)
                )
        other = self._by_other_model if is_model else None
        trials = [trial for each in self.subjects for trial in trials_of(each, question, other)]
        if not trials:
            raise InputError(self._no_common_criterion(is_model))
        return trials

    def _by_other_model(self, of: Eval, judge: str) -> Eval:
        ref, model = of.judges[judge], self.model(self.question.against)
        if model.ref == ref.model:
            raise InputError(f"{model.ref} is the judge model. --repeats compares it with itself.")
        spec = JudgeSpec(**loads(self.blob(ref.spec)))
        spec = replace(spec, model=model.ref, model_settings=model.settings)
        ref = replace(ref, spec=self._buffer.put_json(compact(spec)), model=model.ref)
        variant = of._replace(id=f"{of.id} ({judge} by {model.ref})", judges={judge: ref})
        return self._variants.setdefault(variant.id, variant)

    def _no_common_criterion(self, is_model: bool) -> str:
        against, notices = self.question.against, " ".join(self.benchmark.notices)
        if is_model:
            return f"None of these judges uses a model, so {against} has nothing to do. {notices}"
        ours, theirs = set[str](), set[str]()
        for each in self.subjects:
            theirs.update(each.labels)
            for name, judge in each.eval.judges.items():
                (theirs if name == against else ours).update(declared(judge) or ())
        if against == CONTROLS and not theirs:
            return f"No control has a label. Give pass or fail under a criterion: {_listed(ours)}."
        return f"The judges score {_listed(ours)}, and {against} has {_listed(theirs)}. " + (
            notices or "Match two with --pair OURS=THEIRS."
        )


def _listed(criteria: set[str]) -> str:
    return ", ".join(sorted(criteria)[:12]) or "nothing"


_NOTHING = {
    CONTROLS: "No eval has a controls.jsonl or controls.csv. Write one, or compare with "
    "--against overrides, imported, a judge or a model.",
    OVERRIDES: "This run has no overrides. `openeval override` makes one.",
    "imported": "This run has no imported scores.",
}
