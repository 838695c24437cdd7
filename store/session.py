"""What every command starts from: a benchmark folder, a store, a benchmark run and an actor."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from openeval.core.benchmark.dotenv_file import dotenv_applied
from openeval.core.errors import InputError, StopRun, causes, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import clean_id, new_id
from openeval.core.events.payloads import BenchmarkRunCreated, HomeChanged
from openeval.core.events.secrets import mask_keys, secrets_of
from openeval.store.db.backend import IsHeld
from openeval.store.homes.finder import Match, RunFinder, Tie
from openeval.store.ledger.ledger import Ledger, Listener
from openeval.store.ledger.reader import Reader, override_decisions
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.projections.provider_batches import batches_of, waiting_notice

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
        own = self.root / "results" / "openeval.db"
        self.warn, self._warned = notify or _LOG.warning, set[str]()
        with dotenv_applied(self.root, self._warn_once):
            location = os.fspath(store or os.environ.get("OPENEVAL_STORE") or own)
            actor = actor or os.environ.get("OPENEVAL_ACTOR")
        self._store_secrets = secrets_of("store", location)
        self._is_own_store = os.path.realpath(location) == os.path.realpath(own)
        self.ledger = Ledger(
            location,
            self._listener,
            upgrades=True,
            owns_folder=self._is_own_store,
            secrets=self.secrets,
        )
        self._chosen: tuple[list[str], str, Tie] | None = None
        self._locks: list[IsHeld] = []
        self.run_name, self.notify = run, notify or _LOG.info
        self.actor = clean_id(actor or _login())

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Apply the benchmark's `.env` for a block, and mask the secrets in its errors."""
        with dotenv_applied(self.root, self._warn_once):
            try:
                yield
            except Exception as error:
                _mask_error(error, self.secrets())
                raise

    def secrets(self) -> tuple[str, ...]:
        """Return the secrets in the environment, `.env`, the settings and the store's address."""
        from openeval.core.benchmark.settings_secrets import folder_secrets

        return (*folder_secrets(self.root, self.registry), *self._store_secrets)

    @cached_property
    def registry(self) -> "Registry":
        """The installed plugins, found on first use."""
        from openeval.core.extensions.registry import Registry

        return Registry.discover(self.warn)

    def configured(self, kind: str) -> "Registry":
        """Return the plugins with the options that the files now give one kind. It runs no file."""
        from openeval.core.benchmark.extension_tables import read_files, with_tables

        files = read_files(self.root, self.registry, run_code=False)
        return with_tables(self.registry, files, [kind])

    def _listener(self) -> Listener | None:
        return self.registry.listener()

    def operation(self) -> Operation:
        """Start an operation by this actor, under a new id."""
        return Operation(new_id("op", 4), self.actor, cache(self.secrets))

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """Open one append, as an operation of its own."""
        with self.first_run_lock(), self.ledger.write(self.operation()) as writer:
            yield writer

    @contextmanager
    def first_run_lock(self) -> Iterator[None]:
        """Take turns while the folder has no benchmark run, so that all agree on one."""
        with self.ledger.read() as reader:
            match = self._match(reader)
        is_first = not self.run_name and (match is None or match.tie == "lookalike")
        with self.lock("first run") if is_first else nullcontext():
            yield

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a named lock on the store, with a notice if it must be waited for."""
        notice = "Waiting for another operation to end."
        with self.ledger.lock(name, lambda: self.notify(notice)) as is_held:
            self._locks.append(is_held)
            try:
                yield
            finally:
                self._locks.remove(is_held)

    def require_lock(self) -> None:
        """Raise `StopRun` if a lock has been lost. It is cheap, and any thread may call it."""
        if not all(is_held() for is_held in tuple(self._locks)):
            raise StopRun(
                f"The store {self.ledger.backend.name} dropped the connection that held this run's "
                "lock, so another process could pay for the same work. Nothing more was started. "
                "Finished results are kept; the same command resumes."
            )

    @contextmanager
    def change(self) -> Iterator[tuple[Writer, BenchmarkRun]]:
        """Open one append to a benchmark run that must exist."""
        with self.ledger.read() as reader:
            self.require_run(reader)
        with self.write() as writer:
            if not (run := self.run_to_change(writer)).position:
                raise InputError("These results are another folder's. Start with `openeval run`.")
            yield writer, run

    def find_run(self, reader: Reader, name: str | None = None) -> BenchmarkRun | None:
        """Return the named run, else the folder's newest that is not merged into another."""
        if (name := name or self.run_name) is None:
            match = self._match(reader)
            return match.run if match else None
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

    def run_to_read(self, reader: Reader) -> BenchmarkRun | None:
        """Return what `find_run` does, and say why there is none, unless the store is empty."""
        run = self.find_run(reader)
        if run is None and not self.ledger.exists():
            self.notify(f"There is no store at {self.ledger.backend.name}.")
        elif run is None and reader.runs():
            self.notify(self._only_others())
        return run

    def require_run(self, reader: Reader, name: str | None = None) -> BenchmarkRun:
        """Return what `find_run` does, and refuse a store that has no run."""
        if (run := self.find_run(reader, name)) is None:
            if reader.runs():
                raise InputError(self._only_others())
            raise InputError(
                f"The store {self.ledger.backend.name} holds no results yet. Start with "
                "`openeval run`, `import` or `migrate`."
            )
        return run

    def run_to_change(self, reader: Reader, new: bool = False) -> BenchmarkRun:
        """Return the run that new work belongs to. One that does not exist yet has position 0."""
        if new and self.run_name:
            raise InputError("--new starts a benchmark run, and --run names one. Give only one.")
        if self.run_name:
            return _unmerged(self.require_run(reader))
        match = self._match(reader)
        if match and match.tie != "lookalike" and not new:
            return match.run
        if match and match.tie != "lookalike":
            require_collected(reader, match.run)
        # A teammate's new run is the benchmark's newest for everyone.
        inherited = match.run.home if match and match.tie == "checkout" else []
        finder = self._finder()
        sources = [] if new or match else finder.once_shared(reader)
        return BenchmarkRun(new_id("run", 5), home=inherited or finder.home(), sources=sources)

    def claim(self, writer: Writer, run: BenchmarkRun) -> None:
        """Log that this folder is the run's home, where a shared store does not know it yet."""
        match = None if self._is_own_store else self._match(writer)
        if match and match.run.id == run.id and match.tie == "home":
            home = self._finder().home()
            if home != match.run.home:
                writer.append(run.id, HomeChanged(home))

    def own_run(self, other: Reader) -> BenchmarkRun | None:
        """Return this folder's benchmark run in another store, else the newest there."""
        runs = [run for run in other.runs() if not run.merged_into]
        match = self._finder().in_shared_store(other, runs) if len(runs) > 1 else None
        return match.run if match else other.newest_run()

    def _only_others(self) -> str:
        return (
            f"The store {self.ledger.backend.name} holds no results of this benchmark. "
            "Start with `openeval run`, or name one of `openeval runs` with --run."
        )

    def _finder(self) -> RunFinder:
        return RunFinder(self.root, lambda: self.registry)

    def _match(self, reader: Reader) -> Match | None:
        """Find the folder's run.

        A choice stands until the store has other runs, so that no command changes its mind.
        """
        runs = {run.id: run for run in reader.runs() if not run.merged_into}
        if self._is_own_store:
            return self._finder().in_own_store(list(runs.values()))
        if (chosen := self._chosen) and chosen[0] == list(runs):
            return Match(runs[chosen[1]], chosen[2])
        match = self._finder().in_shared_store(reader, list(runs.values()))
        if match and match.tie != "none":
            self._chosen = list(runs), match.run.id, match.tie
        return match

    def close(self) -> None:
        """Close the store's connections."""
        self.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@contextmanager
