"""Carries out a prepared plan, once it is safe and agreed to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from openeval.core.errors import ConfirmationNeeded, InputError
from openeval.core.events.payloads import (
    OperationFinished,
    OperationStarted,
    OperationState,
    Purpose,
)
from openeval.core.models.types import ModelRef
from openeval.core.planning.estimates import Estimate
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.session import ensure_run
from openeval.store.work.commits import Commits
from openeval.store.work.dispatch import Dispatcher, Progress
from openeval.store.work.jobs import Jobs
from openeval.store.work.preparation import Preparation


@dataclass(frozen=True)
class Terms:
    command: str
    max_cost: float | None = None
    yes: bool = False
    confirm: Callable[[Estimate], bool] | None = None
    always_ask: bool = False
    on_progress: Callable[[Progress], None] | None = None
    executor: str = "local"
    concurrency: int | None = None
    purpose: Purpose = "score"
    """Or `preview` or `calibration`, which adopt and select nothing."""
    added_models: Collection[str] = ()
    reason: str | None = None


def agree(estimate: Estimate, terms: Terms) -> None:
    if terms.max_cost is not None:
        if not terms.max_cost >= 0:
            raise InputError("--max-cost is an amount in USD, from 0.")
        for ref in estimate.unpriced:
            if not ref.startswith("command/"):
                provider, name, _ = ModelRef.parse(ref)
                raise InputError(
                    f"--max-cost needs the price of {ref}, which is unknown. Add it to "
                    f'benchmark.toml under [providers.{provider}.models."{name}"], in USD for a '
                    "million tokens: price = { input = 1.0, output = 4.0 }. Write 0 if it is free."
                )
        return
    asks = estimate.needs_consent or (terms.always_ask and estimate.calls and estimate.usd != 0)
    if asks and not terms.yes and not (terms.confirm and terms.confirm(estimate)):
        raise ConfirmationNeeded(
            f"This would make {estimate}. Agree with --yes, or set --max-cost."
        )


async def execute(prepared: Preparation, operation: Operation, terms: Terms) -> Progress:
    """Adopt the definition and do the pending work. The caller holds the run's lock."""
    ledger, host, run = prepared.session.ledger, prepared.host, prepared.run
    jobs, progress = Jobs(prepared), Progress()
    name, _, address = terms.executor.partition("://")
    executor = host.registry.get("executors", name)
    concurrency = terms.concurrency or prepared.benchmark.settings.concurrency
    host.wallet.limit = terms.max_cost
    pool = await executor.open(address, host, concurrency)
    try:
        # A remote pool has the keys and sandboxes, so only it can tell what is missing.
        if hasattr(pool, "check"):
            await pool.check(jobs.needs())
        else:
            jobs.preflight()
        with ledger.write(operation) as writer:
            if terms.purpose == "score":
                prepared.adopt(writer, terms.reason, terms.added_models)
            elif prepared.pending:
                ensure_run(writer, run)
                writer.put_all(prepared.benchmark.blobs)
            progress.total = _announce(writer, prepared, terms.command)
        if progress.total:
            commits = Commits(
                prepared, operation, host.keys(jobs.key_variables), terms.purpose, terms.reason
            )
            report = terms.on_progress or (lambda progress: None)
            report(progress)
            state: OperationState = "stopped"
            try:
                await Dispatcher(prepared, jobs, commits, progress, report, concurrency).run(pool)
                state = "completed"
            finally:
                with ledger.write(operation) as writer:
                    writer.append(run.id, OperationFinished(state))
    finally:
        await pool.close()
        await host.close()
    return progress


def _announce(writer: Writer, prepared: Preparation, command: str) -> int:
    """Log the work to come, if there is any, and return how many results it will give."""
    pending = prepared.pending
    candidates = [item for item in pending if item.judge is None]
    judgments = len(pending) - len(candidates)
    judgments += sum(
        len(prepared.followers(prepared.catalog.eval(item.eval))) for item in candidates
    )
    if pending:
        started = OperationStarted(command, len(candidates), judgments, prepared.estimate.usd)
        writer.append(prepared.run.id, started)
    return len(candidates) + judgments
