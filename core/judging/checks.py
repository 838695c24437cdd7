"""What is kept of a run's early checks: a list in the output of the judge run that made them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from openeval.core.codec import Address, Json
from openeval.core.recording.model import Recording

PREFIX = "recorded-prefix"
"""The coverage of a checkpoint."""
CUT_OFF = (
    "The rest of the run. The evaluation stopped it early, through no fault of the system, so what "
    "it lacks is not an omission. Give null for a criterion that later work could have changed."
)
"""The gap that a later judge of a stopped run is shown."""

CheckVerdict = Literal["continue", "decided", "error"]


@dataclass(frozen=True)
class Check:
    """One judge's look at one checkpoint."""

    verdict: CheckVerdict
    reason: str = ""
    checkpoint: Address | None = None
    """The recording of the run so far. A migrated check has none."""
    steps: int | None = None
    """How many replies the candidate's model had given by then."""
    cost_usd: float | None = None
    elapsed_ms: float | None = None


def is_unfinished(recording: Recording) -> bool:
    """Tell whether what a judge is shown is a checkpoint, or a run that was stopped early."""
    return recording.coverage == PREFIX or CUT_OFF in recording.gaps


def checks_in(output: Json) -> Iterator[Check]:
    """Yield the checks in the output of a judge run that made some, ours or migrated."""
    for each in output.get("checks", ()) if isinstance(output, dict) else ():
        if "verdict" in each:
            yield Check(**each)
        elif each.get("purpose") == "early":
            decision = each.get("decision") or {"kind": "error", "reason": each.get("error")}
            yield Check(decision["kind"], decision.get("reason") or "")
