"""A call that may never return, made where it can be left behind."""

from collections.abc import Callable
from threading import Event, Thread, Timer
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Overdue(BaseException):
    """Not an `Exception`, so that the code which it ends does not catch it by accident."""


class Attempt(Generic[Result]):
    """Starts at once, on a thread of its own, and ends by its deadline at the latest."""

    def __init__(self, call: Callable[[], Result], seconds: float) -> None:
        self._ended = Event()
        self._results: list[Result] = []
        self._error: BaseException = Overdue()
        self._thread = Thread(target=self._run, args=(call,), daemon=True)
        self._timer = Timer(seconds, self._give_up)
        self._timer.daemon = True
        self._thread.start()
        self._timer.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended."""
        return self._ended.wait(seconds)

    def result(self) -> Result:
        """Raises what the call raised, or `Overdue`."""
        self.wait()
        if not self._results:
            raise self._error
        return self._results[0]

    def _run(self, call: Callable[[], Result]) -> None:
        try:
            self._results.append(call())
        except BaseException as error:
            self._error = error
        self._timer.cancel()
        self._ended.set()

    def _give_up(self) -> None:
        from ctypes import c_ulong, py_object, pythonapi

        # An endless loop would take half of the interpreter's time for the rest of the command.
        if self._thread.ident and not self._ended.is_set():
            pythonapi.PyThreadState_SetAsyncExc(c_ulong(self._thread.ident), py_object(Overdue))
        self._ended.set()
