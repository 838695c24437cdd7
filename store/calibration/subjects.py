"""The recordings that a calibration judges, each with its labels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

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
from openeval.core.codec import decode_text, loads, restore
from openeval.core.errors import InputError, suggestion
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.packed import Mapped, packed
from openeval.core.planning.scope import Scope
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import by_slot
from openeval.store.queries.scores import override_at

_Labelled: TypeAlias = tuple[EvalRun, Mapping[str, CriterionScore], Collection[str]]
"""An eval run, its labels, and its selected judge runs."""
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
) -> Sequence[Subject]:
    """List the recordings that a question is about. Those of controls go into `buffer`."""
    found: Sequence[Subject]
    if question.against == CONTROLS:
        found = list(control_subjects(benchmark, catalog, question, buffer))
    else:
        found = recorded_subjects(reader, run, catalog, question.against)
    if not found:
        raise InputError(_NOTHING.get(question.against, "This run has no recordings to judge."))
    scope.check(lambda: ((each.run.slot, each.eval) for each in found))
    scope = scope.draw((each.run.slot, each.eval) for each in found)
    judged = ((each.run.slot, each.eval.judges.values()) for each in found)
    return Mapped(found.__getitem__, [at for at, e in enumerate(judged) if not scope.excludes(*e)])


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
    """Refuse a label of no criterion, which would pass as one with nothing to check."""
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
) -> Sequence[Subject]:
    """List the overridden eval runs, or else the selected ones, by slot."""

    def subject(stored: _Labelled) -> Subject:
        each, labels, selected = stored
        own = resolved(labels)
        return Subject(each.id, str(each.slot), catalog.eval(each.eval), each, own, selected)

    found = _overridden(reader, run) if against == OVERRIDES else _selected(reader, run, against)
    return Mapped(subject, packed(each for each in found if each[0].has_evidence))


def _overridden(reader: Reader, run: str) -> Iterator[_Labelled]:
    labels = _overrides(reader, run)
    runs = sorted(reader.eval_runs(labels).values(), key=lambda each: each.slot)
    slots = {s.eval_run: s for s in reader.slots(run, {each.slot for each in runs}).values()}
    for each in runs:
        yield each, labels[each.id], list(slots.get(each.id, Slot()).judgments.values())


def _selected(reader: Reader, run: str, against: str) -> Iterator[_Labelled]:
    stored = (restore(Slot, loads(s)) for _, s in by_slot(reader.timeline(run, "slot").items()))
    for some in chunked(stored, 500):
        slots = {slot.eval_run: slot for slot in some if slot.eval_run and slot.active}
        labels: dict[str, Mapping[str, CriterionScore]] = {name: {} for name in slots}
        if against == IMPORTED:
            named = (slot.judgments.get(IMPORTED) for slot in slots.values())
            imported = reader.judge_runs(filter(None, named))
            judgments = read_judgments(reader, imported.values())
            labels = {each.eval_run: judgments[name].scores for name, each in imported.items()}
        for each in sorted(reader.eval_runs(labels).values(), key=lambda each: each.slot):
            yield each, labels[each.id], list(slots.get(each.id, Slot()).judgments.values())


def _overrides(reader: Reader, run: str) -> dict[str, dict[str, CriterionScore]]:
    def reason(position: int) -> str:
        return reader.text(override_at(reader, position).reason) or ""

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
