"""The keywords of the commands that do work, and a person's consent to its cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from openeval.core.errors import ConfirmationNeeded, InputError
from openeval.core.models.cost import Cost, dollars, needs_price
from openeval.core.models.wallet import Ceiling
from openeval.core.planning.estimates import ASK_ABOVE_USD, Estimate
from openeval.core.planning.plan import Schedule
from openeval.core.planning.scope import Scope
from openeval.store.session import as_list


@dataclass
class Progress:
    """How far an operation has come. It counts only results that are on disk."""

    total: int = 0
    done: int = 0
    failed: int = 0
    spent: Cost = field(default_factory=Cost)


class Filters(TypedDict, total=False):
    """The keywords that limit the work."""

    only_eval: str | Sequence[str]
    """An id, a group or folder above it, or a glob."""
    only_model: str | Sequence[str]
    only_category: str | Sequence[str]
    only_repetition: int | Sequence[int]
    sample: int | None
    """Work on so many random evals. The rest stay unresolved until a whole run."""
    seed: int | None
    """Chooses the sample. By default it is 0, so that a repeat has the same evals."""
    final_only: bool
    """Make no early checks, and record again the runs that were stopped early."""


class Options(Filters, total=False):
    """The filters, and the keywords that say how the work is done."""

    max_cost: float | None
    """The ceiling, in USD."""
    yes: bool
    """Agrees to expensive work."""
    confirm: Callable[[Estimate], bool] | None
    """Asked before expensive work. Without it, such work raises `ConfirmationNeeded`."""
    on_progress: Callable[[Progress], None] | None
    executor: str
    concurrency: int | None
    reason: str | None
    batch: bool
    """Send requests through their providers' batch APIs, at half the price."""
    wait: bool
    """Whether to wait for open batches, as is the default."""


def scope_of(options: Filters, **switches: Any) -> Scope:
    """Make the scope that the keywords ask for. A misspelt one raises, as it would in any call."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    concurrency = options.get("concurrency")
    if concurrency is not None and (not isinstance(concurrency, int) or concurrency < 1):
        raise InputError("--concurrency is a whole number, from 1.")
    repetitions = options.get("only_repetition", ())
    sample, seed = options.get("sample"), options.get("seed")
    if sample is not None and (type(sample) is not int or sample < 1):
        raise InputError("--sample is a number of evals, from 1.")
    if seed is not None and (not (sample or switches.get("within")) or type(seed) is not int):
        raise InputError(
            "--seed is a whole number that chooses a sample. Give it with --sample N, or with a "
            "preview's --within."
        )
    return Scope(
        as_list(options.get("only_eval", ())),
        as_list(options.get("only_model", ())),
        as_list(options.get("only_category", ())),
        [repetitions] if isinstance(repetitions, int) else repetitions,
        sample=sample,
        seed=seed or 0,
        final_only=options.get("final_only", False),
        **switches,
    )


def require_consent(schedule: Schedule, options: Options, always: bool = False) -> Ceiling:
    """Return the ceiling: `max_cost`, else what was agreed, else the most that needs no consent.

    Raises if consent is needed and not given. With `always`, any cost needs it.
    """
    estimate, confirm = schedule.estimate, options.get("confirm")
    if (max_cost := options.get("max_cost")) is None:
        asks = estimate.needs_consent or (always and estimate.calls and estimate.usd != 0)
        if options.get("yes") or (asks and confirm and confirm(estimate)):
            return Ceiling(estimate.ceiling_usd, False, schedule.needs_price)
        if asks:
            raise ConfirmationNeeded(
                f"This would make {estimate}. Agree with --yes, which allows up to "
                f"{dollars(estimate.ceiling_usd)} at known prices, or set --max-cost."
            )
    return ceiling_of(max_cost, schedule.needs_price)


def ceiling_of(max_cost: float | None, unpriced: Sequence[str]) -> Ceiling:
    """Return the ceiling of work that nobody was asked about, whose models may lack a price."""
    if max_cost is None:
        return Ceiling(ASK_ABOVE_USD, is_chosen=False)
    if not max_cost >= 0:
        raise InputError("--max-cost is an amount in USD, from 0.")
    if unpriced:
        raise InputError(needs_price("--max-cost", unpriced[0]))
    return Ceiling(max_cost)
