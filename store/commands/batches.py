"""See, cancel or give up the batches that a benchmark run has sent to providers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from openeval.core.errors import InputError, suggestion
from openeval.store.batching.manager import BatchManager
from openeval.store.projections.provider_batches import Batch, batches_of
from openeval.store.session import Session, as_list
from openeval.store.work.batch_setup import collect_ended, manager_for, tell_of_others
from openeval.store.work.event_loop import run_to_end
from openeval.store.work.planning import load_for


def batches(
    session: Session, *, cancel: bool = False, forget: str | Sequence[str] = ()
) -> list[Batch]:
    """List the batches, oldest first, after collecting those that have ended. It sends no request.

    `cancel` ends the open ones early; what they have answered is billed and kept. `forget` gives
    some up, with what replies can still be read, so that the rest may be sent and billed again.
    """
    with session.ledger.read() as reader:
        run = session.find_run(reader)
        found = batches_of(reader, run.id) if run else []
        if run:
            tell_of_others(session, reader, run)
        still_open = [each.id for each in found if each.is_open]
        if unknown := min(set(as_list(forget)).difference(still_open), default=None):
            raise InputError(f"No open batch is '{unknown}'. {suggestion(unknown, still_open)}")
        if not (run and still_open):
            return found
        benchmark = load_for(session, reader, run)
    # A `run` that waits for them holds the lock, and collects them itself.
    with _lock_if_free(session, run.id) as is_free:
        manager = manager_for(session, run.id, session.operation(), benchmark)
        if forget and not is_free:
            raise InputError("Another operation is at work on these batches. Stop it first.")
        if forget:
            run_to_end(_forget(manager, as_list(forget)))
        if is_free and not forget:
            collect_ended(manager)
        if cancel:
            run_to_end(_cancel(manager))
        if cancel and is_free:
            collect_ended(manager)
    return list(manager.batches.values())


async def _forget(manager: BatchManager, names: Sequence[str]) -> None:
    try:
        for name in dict.fromkeys(names):
            await manager.forget(manager.batches[name])
    finally:
        await manager.access.close()


async def _cancel(manager: BatchManager) -> None:
    try:
        for batch in manager.open:
            await manager.cancel(batch)
    finally:
        await manager.access.close()


@contextmanager
def _lock_if_free(session: Session, run: str) -> Iterator[bool]:
    def give_up() -> None:
        raise BlockingIOError

    with ExitStack() as locks:
        is_free = False
        with suppress(BlockingIOError):
            is_free = bool(locks.enter_context(session.ledger.lock(run, give_up)))
        yield is_free
