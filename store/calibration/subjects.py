"""The recordings that a calibration judges, each with its labels."""

from collections.abc import Collection, Iterator, Mapping

from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark
from openeval.core.calibration.controls import Control, read_controls
from openeval.core.calibration.trials import (
    CONTROLS,
    OVERRIDES,
    Question,
    Subject,
    declared,
)
from openeval.core.chunking import chunked
from openeval.core.codec import decode_text
from openeval.core.errors import InputError, suggestion
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun, ScoreOverridden
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.planning.scope import Scope
from openeval.store.ledger.reader import Reader

_NOTHING = {
    CONTROLS: "No eval has a controls.jsonl or controls.csv. Write one, or compare with "
    "--against overrides, imported, a judge or a model.",
    OVERRIDES: "This run has no overrides. `openeval override` makes one.",
    IMPORTED: "This run has no imported scores.",
}


def subjects_for(
    reader: Reader,
    run: str,
    benchmark: Benchmark,
    catalog: Catalog,
    scope: Scope,
    question: Question,
    buffer: BlobBuffer,
) -> list[Subject]:
    """List the recordings that a question is about. Those of controls go into `buffer`."""
    if question.against == CONTROLS:
        found = list(control_subjects(benchmark, catalog, question, buffer))
    else:
        found = list(recorded_subjects(reader, run, catalog, question.against))
    if not found:
        raise InputError(_NOTHING.get(question.against, "This run has no recordings to judge."))
    scope.check(lambda: ((each.run.slot, each.eval) for each in found))
    scope = scope.draw((each.run.slot, each.eval) for each in found)
    return [each for each in found if not scope.excludes(each.run.slot, each.eval.judges.values())]


def control_subjects(
    benchmark: Benchmark, catalog: Catalog, question: Question, buffer: BlobBuffer
) -> Iterator[Subject]:
    """Yield each control. It is no eval run of the store: its id follows from its recording."""
    for folder, paths in benchmark.controls.items():
        template = benchmark.definition.folders[folder].prompt
        prompt = decode_text(benchmark.blobs[template]) if template else ""
        for control in (each for p in paths for each in read_controls(p, folder, prompt, catalog)):
            _check_labels(control, benchmark, question)
            encoded = control.recording.encode() if control.recording else b""
            address = buffer.put(encoded) if encoded else None
            run = EvalRun(
                derived_id("control", control.eval.id, address),
                control.eval.id,
                "control",
                1,
                recording=address,
                size=len(encoded),
                has_evidence=bool(encoded),
            )
            labels = {c: CriterionScore(value, control.note) for c, value in control.labels.items()}
            place = f"{control.path.relative_to(benchmark.root).as_posix()}:{control.line}"
            yield Subject(control.id, place, control.eval, run, labels)


def check_controls(benchmark: Benchmark) -> int:
    """Count the controls. Raise `InputError` at the first fault."""
    catalog = Catalog(benchmark.definition, benchmark.blobs.__getitem__)
    return sum(1 for _ in control_subjects(benchmark, catalog, Question(), BlobBuffer()))


def _check_labels(control: Control, benchmark: Benchmark, question: Question) -> None:
    """A misspelt criterion must not pass as a criterion with nothing to check."""
    lists = [declared(each) for each in (*control.eval.judges.values(), *benchmark.switched_off)]
    known = [question.counterpart(criterion) for each in lists for criterion in each or ()]
    for criterion in control.labels if None not in lists else ():
        if criterion not in known:
            message = (
                f"'{criterion}' is no criterion of this eval. {suggestion(criterion, known)} A "
                f"case's value goes under 'data.{criterion}'."
            )
            raise InputError(message, control.path, control.line)


def recorded_subjects(
    reader: Reader, run: str, catalog: Catalog, against: str
) -> Iterator[Subject]:
    """Yield the overridden eval runs, or else the selected ones."""
    slots = {slot.eval_run: slot for slot in reader.slots(run).values() if slot.eval_run}
    wanted: Collection[str] = [name for name, slot in slots.items() if slot.active]
    labels: Mapping[str, Mapping[str, CriterionScore]] = {}
    if against == OVERRIDES:
        wanted = labels = _overrides(reader, run)
    elif against == IMPORTED:
        imported = reader.judge_runs(
            filter(None, (slots[n].judgments.get(IMPORTED) for n in wanted))
        )
        judgments = read_judgments(reader, imported.values())
        wanted = labels = {each.eval_run: judgments[name].scores for name, each in imported.items()}
    for each in sorted(reader.eval_runs(wanted).values(), key=lambda each: each.slot):
        if each.has_evidence:
            selected = slots.get(each.id, Slot()).judgments.values()
            own = resolved(labels.get(each.id, {}))
            yield Subject(each.id, str(each.slot), catalog.eval(each.eval), each, own, selected)


def _overrides(reader: Reader, run: str) -> dict[str, dict[str, CriterionScore]]:
    def reason(position: int) -> str:
        change = reader.event(position).payload
        return reader.text(change.reason if isinstance(change, ScoreOverridden) else None) or ""

    return {
        eval_run: {name: CriterionScore(value, reason(at)) for name, (value, at) in scores.items()}
        for eval_run, scores in reader.overrides(run).items()
    }


def resolved(scores: Mapping[str, CriterionScore]) -> dict[str, CriterionScore]:
    """Keep the scores that can be labels. Outside a controls file, an unresolved one cannot."""
    return {criterion: score for criterion, score in scores.items() if score.value is not None}


def read_judgments(reader: Reader, runs: Collection[JudgeRun]) -> dict[str, Judgment]:
    """Read judgments with their reasons, by judge run."""
    judgments = {}
    for batch in chunked(runs):
        blobs = reader.blobs.many({run.detail for run in batch if run.detail})
        for run in batch:
            detail = JudgeDetail.decode(blobs[run.detail]) if run.detail else JudgeDetail()
            judgments[run.id] = detail.judgment
    return judgments
