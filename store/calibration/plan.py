"""A calibration as a plan, so that it is priced, agreed to and carried out like any other."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark
from openeval.core.benchmark.settings_secrets import folder_secrets
from openeval.core.calibration.agreement import TrialResult
from openeval.core.calibration.trials import CONTROLS, Question, Subject, Trial
from openeval.core.chunking import chunked
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.payloads import JudgeRun
from openeval.core.packed import Packer
from openeval.core.planning.judgments import REDACTED, scoring_id
from openeval.core.planning.matching import Matcher
from openeval.core.planning.plan import Plan, schedule_of
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import Part, Step, WorkItem
from openeval.store.calibration.subjects import read_judgments, resolved, subjects_for
from openeval.store.calibration.trials import trials_for
from openeval.store.db.schema import judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session
from openeval.store.work.batch_setup import BatchUse
from openeval.store.work.jobs import files_first
from openeval.store.work.pricing import estimator_for
from openeval.store.work.resuming import (
    Unfinished,
    find_unfinished,
    intent_of,
    is_done_by_others,
)

_SUBJECTS_AT_ONCE = 500


@dataclass(frozen=True)
class Experiment:
    """The trials of a calibration, and the plan for the judgments that they lack."""

    subjects: Sequence[Subject]
    batches: Callable[[], Iterator[list[Trial]]]
    """Streams the trials. Those that can share a judgment are in one batch."""
    plan: Plan
    step_trials: Sequence[tuple[str, str, str]]
    """The key of the trial of each step of the plan."""
    forced_after: int | None
    """The position up to which `force` sets judge runs aside."""


def plan_calibration(
    session: Session,
    reader: Reader,
    run: BenchmarkRun,
    benchmark: Benchmark,
    scope: Scope,
    question: Question,
) -> Experiment:
    """Plan trials of the judges as they are on disk. Nothing of it is adopted or selected."""
    catalog = Catalog(benchmark.definition, benchmark.blobs.__getitem__)
    buffer = BlobBuffer(folder_secrets(session.root, session.registry))
    subjects = subjects_for(reader, run.id, benchmark, catalog, scope, question, buffer)
    trials_of, has_controls = (
        trials_for(subjects, benchmark, question),
        question.against == CONTROLS,
    )
    benchmark = replace(benchmark, blobs=benchmark.blobs | buffer.blobs)
    read = files_first(benchmark, reader.blob)
    matcher = Matcher(catalog, read, session.registry, session.root, reader.adopted(run))
    redacted, position = reader.redacted_runs(), reader.head().position
    estimator = estimator_for(session, reader, benchmark, catalog)
    use = BatchUse.read(session, reader, run.id, is_on=False)
    sent = use.sent_work(matcher, reader, run)

    def refuse_batched(trials: Iterable[Trial]) -> None:
        """A calibration reads no batch, so it would buy these judgments a second time."""
        for step in next(sent.matched([Part([_step(each, False) for each in trials])])).steps:
            if sent.of(step).version in use.index.standings:
                raise InputError(
                    f"A batch has judgments that this needs, such as that of {step.item.eval_run}. "
                    "`openeval rejudge` collects them, and then they cost nothing here."
                )

    def batches() -> Iterator[list[Trial]]:
        for some in [subjects] if has_controls else chunked(subjects, _SUBJECTS_AT_ONCE):
            yield [trial for each in some for trial in trials_of(each)]

    def resuming(unfinished: Unfinished | None) -> Experiment:
        began = unfinished.since if unfinished else position
        forced_after, keys = began if scope.force else None, Packer[tuple[str, str, str]]()

        def part(trials: Sequence[Trial]) -> Part:
            serving = _serving(reader, trials, matcher, forced_after)
            if use.index.standings:
                unjudged = (
                    serving if forced_after is None else _serving(reader, trials, matcher, None)
                )
                refuse_batched(trial for trial, done in unjudged if not done)
            lacking = [trial for trial, done in serving for _ in range(len(done), trial.times)]
            keys.extend(trial.key for trial in lacking)
            steps = [_step(t, t.subject.run.id in redacted and not scope.force) for t in lacking]
            return Part(steps, current=sum(len(done) for _, done in serving))

        schedule = schedule_of(map(part, batches()), catalog, estimator)
        plan = Plan(
            run=reader.run(run.id) or run,
            position=position,
            benchmark=benchmark,
            catalog=catalog,
            schedule=schedule,
            purpose="calibration",
            controls={each.run.id: each.run for each in subjects} if has_controls else {},
            intent=intent_of(scope, schedule, unfinished),
        )
        return Experiment(subjects, batches, plan, keys.done(), forced_after)

    experiment = resuming(unfinished := find_unfinished(reader, run.id, scope))
    return resuming(None) if is_done_by_others(unfinished, experiment.plan.schedule) else experiment


def trial_results(
    session: Session, reader: Reader, experiment: Experiment, work: Sequence[WorkItem]
) -> Iterator[TrialResult]:
    """Yield what each trial has come to, given the plan's items as they ended."""
    plan = experiment.plan
    read = files_first(plan.benchmark, reader.blob)
    matcher = Matcher(plan.catalog, read, session.registry, session.root, reader.adopted(plan.run))
    ended = zip(experiment.step_trials, work, strict=True)
    problems = {key: item.reason for key, item in ended if not item.is_due}
    for trials in experiment.batches():
        serving = {
            t.key: done for t, done in _serving(reader, trials, matcher, experiment.forced_after)
        }
        judgments = read_judgments(reader, [run for runs in serving.values() for run in runs])
        for trial in trials:
            labels = trial.subject.labels
            if trial.reference and (reference := serving[trial.reference.key]):
                labels = resolved(judgments[reference[-1].id].scores)
            own = [judgments[run.id] for run in serving.get(trial.key, ())]
            yield TrialResult(trial, labels, own, problems.get(trial.key))


