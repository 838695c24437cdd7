"""Which runs are checked while they go on, and within what limits."""

from collections.abc import Collection
from dataclasses import dataclass

from openeval.core.benchmark.contracts import JudgeSettings
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry

DEFAULT_MAX_COST_USD = 1


@dataclass(frozen=True)
class EarlyStop:
    """The limits on the checks of one run, and the models whose runs are checked."""

    min_interval_s: float = 45
    max_checks: int = 12
    max_cost_usd: float | None = None
    """None is the default, which does not insist on a known price."""
    models: Collection[str] = ()

    @property
    def usd(self) -> float:
        """The cost at which the checks end."""
        return DEFAULT_MAX_COST_USD if self.max_cost_usd is None else self.max_cost_usd


def judges_prefixes(registry: Registry, kind: str) -> bool:
    """Tell whether a kind of judge can grade a run that is not finished."""
    return bool(member(registry.find("judges", kind), JudgeSettings, "judges_prefixes"))
