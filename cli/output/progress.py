"""Progress and questions, on stderr."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import monotonic
from typing import Any

import click

from openeval.cli.terminal import tell
from openeval.core.models.cost import Cost, dollars
from openeval.core.planning.estimates import Estimate
from openeval.store.work.options import Progress

_LINE_EVERY_S = 10


def confirm(estimate: Estimate) -> bool:
    most = f"It stops at {dollars(estimate.ceiling_usd)}{' of known cost' * (estimate.usd is None)}"
    question = f"This will make {estimate}. {most}. Go on?"
    return sys.stdin.isatty() and click.confirm(question, err=True)


@contextmanager
def interaction() -> Iterator[dict[str, Any]]:
    """The `confirm` and `on_progress` options of an operation."""
    display = _Bar() if sys.stderr.isatty() else _Lines()
    spent = Cost()

    def update(progress: Progress) -> None:
        nonlocal spent
        spent = progress.spent
        display.update(progress)

    try:
        with closing(display):
            yield {"confirm": confirm, "on_progress": update}
    except BaseException:
        if spent.usd != 0:
            tell(spent.sentence())
        raise


def _summary(progress: Progress) -> str:
    failed = f", {progress.failed:,} failed" if progress.failed else ""
    return f"{progress.done:,}/{progress.total:,}{failed}, spent {progress.spent}"


class _Lines:
    """For a log file: a line now and then."""

    def __init__(self) -> None:
        self._start = self._last = monotonic()

    def update(self, progress: Progress) -> None:
        if not progress.done:
            self._start = self._last = monotonic()
        elif monotonic() - self._last >= _LINE_EVERY_S:
            self._last = monotonic()
            left = (self._last - self._start) / progress.done * (progress.total - progress.done)
            tell(f"{_summary(progress)}, about {left:.0f} s left")

    def close(self) -> None:
        pass


class _Bar:
    _bar: Any = None

    def update(self, progress: Progress) -> None:
        if self._bar is None:
            from rich import progress as rich
            from rich.console import Console

            columns = (rich.BarColumn(24), "{task.description}", rich.TimeRemainingColumn(), "left")
            self._bar = rich.Progress(*columns, console=Console(stderr=True), transient=True)
            self._task = self._bar.add_task("")
            self._bar.start()
        self._bar.update(
            self._task,
            description=_summary(progress),
            completed=progress.done,
            total=progress.total,
        )
        if progress.done >= progress.total:
            self.close()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