def lock_if_free(ledger: Ledger, name: str) -> Iterator[bool]:
    """Hold a named lock unless another has it, and yield whether it is held."""

    def give_up() -> None:
        raise BlockingIOError

    with ExitStack() as locks:
        is_free = False
        with suppress(BlockingIOError):
            is_free = bool(locks.enter_context(ledger.lock(name, give_up)))
        yield is_free


def ensure_run(writer: Writer, run: BenchmarkRun) -> None:
    """Append the creation of a benchmark run, unless it exists."""
    if writer.run(run.id) is None:
        writer.append(run.id, BenchmarkRunCreated(home=run.home, sources=run.sources))
        for source in run.sources:
            decided = override_decisions(writer, source).values()
            writer.append(run.id, *(each for each in decided if not each.lifted))


def require_collected(reader: Reader, left: BenchmarkRun) -> None:
    """Refuse to leave a run with open batches, which later commands would never collect."""
    if notice := waiting_notice(batches_of(reader, left.id)):
        raise InputError(f"No new benchmark run starts while the last has open batches. {notice}")


def _mask_error(error: BaseException, keys: Sequence[str]) -> None:
    """Mask an error's message, and those of the errors that a traceback would show with it."""
    for each in causes(error):
        each.args = tuple(mask_keys(arg, keys) if type(arg) is str else arg for arg in each.args)
        if isinstance(each, InputError):
            each.message = mask_keys(each.message, keys)


def _unmerged(run: BenchmarkRun) -> BenchmarkRun:
    if run.merged_into:
        raise InputError(f"{run.id} was merged into {run.merged_into}. Work on that run.")
    return run


def _login() -> str:
    from getpass import getuser

    try:
        return getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def as_list(names: str | Sequence[str]) -> list[str]:
    """Let one name stand for a list of one, so that it is never read letter by letter."""
    return [names] if isinstance(names, str) else list(names)
