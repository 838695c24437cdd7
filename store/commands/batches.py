"""See, cancel or give up the batches that a benchmark run has sent to providers."""

from collections.abc import Sequence
from functools import partial

from openeval.core.errors import InputError, suggestion
from openeval.store.batching.manager import BatchManager
from openeval.store.projections.provider_batches import Batch, batches_of
from openeval.store.session import Session, as_list, lock_if_free
from openeval.store.work.batch_setup import for_each_batch, manager_for, tell_of_others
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
    with lock_if_free(session.ledger, run.id) as is_free:
        manager = manager_for(session, run.id, session.operation(), benchmark)
        if forget and not is_free:
            raise InputError("Another operation is at work on these batches. Stop it first.")
        names = dict.fromkeys(as_list(forget))
        for_each_batch(manager, manager.forget, [manager.batches[name] for name in names])
        if cancel:
            for_each_batch(manager, partial(_cancel, manager, is_free), manager.open)
        if is_free and (cancel or not forget):
            for_each_batch(manager, manager.look, manager.open)
    return list(manager.batches.values())


async def _cancel(manager: BatchManager, may_collect: bool, batch: Batch) -> None:
    """Cancel a batch, unless a look shows that it has ended. The look also finds one in doubt."""
    if may_collect:
        await manager.look(batch)
    if (batch := manager.batches[batch.id]).is_open:
        await manager.cancel(batch)
