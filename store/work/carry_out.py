"""Carries out a plan that has been agreed to."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from openeval.core.errors import InputError
from openeval.core.events.payloads import OperationState
from openeval.core.extensions.members import member
from openeval.core.models.cost import Cost
from openeval.core.models.wallet import Ceiling, Wallet
from openeval.core.planning.plan import Plan
from openeval.core.planning.steps import Action, WorkItem
from openeval.core.running.executor import Pool
from openeval.store.batching.balance import Balance
from openeval.store.batching.index import RequestIndex
from openeval.store.batching.manager import BatchManager
from openeval.store.ledger.writer import Operation
from openeval.store.session import Session, ensure_run
from openeval.store.work.batch_rounds import BatchRounds
from openeval.store.work.commits import Commits
from openeval.store.work.copies import append_copies
from openeval.store.work.dispatch import Dispatcher
from openeval.store.work.event_loop import run_to_end
from openeval.store.work.jobs import Jobs
from openeval.store.work.options import Options
from openeval.store.work.planning import adopt
from openeval.store.work.preview_sample import PreviewSample
from openeval.store.work.resuming import announcement
from openeval.store.work.tracker import Tracker


class WorkDone(NamedTuple):
    """A plan's items as they ended, their counts, and the cost."""

    work: Sequence[WorkItem]
    counts: Mapping[Action, int]
    spent: Cost
    stopped_at_usd: float | None
    """The ceiling, if it held work back and the user had not chosen it."""


def carry_out(
    session: Session,
    plan: Plan,
    operation: Operation,
    command: str,
    options: Options,
    ceiling: Ceiling,
    added_models: Collection[str] = (),
    batches: tuple[BatchManager, RequestIndex] | None = None,
    feed: PreviewSample | None = None,
) -> WorkDone:
    """Do a plan's steps and no others, up to the ceiling. The caller holds the run's lock.

    With a `feed`, only the steps that it releases are done, and Ctrl-C is noted there.
    """
    if options.get("batch") and not batches:
        raise InputError(f"`{command}` does not use batches.")
    run, schedule, jobs = plan.run, plan.schedule, Jobs(session, plan)
    tracker = Tracker(schedule, options.get("on_progress"), jobs.keys)
    concurrency = options.get("concurrency") or plan.benchmark.settings.concurrency
    executor = options.get("executor") or session.registry.default("executors")
    name, _, address = executor.partition("://")
    wallet = Wallet(ceiling, session.require_lock, session.notify)
    manager, reason = batches[0] if batches else None, options.get("reason")
    balance = manager.balance if manager else Balance()
    commits = Commits(session.ledger, operation, plan, wallet, jobs.keys, reason, balance)
    tracker.progress.spent, waits, rounds = commits.spending.beside, options.get("wait", True), None
    if batches:
        rounds = BatchRounds(session, plan, *batches, jobs, wallet, commits, tracker, waits)

    # One that resumes logs its end even if nothing is left, so that the next starts anew.
    is_logged = tracker.progress.total or plan.intent.since or (waits and manager and manager.open)

    def begin() -> None:
        with session.ledger.write(operation) as writer:
            append_copies(writer, plan)
            if plan.purpose == "score":
                adopt(session, writer, plan, reason, added_models, command)
            else:
                ensure_run(writer, run)
                writer.put_all(plan.benchmark.blobs)
            if is_logged:
                writer.append(run.id, announcement(command, plan, concurrency))
                commits.spending.write(writer)

    async def dispatch(pool: Pool) -> None:
        state: OperationState = "stopped"
        try:
            parts = schedule, jobs, pool, wallet, commits, tracker
            await Dispatcher(*parts, concurrency, rounds, feed).run()
            state = "completed"
        finally:
            if feed:
                feed.leave_rest(tracker)
            reached = ceiling.usd if wallet.was_reached else None
            with session.ledger.write(operation) as writer:
                writer.append(run.id, tracker.finish(state, reached))

    async def work() -> None:
        executor = plan.benchmark.registry.get("executors", name)
        pool = await executor.open(address, jobs.host, concurrency)
        try:
            await member(pool, Pool, "check")(jobs.requirements(), jobs.host)
            begin()
            if is_logged:
                await dispatch(pool)
        finally:
            await pool.close()
            await jobs.host.close()
            if manager:
                await manager.access.close()

    if is_logged or plan.purpose == "score":
        try:
            run_to_end(work())
        except KeyboardInterrupt:
            if feed is None:
                raise
            feed.was_interrupted = True
            feed.leave_rest(tracker)
    stopped_at = ceiling.usd if wallet.was_reached and not ceiling.is_chosen else None
    listed = schedule.listed(tracker.amended, tracker.added.done())
    return WorkDone(*listed, tracker.progress.spent, stopped_at)
