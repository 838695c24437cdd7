"""How a Harbor trial ended, and whether its reward is the agent's own."""

from typing import NamedTuple

from openeval import Json, Recorder
from openeval.unstable import EvalRunState

_AGENTS_OWN: dict[str, EvalRunState] = {
    "AgentTimeoutError": "timed_out",
    "OutputTokenExceededError": "truncated",
    "OutputLengthExceededError": "truncated",
    "NonZeroAgentExitCodeError": "crashed",
    "ContextWindowExceededError": "crashed",
    "ContextLengthExceededError": "crashed",
    "AgentSafetyRefusalError": "crashed",
    "ContentPolicyViolationError": "crashed",
}
"""The exceptions that Harbor names as leaving a valid reward."""
_VERIFIERS_OWN = {
    *("RewardFileNotFoundError", "RewardFileEmptyError", "VerifierOutputParseError"),
    *("VerifierTimeoutError", "AddTestsDirError", "DownloadVerifierDirError"),
}
"""The exceptions that come after the agent has finished, and leave its trajectory whole."""


class Outcome(NamedTuple):
    """A trial's state, with the exception that decided it."""

    state: EvalRunState
    error: str | None


def outcome(result: Json, recorder: Recorder) -> Outcome:
    """Return how a trial ended. One exception that voids the reward, in any step, fails it.

    Where only the verifier failed there is no reward, but the agent's work can be judged.
    """
    own = result.get("exception_info") or {}
    is_unverified = not result.get("verifier_result") and not result.get("step_results")
    if is_unverified and (kind := own.get("exception_type")) in _VERIFIERS_OWN:
        return Outcome("completed", f"{kind}: {own.get('exception_message')}")
    stages = (result, *(result.get("step_results") or ()))
    exceptions = filter(None, (stage.get("exception_info") for stage in stages))
    outcomes = [_outcome_of(exception, recorder) for exception in exceptions]
    failed = [each for each in outcomes if each.state == "failed"]
    return (failed or outcomes or [Outcome("completed", None)])[0]


def _outcome_of(exception: Json, recorder: Recorder) -> Outcome:
    kind = exception.get("exception_type")
    error = f"{kind}: {exception.get('exception_message')}"
    # Harbor writes its own ruling beside the exception, and a job may override that.
    policies = (exception.get(key) or {} for key in ("policy_override", "policy"))
    rulings = (policy.get("has_valid_reward") for policy in policies)
    if not next((each for each in rulings if each is not None), kind in _AGENTS_OWN):
        return Outcome("failed", error)
    if kind not in _AGENTS_OWN:
        recorder.gap(f"The agent's work was ended by {kind}, which Harbor counts against it.")
    return Outcome(_AGENTS_OWN.get(kind, "crashed"), error)
