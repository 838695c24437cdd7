"""How far the newest `run` or `rejudge` has come."""

from dataclasses import dataclass
from time import time_ns

from openeval.core.errors import StoreError
from openeval.core.events.payloads import EvalRun, EvalRunStarted, JudgeRun
from openeval.core.events.slots import SlotKey
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.live.efforts import JUDGES, Effort
from openeval.store.live.operations import OperationLog, Work

_FAILURES_SHOWN = 50


@dataclass(frozen=True)
class Failure:
    slot: SlotKey
    eval_run: str
    judge: str | None
    state: str
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Queue:
    command: str
    actor: str
    state: str
    """`running`, `completed`, `stopped`, or `killed` when its process died."""
    started_at: int
    elapsed_ms: float
    estimate_usd: float | None
    planned: int
    efforts: dict[str, Effort]
    """Of what has finished, by model and under `JUDGES`."""
    in_progress: list[tuple[EvalRunStarted, float]]
    """Each candidate that has started and not ended, with its milliseconds so far."""
    failed: int
    failures: list[Failure]
    """The newest of them."""

    @property
    def total(self) -> Effort:
        return Effort.total(self.efforts.values())

    @property
    def queued(self) -> int:
        return max(0, self.planned - self.total.executions - len(self.in_progress))

    @property
    def remaining_ms(self) -> float | None:
        """At the pace so far."""
        done = self.total.executions
        if self.state != "running" or not done:
            return None
        return self.elapsed_ms / done * max(0, self.planned - done)

    def recorded(self, model: str) -> Effort:
        return self.efforts.get(model, Effort())

    @property
    def judged(self) -> Effort:
        return self.recorded(JUDGES)


def is_running(ledger: Ledger, journal: OperationLog, run: str) -> bool:
    entry = journal.newest_work(run, journal.head.position)
    return bool(entry and entry.work and not entry.work.outcome and _is_locked(ledger, run))


def queue(ledger: Ledger, reader: Reader, journal: OperationLog, run: str, at: int) -> Queue | None:
    entry = journal.newest_work(run, at)
    if entry is None or entry.work is None:
        return None
    work, newest = entry.work, entry is journal.newest_work(run, journal.head.position)
    alive = newest and is_running(ledger, journal, run)
    state = "running" if alive or at < entry.last else work.outcome or "killed"
    live = alive and at == journal.head.position
    now = time_ns() // 1000 if live else reader.head(min(at, entry.last)).time
    failures = [record for position, record in work.failures if position <= at]
    return Queue(
        command=work.plan.command,
        actor=entry.actor,
        state=state,
        started_at=entry.started_at,
        elapsed_ms=(now - entry.started_at) / 1000,
        estimate_usd=work.plan.estimate_usd,
        planned=work.plan.candidates + work.plan.judgments,
        efforts={name: series.at(at) for name, series in work.efforts.items()},
        in_progress=_in_progress(work, at, now) if state == "running" else [],
        failed=len(failures),
        failures=[_failure(reader, each) for each in reversed(failures[-_FAILURES_SHOWN:])],
    )


def _in_progress(work: Work, at: int, now: int) -> list[tuple[EvalRunStarted, float]]:
    return [
        (start, (now - time) / 1000)
        for position, time, start in work.starts
        if position <= at < work.ends.get(start.id, at + 1)
    ]


def _failure(reader: Reader, record: EvalRun | JudgeRun) -> Failure:
    if isinstance(record, EvalRun):
        return Failure(record.slot, record.id, None, record.state, reader.text(record.error))
    slot = reader.eval_runs([record.eval_run])[record.eval_run].slot
    error = reader.json(record.detail).get("error") if record.detail else None
    return Failure(slot, record.eval_run, record.judge, record.state, error)


class _Held(Exception):
    pass


def _is_locked(ledger: Ledger, run: str) -> bool:
    """A killed operation logs no end, but its lock dies with it."""

    def give_up() -> None:
        raise _Held

    try:
        with ledger.lock(run, give_up):
            return False
    except _Held:
        return True
    except StoreError:  # Where no lock can be taken, as on a read-only disk, nothing can run.
        return False
