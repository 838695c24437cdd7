"""Calls the function on each case, and stores what it did."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from time import monotonic, perf_counter, time_ns
from typing import Any, NamedTuple, TypeVar

from openeval.core.benchmark.templates import CaseData
from openeval.core.chunking import chunked
from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import derived_id, rising_id
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import EVALUATED, SlotKey
from openeval.core.importing.records import ImportedRun
from openeval.core.packed import packed
from openeval.core.recording.recorder import Recorder
from openeval.core.running.conversations import last_answer, open_conversation
from openeval.core.running.functions import (
    Failure,
    as_prompt,
    failure_of,
    plain_answer,
    record_answer,
)
from openeval.store.evaluating.calls import awaited, each_result
from openeval.store.evaluating.cases import Case
from openeval.store.importing.drafts import Drafter
from openeval.store.importing.secrets import Secrets
from openeval.store.ledger.extracts import with_extracts
from openeval.store.ledger.writer import Operation
from openeval.store.session import Session, ensure_run

Item = TypeVar("Item")

_COMMIT_EVERY_S = 0.25
_LOOKED_UP_AT_ONCE = 500


@dataclass(frozen=True)
class Subject:
    """The function under test, and where its results go."""

    call: Callable[[Json, Json], Any]
    takes_data: bool
    model: str
    group: str
    version: str | None
    repetitions: int


class Recorded(NamedTuple):
    """An eval run of an `evaluate`."""

    id: str
    slot: SlotKey
    has_crashed: bool


def commit_in_groups(results: Iterable[Item], commit: Callable[[list[Item]], None]) -> None:
    """Commit results a few at a time, and those that are left even after Ctrl-C."""
    waiting, last = list[Item](), monotonic()
    try:
        for each in results:
            waiting.append(each)
            if monotonic() - last >= _COMMIT_EVERY_S:
                done, waiting = waiting, []
                commit(done)
                last = monotonic()
    finally:
        commit(waiting)


def record_cases(
    session: Session,
    run: BenchmarkRun,
    operation: Operation,
    subject: Subject,
    cases: Sequence[Case],
    at_once: int,
) -> Sequence[Recorded]:
    """Return an eval run for each case and repetition. Those of the same `version` are reused."""
    ids, crashed = list[str](), set[str]()

    def attempts() -> Iterator[tuple[Case, int]]:
        return ((case, n) for n in range(1, subject.repetitions + 1) for case in cases)

    def due() -> Iterator[tuple[int, Case, int]]:
        """Give each attempt its id, and yield those that are not stored, with their places."""
        for some in chunked(attempts(), _LOOKED_UP_AT_ONCE):
            start = len(ids)
            ids.extend(_id(run, subject, *each) for each in some)
            with session.ledger.read() as reader:
                known = set(reader.eval_runs(ids[start:] if subject.version else ()))
            yield from ((at, *each) for at, each in enumerate(some, start) if ids[at] not in known)

    def attempt(work: tuple[int, Case, int]) -> tuple[int, ImportedRun]:
        return work[0], _attempt(subject, *work[1:])

    def commit(made: list[tuple[int, ImportedRun]]) -> None:
        if not made:
            return
        with session.ledger.write(operation) as writer:
            ensure_run(writer, run)
            drafter = Drafter(run.id, EVALUATED, Secrets(writer, operation.secrets()))
            stored = {at: _stored(drafter, each, ids[at]) for at, each in made}
            writer.append(run.id, *with_extracts(writer, list(stored.values())))
        for at, each in stored.items():
            ids[at] = each.id
        crashed.update(each.id for each in stored.values() if each.state == "crashed")

    with closing(each_result(attempt, due(), at_once)) as results:
        commit_in_groups(results, commit)
    return packed(
        Recorded(id, SlotKey(case.eval, subject.model, n), id in crashed)
        for id, (case, n) in zip(ids, attempts(), strict=True)
    )


def _id(run: BenchmarkRun, subject: Subject, case: Case, repetition: int) -> str:
    if subject.version is None:
        return rising_id("eval")
    names = [run.id, subject.model, subject.version, case.eval, repetition]
    return derived_id("eval", *names, case.told.text, case.row)


def _attempt(subject: Subject, case: Case, repetition: int) -> ImportedRun:
    # The function gets copies, so that it cannot change what is recorded and judged.
    told, row = case.told, case.row if subject.takes_data else {}
    prompt, data = json.loads(json.dumps([as_prompt(told.messages), row]))
    recorder, started_at, start = Recorder(), time_ns() // 1000, perf_counter()
    open_conversation(recorder, told)
    failure = None
    try:
        answer = awaited(subject.call(prompt, CaseData(data)))
    except (Exception, SystemExit) as error:
        failure = failure_of(error)
    else:
        try:
            record_answer(recorder, told.messages, plain_answer(answer))
        except InputError as error:
            failure = Failure(str(error), is_own=False)
    recorder.activity.elapsed.append((0, round(1000 * (perf_counter() - start), 1)))
    return ImportedRun(
        case.eval,
        subject.model,
        recorder.finish(prompt=told.prompt, response=last_answer(recorder, told), data=case.row),
        repetition,
        subject.group,
        "completed" if failure is None else "crashed" if failure.is_own else "failed",
        failure.message if failure else None,
        started_at=started_at,
    )


def _stored(drafter: Drafter, made: ImportedRun, id: str) -> EvalRun:
    draft = drafter.draft(made)
    if (run := draft.run) is None:
        raise InputError(draft.why_withheld)
    # Only an answer is reused. After an exception, the function is called again.
    return replace(run, id=id if run.state == "completed" else rising_id("eval"))
