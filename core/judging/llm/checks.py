"""Turns a judge's requests into an early check, in which it may also let the candidate go on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from openeval.core.errors import InvalidJudgment, OpenEvalError
from openeval.core.judging.judgment import Judgment
from openeval.core.models.types import Model, Reply, ToolSpec, Turn
from openeval.core.models.web_search import PAUSED
from openeval.core.models.written_calls import read_json

_RULES = """

This is an early check, which changes the rules above. The system is still at work, and you see \
its steps so far, without its files. What it has not done yet is no omission, its response is only \
its latest message, and its metrics are still growing.
- Call submit_judgment only if every criterion is decided, and nothing that the system could still \
do would change any score. That ends its work, and your scores are final. Give no null.
- Otherwise, or if in doubt, call continue_judging."""
_CLOSING = (
    "\n\nThe system is still at work. Unless every score is already certain whatever it does "
    "next, call continue_judging instead."
)
CONTINUE_SPEC = ToolSpec(
    "continue_judging",
    "Let the system go on, because its later work could still change a score.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
)


class CheckEnded(OpenEvalError):
    """The check is over, with no judgment."""


class CheckingModel:
    """A judge model that is told of the check. `guard` may raise `CheckEnded` before a request."""

    def __init__(self, model: Model, guard: Callable[[], None]) -> None:
        self._model, self._guard = model, guard
        self.reason_to_continue: str | None = None

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        """Send a judge's request. Raise `CheckEnded` once the model lets the candidate go on."""
        if self.reason_to_continue is None:
            self._guard()
            reply = await self._model.request(_told(turns), [CONTINUE_SPEC, *tools], must_call)
            if (reason := _reason_to_continue(reply)) is None:
                return reply
            self.reason_to_continue = reason
        raise CheckEnded(self.reason_to_continue)


def require_decided(judgment: Judgment) -> Judgment:
    """Return a judgment that may end a run, or raise `InvalidJudgment` if any score is open."""
    unsettled = [name for name, value in judgment.values.items() if value is None]
    if unsettled or not judgment.scores:
        raise InvalidJudgment(f"Not decided yet: {', '.join(unsettled) or 'any criterion'}.")
    return judgment


def _told(turns: Sequence[Turn]) -> list[Turn]:
    """Add the rules of a check to the system message, and a last word to the recording."""
    told = list(turns)
    for role, more in (("system", _RULES), ("user", _CLOSING)):
        if (index := next((n for n, t in enumerate(told) if t.role == role), None)) is not None:
            turn = told[index]
            summary = turn.summary and turn.summary + more
            told[index] = replace(turn, text=turn.text + more, summary=summary)
    return told


def _reason_to_continue(reply: Reply) -> str | None:
    """Return why a reply lets the candidate go on, or None if it does not.

    Prose lets the candidate go on too: a reminder to submit would press for a verdict.
    """
    if not reply.calls and reply.finish != PAUSED:
        return reply.text.strip() or "The judge model gave no answer."
    for call in reply.calls:
        if call.name == CONTINUE_SPEC.name:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return str(read_json(call.arguments)["reason"])
            return ""
    return None