def _set_aside(reader: Reader, eval_runs: Collection[str], last: int) -> set[str]:
    """List the judge runs up to a position, with the copies that they may get."""
    old = reader.records(judge_runs.c.eval_run, eval_runs, judge_runs.c.position <= last)
    return {each for run in old for each in (run.id, scoring_id(run, run.judge))}


def _once_each(runs: Sequence[JudgeRun]) -> list[JudgeRun]:
    """Drop a judgment that a score has a copy of, since the two are no repeats of each other."""
    ids = {run.id for run in runs}
    judges = {run.judge for run in runs if run.purpose == "score"}
    return [run for run in runs if ids.isdisjoint(scoring_id(run, judge) for judge in judges)]


def _serving(
    reader: Reader, trials: Sequence[Trial], matcher: Matcher, forced_after: int | None
) -> list[tuple[Trial, list[JudgeRun]]]:
    """Pair each distinct trial with the judge runs that serve it.

    Trials share their judgments where they have one reference, or equal controls.
    """
    every = (each for trial in trials for each in (trial, trial.reference) if each)
    distinct = {each.key: each for each in every if each.subject.run.has_evidence}.values()
    judged = reader.judgments({each.subject.run.id for each in distinct})
    ignored = () if forced_after is None else _set_aside(reader, judged, forced_after)
    kept = {
        name: [run for run in _once_each(runs) if run.id not in ignored]
        for name, runs in judged.items()
    }
    return [(t, t.matching(kept.get(t.subject.run.id, ()), matcher)) for t in distinct]


def _step(trial: Trial, is_redacted: bool) -> Step:
    run = trial.subject.run
    item = WorkItem(*run.slot, "judge", "calibration", trial.judge, run.id)
    if is_redacted:
        item = replace(item, action="deferred", reason=REDACTED)
    return Step(item, {trial.judge: trial.ref}, run.size)
