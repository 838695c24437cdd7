"""Attempt an eval again. The scored attempt counts until the new one is recorded."""

from typing import Unpack

from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import SlotKey
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import own_record
from openeval.store.queries._views import ViewBuilder
from openeval.store.session import Session
from openeval.store.work.operation import PlanReport, RunReport, locked_run, look_ahead, perform
from openeval.store.work.options import Options, scope_of


def retry(
    session: Session, *eval_runs: str, force: bool = False, **options: Unpack[Options]
) -> RunReport:
    """Attempt eval runs again that did not complete or have a null score; with `force`, any."""
    with locked_run(session) as run:
        with session.ledger.read() as reader:
            slots = _slots(reader, run, eval_runs, force)
        return perform(session, run, "retry", scope_of(options, retry=slots), options)[0]


def plan_retry(
    session: Session, *eval_runs: str, force: bool = False, max_cost: float | None = None
) -> PlanReport:
    """Show what `retry` would do."""
    with session.ledger.read() as reader:
        slots = _slots(reader, session.require_run(reader), eval_runs, force)
    return look_ahead(session, scope_of({}, retry=slots), False, (), max_cost)


def _slots(reader: Reader, run: BenchmarkRun, names: tuple[str, ...], force: bool) -> set[SlotKey]:
    if not names:
        raise InputError("Name the eval runs to retry. `openeval list` shows them.")
    slots = set()
    for name in names:
        record, _ = own_record(reader, run, name)
        slot = reader.slots(run.id, [record.slot]).get(record.slot)
        (summary,) = ViewBuilder(reader, run, reader.head().position).summaries([record.id])
        if record.model not in reader.definition(run.id).models or not record.setup:
            raise InputError(
                f"{record.id} was not recorded by this benchmark, so it cannot be retried."
            )
        if slot is None or not slot.active or slot.eval_run not in (None, record.id):
            raise InputError(f"{record.id} is not the selected run of its slot.")
        has_answered = record.state in ("completed", "truncated")
        if has_answered and None not in summary.scores.values() and not force:
            ended = "completed" if record.state == "completed" else "was cut at its token limit"
            raise InputError(
                f"{record.id} {ended}, and has no null score. Retrying only the answers that one "
                "dislikes inflates a score. Add repetitions, or use --force."
            )
        slots.add(record.slot)
    return slots
