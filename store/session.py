"""What every command starts from: a benchmark folder, a store, a benchmark run and an actor."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import clean_id, new_id
from openeval.core.events.payloads import BenchmarkRunCreated
from openeval.store.ledger.ledger import Ledger, Listener
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Operation, Writer

if TYPE_CHECKING:
    from openeval.core.extensions.registry import Registry

_LOG = logging.getLogger("openeval")


class Session:
    """A benchmark folder, its store and its plugins, opened by one actor for one benchmark run."""

    def __init__(
        self,
        benchmark: str | os.PathLike[str] = ".",
        *,
        store: str | os.PathLike[str] | None = None,
        run: str | None = None,
        actor: str | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """`notify` hears notices, such as of a wait or a faulty plugin. Else they are logged."""
        self.root = Path(benchmark).expanduser()
        default = os.environ.get("OPENEVAL_STORE") or self.root / "results" / "openeval.db"
        self.ledger = Ledger(os.fspath(store or default), self._listener)
        self.run_name, self.notify = run, notify or _LOG.info
        self._warn = notify or _LOG.warning
        self.actor = clean_id(actor or os.environ.get("OPENEVAL_ACTOR") or _login())

    @cached_property
    def registry(self) -> "Registry":
        """The installed plugins, found on first use."""
        from openeval.core.extensions.registry import Registry

        return Registry.discover(self._warn)

    def configured(self, kind: str) -> "Registry":
        """Return the plugins with the options that the files now give one kind. It runs no file."""
        from openeval.core.benchmark.extension_tables import read_files, with_tables

        files = read_files(self.root, self.registry, run_code=False)
        return with_tables(self.registry, files, [kind])

    def _listener(self) -> Listener | None:
        return self.registry.listener()

    def operation(self) -> Operation:
        """Start an operation by this actor, under a new id."""
        return Operation(new_id("op", 4), self.actor)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """Open one append, as an operation of its own."""
        with self.first_run_lock(), self.ledger.write(self.operation()) as writer:
            yield writer

    @contextmanager
    def first_run_lock(self) -> Iterator[None]:
        """Take turns while the store is empty, so that all agree on one benchmark run."""
        with self.ledger.read() as reader:
            is_empty = not reader.head().position
        with self.lock("first run") if is_empty else nullcontext():
            yield

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Hold a named lock on the store, with a notice if it must be waited for."""
        return self.ledger.lock(name, lambda: self.notify("Waiting for another operation to end."))

    @contextmanager
    def change(self) -> Iterator[tuple[Writer, BenchmarkRun]]:
        """Open one append to a benchmark run that must exist."""
        with self.ledger.read() as reader:
            self.require_run(reader)
        with self.write() as writer:
            yield writer, self.run_to_change(writer)

    def find_run(self, reader: Reader, name: str | None = None) -> BenchmarkRun | None:
        """Return the named run, else the newest that is not merged into another."""
        if (name := name or self.run_name) is None:
            return reader.newest_run()
        runs, folder = reader.runs(), Path(name).name
        found = [run for run in runs if run.id == name or run.alias == folder] or [
            run
            for run in runs
            if run.id.startswith(name) or run.id.partition("_")[2].startswith(name)
        ]
        if len(found) > 1:
            raise InputError(f"'{name}' begins several runs: {', '.join(run.id for run in found)}.")
        if not found:
            known = [run.alias or run.id for run in runs]
            raise InputError(f"There is no benchmark run '{name}'. {suggestion(name, known)}")
        return found[0]

    def require_run(self, reader: Reader, name: str | None = None) -> BenchmarkRun:
        """Return what `find_run` does, and refuse a store that has no run."""
        if (run := self.find_run(reader, name)) is None:
            raise InputError(
                f"The store {self.ledger.backend.name} holds no results yet. Start with "
                "`openeval run`, `import` or `migrate`."
            )
        return run

    def run_to_change(self, reader: Reader, new: bool = False) -> BenchmarkRun:
        """Return the run that new work belongs to. One that does not exist yet has position 0."""
        if new and self.run_name:
            raise InputError("--new starts a benchmark run, and --run names one. Give only one.")
        run = None if new else self.find_run(reader)
        if run and run.merged_into:
            raise InputError(f"{run.id} was merged into {run.merged_into}. Work on that run.")
        return run or BenchmarkRun(new_id("run", 5))

    def close(self) -> None:
        """Close the store's connections."""
        self.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def ensure_run(writer: Writer, run: BenchmarkRun) -> None:
    """Append the creation of a benchmark run, unless it exists."""
    if writer.run(run.id) is None:
        writer.append(run.id, BenchmarkRunCreated())


def _login() -> str:
    from getpass import getuser

    try:
        return getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def as_list(names: str | Sequence[str]) -> list[str]:
    """Let one name stand for a list of one, so that it is never read letter by letter."""
    return [names] if isinstance(names, str) else list(names)
