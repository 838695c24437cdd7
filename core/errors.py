"""The errors that users are meant to read. Each message says what to do next."""

from collections.abc import Iterable, Iterator
from os import PathLike
from types import TracebackType


class OpenEvalError(Exception):
    """The base of every error with a known cause. The CLI prints it and exits with 2."""


class InputError(OpenEvalError):
    """A file, option or value is wrong.

    `message` gives the cause and what to do. With `path`, and a `line` counted from 1, it prints as
    `path:line: message`. All three are kept as attributes.
    """

    def __init__(
        self, message: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(message, path, line)
        self.message, self.path, self.line = message, path, line

    def __str__(self) -> str:
        if self.path is None:
            return f"line {self.line}: {self.message}" if self.line else self.message
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"


class StoreError(OpenEvalError):
    """The store cannot be opened, read or written."""


class PluginError(OpenEvalError):
    """A plugin is missing, failed to load, or broke its contract."""


class ConfirmationNeeded(OpenEvalError):
    """The work may be expensive, and nobody has agreed to it. Pass `yes=True` to agree."""


class InvalidJudgment(OpenEvalError):
    """A judge's result breaks the scoring contract, so its criteria stay unresolved."""


class ModelError(OpenEvalError):
    """One request failed for good. Its run or judgment is unresolved, and other work goes on."""


class ContextOverflow(ModelError):
    """The request is larger than the model accepts."""


class Blocked(ModelError):
    """The provider's filter refused the prompt or the answer. Asking again would not help."""


class Outage(ModelError):
    """The provider failed in a way that may pass, so the request is sent again.

    `wait_s` is how long the provider asked to wait. `is_unreachable` says that no server answered.
    `status` is the HTTP status, which tells whether the request may have been billed.
    """

    def __init__(
        self,
        message: str,
        wait_s: float = 0,
        is_unreachable: bool = False,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.wait_s, self.is_unreachable, self.status = wait_s, is_unreachable, status


class StopRun(OpenEvalError):
    """Every further request would fail the same way, as with a bad key."""


class BudgetSpent(OpenEvalError):
    """The operation's ceiling allows no further request."""


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yield an error, then each one that led to it or is grouped in it, once."""
    waiting, seen = [error], set[int]()
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            yield each
            if (cause := each.__cause__ or each.__context__) is not None:
                waiting.append(cause)
            waiting += each.exceptions if isinstance(each, BaseExceptionGroup) else ()


def users_traceback(error: BaseException) -> TracebackType | None:
    """Return an error's traceback from the first frame that is not ours, if it has one."""
    trace, ours = error.__traceback__, ("openeval.", "asyncio")
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith(ours):
        trace = trace.tb_next
    return trace


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or lists them."""
    from difflib import get_close_matches

    choices = sorted(known)
    if close := get_close_matches(word.lower(), choices, 1):
        return f"Did you mean '{close[0]}'?"
    more = ", …" if len(choices) > 12 else ""
    return f"Choose from: {', '.join(choices[:12])}{more}." if choices else "There are none."
