"""Finds the unfinished operation that a repeated command takes up.

Missing work resumes by itself. Work that is asked for anew looks done both before and after, so
only the log can tell which of it is left.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

from sqlalchemy import func, select

from openeval.core.codec import loads
from openeval.core.events.payloads import JudgeRun, OperationFinished, OperationStarted, Payload
from openeval.core.events.slots import Slot
from openeval.core.planning.history import Rejudged
from openeval.core.planning.intent import Intent
from openeval.core.planning.plan import Plan, Schedule
from openeval.core.planning.scope import Scope
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader


@dataclass(frozen=True)
class Unfinished:
    """Work that was asked for, and each time was interrupted or stopped at a ceiling."""

    command: str
    since: int
    """The position at which it first began."""
    began_at: int
    is_overtaken: bool = False
    """Another command has since worked on the run, and may have done the rest."""

    @property
    def notice(self) -> str:
        """What to tell the user who resumes it."""
        began = datetime.fromtimestamp(self.began_at / 1e6)
        return (
            f"Resuming the unfinished `{self.command}` of {began:%Y-%m-%d %H:%M}. "
            "What it has done is kept."
        )


def find_unfinished(reader: Reader, run: str, scope: Scope) -> Unfinished | None:
    """Return what an earlier command with this scope's request left unfinished in a run.

    An operation is finished once it has tried all its work, even if some of that failed.
    """
    if scope.request is None:
        return None
    kinds = events.c.type.in_([OperationStarted.TYPE, OperationFinished.TYPE])
    history = list(reader.events(events.c.run == run, kinds))
    finished = {each.operation for each in history if _is_finish(each.payload)}
    found: Unfinished | None = None
    for event in history:
        if not isinstance(started := event.payload, OperationStarted):
            continue
        is_same = started.request == scope.request
        # All that a new run lacks is simply missing, so a plain `run` finishes it too.
        does_the_rest = is_same or (scope.new and started.limited_to in (None, scope.limits))
        if does_the_rest and event.operation in finished:
            found = None
        elif not is_same:
            found = found and replace(found, is_overtaken=True)
        elif not (found and started.resumes):
            found = Unfinished(started.command, event.position, event.time)
    return found


def _is_finish(payload: Payload) -> bool:
    if not isinstance(payload, OperationFinished):
        return False
    return payload.state == "completed" and not payload.deferred


def is_done_by_others(unfinished: Unfinished | None, rest: Schedule) -> bool:
    """Tell whether other commands have left nothing to resume, so that a repeat starts anew."""
    return bool(
        unfinished and unfinished.is_overtaken and not (rest.counts["candidate"] or rest.judgments)
    )


def intent_of(scope: Scope, schedule: Schedule, unfinished: Unfinished | None) -> Intent:
    """Say what a plan logs about its command, and what it resumes."""
    leaves_work = scope.purpose != "score" or (scope.is_limited and schedule.counts["deferred"])
    intent = Intent(scope.request, scope.limits if leaves_work else None)
    if unfinished:
        return replace(intent, since=unfinished.since, notice=unfinished.notice)
    return intent


def announcement(command: str, plan: Plan, concurrency: int) -> OperationStarted:
    """Build the event that starts a plan's work, by which a repeat finds it."""
    schedule, intent = plan.schedule, plan.intent
    return OperationStarted(
        command,
        schedule.counts["candidate"],
        schedule.judgments,
        schedule.estimate.usd,
        request=intent.request,
        resumes=intent.since is not None,
        limited_to=intent.limited_to,
        purpose=plan.purpose,
        concurrency=concurrency,
    )


def already_judged(
    reader: Reader, run: str, scope: Scope, unfinished: Unfinished | None
) -> Rejudged:
    """Return what lists the judge runs that forced work need not make again, oldest first.

    They are those since it began, if it resumes. Work that scores also takes a preview's.
    """
    began = reader.head().position
    if unfinished:
        is_its_own = events.c.operation == reader.event(unfinished.since).operation
        began = reader.db.scalars(select(func.min(events.c.position)).where(is_its_own)).one() - 1

    def listed(eval_runs: Iterable[str]) -> Iterator[JudgeRun]:
        ids = list(eval_runs)
        if unfinished:
            is_later = judge_runs.c.position > unfinished.since
            made = reader.records(judge_runs.c.eval_run, ids, is_later)
            yield from (each for each in made if each.purpose == scope.purpose)
        if scope.purpose == "score" and (scope.force or scope.eval_runs):
            yield from _unapplied(reader, run, ids, began)

    return listed


def _unapplied(reader: Reader, run: str, eval_runs: list[str], at: int) -> Iterator[JudgeRun]:
    """Yield each judge's last judgment, if it is a preview's and was not selected by a position."""
    made = chain.from_iterable(reader.judgments(eval_runs).values())
    last = {(each.eval_run, each.judge): each for each in made if each.selectable}
    if not (previews := [each for each in last.values() if each.purpose == "preview"]):
        return
    keys = {each.slot for each in reader.eval_runs({p.eval_run for p in previews}).values()}
    states = reader.timeline(run, "slot").changes([key.text for key in keys], 0, at).values()
    slots = (Slot(**loads(each.value)) for each in chain.from_iterable(states))
    applied = {name for slot in slots for name in slot.judgments.values()}
    selected = {slot.eval_run for slot in reader.slots(run, keys).values()}
    yield from (each for each in previews if each.eval_run in selected and each.id not in applied)


def recorded_since(reader: Reader, unfinished: Unfinished | None, ids: Iterable[str]) -> set[str]:
    """Keep the eval runs that were recorded since unfinished work began."""
    if unfinished is None:
        return set()
    is_later = eval_runs.c.position > unfinished.since
    return {run.id for run in reader.records(eval_runs.c.id, ids, is_later)}
