"""Migrations bring other tools' stores in. Each takes one step, and steps chain by schema."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, Json
from openeval.core.errors import InputError, OpenEvalError, PluginError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.extensions.members import member
from openeval.core.extensions.options import Configurable
from openeval.core.models.cost import Cost
from openeval.core.scoring.aggregate import ModelScore


class Migration(Configurable, Protocol):
    """One step, from the schema `source` to the schema `target`, which may be lower."""

    name: str
    source: int
    target: int

    @abstractmethod
    def convert(self, kind: str, record: Json) -> Json:
        """Return one record in the target's shape. It may change `record` and return it.

        `kind` is the record's table, or `snapshots` or `submissions` for one of those files. Return
        a record of an unknown kind as it is. Any exception leaves this run folder out.
        """

    def restructure(self, database: Path) -> None:
        """Give a private copy of the database the target's tables, before any record is read.

        The copy has no triggers. Any exception leaves this run folder out.
        """
        return


class Destination(Protocol):
    """The ledger and the benchmark's present files. Nothing here runs the benchmark's code."""

    def put(self, data: bytes, base: Address | None = None) -> Address:
        """Store a blob. `base` is a similar one that was just put, to compress against."""

    def blob(self, address: Address) -> bytes:
        """Return a stored blob, or raise `StoreError`."""

    def eval_run(self, id: str) -> EvalRun | None:
        """Return an eval run, if the store has it."""

    def judge_run(self, id: str) -> JudgeRun | None:
        """Return a judge run, if the store has it."""

    def add(self, record: EvalRun | JudgeRun) -> None:
        """Append a record to the run that is being migrated."""

    def setup(self, model: str, agent: str, candidate: Mapping[str, Json]) -> Address:
        """Store how that agent runs that model, given a `[candidate]` table."""

    def model_settings(self, model: str) -> dict[str, Json]:
        """Return a model's settings, with those that its variant stands for."""

    def eval_folder(self, eval_id: str) -> Path | None:
        """Return an eval's folder, if the benchmark has it today."""

    def judge_files(self, eval_id: str, kind: str, trees: Sequence[str]) -> dict[str, Address]:
        """Store what a code judge reads today, by path. `trees` are the workspace's folders."""


@dataclass(frozen=True)
class SourceMoment:
    """One moment in a source's history: a definition, and the selection if that is known."""

    key: str
    """The same each time that the source is read."""
    definition: Definition
    slots: Mapping[SlotKey, Slot] | None = None
    lapsed: Sequence[SlotKey] = ()
    """The slots whose selected judgments did not count at the source."""
    lapse_reason: str | None = None
    snapshot: str | None = None
    native: Address | None = None


@dataclass
class IntegrityChecks:
    """What was checked against the source's own hashes and quotes, and what did not hold."""

    hashes: int = 0
    quotes: int = 0
    gaps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SourceContents:
    """All that a source holds beside its eval runs and judge runs."""

    moments: Sequence[SourceMoment]
    """Oldest first. The last is the present."""
    scores: Sequence[ModelScore]
    """By the rules of the source's own schema."""
    cost: Cost
    counts: Mapping[str, int]
    checks: IntegrityChecks
    files: Mapping[str, Address]
    """The originals that no eval run or judge run has kept, by the names of `kept_path`."""
    identity: Sequence[Json] = ()
    """Values that are equal exactly when the source is unchanged, so that it comes in once."""


@dataclass(frozen=True)
class SourceRun:
    """The benchmark run that a folder holds, and its merges."""

    id: str
    created_at: int | None = None
    merged_into: str | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    """The runs that were merged into it: the name of each one's folder, by its id."""


class MigrationSource(Protocol):
    """One open run folder."""

    schema: int
    """The schema on disk."""
    chain: "MigrationChain"

    def identify(self) -> SourceRun:
        """Return the run that the folder holds."""

    def bring_in(self, into: Destination) -> SourceContents:
        """Add the eval runs and judge runs that `into` lacks, and describe the rest."""


class FinalMigration(Configurable, Protocol):
    """The last step of a chain, from the schema `source` into the ledger. It opens the source."""

    name: str
    source: int
    target: None = None
    marker: str = ""
    """The name of the file by which its run folders are known."""

    @abstractmethod
    def open(
        self, folder: Path, steps: Sequence[Migration], copies: Sequence[Path]
    ) -> AbstractContextManager[MigrationSource]:
        """Return a context in which a run folder can be read. It must leave the folder unchanged.

        `steps` are the installed ones, for `find_chain`. `copies` are the folders that this one was
        merged into. Raise `InputError`, also from the context, to leave the folder out.
        """


@dataclass(frozen=True)
class MigrationChain:
    """The steps that lead from one schema into the ledger."""

    steps: Sequence[Migration]
    last: FinalMigration

    @property
    def names(self) -> list[str]:
        """The steps' names, in order."""
        return [*(step.name for step in self.steps), self.last.name]

    def restructure(self, database: Path) -> None:
        """Have each step change the tables of a private database."""
        for step in self.steps:
            _attempt(step, member(step, Migration, "restructure"), database)

    def convert(self, kind: str, record: Json) -> Json:
        """Take one record through each step."""
        for step in self.steps:
            record = _attempt(step, step.convert, kind, record)
            if record is None:
                raise PluginError(f"The migration '{step.name}' returned no record for {kind}.")
        return record


def _attempt(step: Migration, method: Callable[..., Json], *arguments: object) -> Json:
    try:
        return method(*arguments)
    except OpenEvalError:
        raise
    except Exception as error:
        raise InputError(f"The migration '{step.name}' cannot convert it: {error!r}") from None


def find_chain(schema: int, offered: Iterable[Migration | FinalMigration]) -> MigrationChain:
    """Return the fewest steps that lead from a schema into the ledger."""
    known = sorted(offered, key=lambda step: step.name)
    routes: dict[int, list[Migration]] = {schema: []}
    reached = [schema]
    for at in reached:
        for step in (each for each in known if each.source == at):
            if step.target is None:
                return MigrationChain(routes[at], step)
            if step.target not in routes:
                routes[step.target] = [*routes[at], step]
                reached.append(step.target)
    starts = ", ".join(map(str, sorted({step.source for step in known}))) or "none"
    onward = f" They lead from it to schema {reached[-1]}, and no further." if reached[1:] else ""
    raise InputError(
        f"This store has results schema {schema}, which cannot be migrated. The installed steps "
        f"start at these schemas: {starts}.{onward} A plugin can add the missing step, through "
        "the hook openeval_migrations."
    )


def kept_path(name: str) -> str:
    """Return the path in the name of a kept original.

    A name is a path, or a path, `//` and a tag: the number of one part of a large file, `mode`,
    `link` or `folder`. No real path holds `//`.
    """
    return name.partition("//")[0]


def same_score(one: ModelScore, other: ModelScore) -> bool:
    """Return whether two scores have the same bounds, and both or neither are resolved."""
    pairs = zip(vars(one.bounds).values(), vars(other.bounds).values(), strict=True)
    both_or_neither = (one.percentage is None) == (other.percentage is None)
    return both_or_neither and all(abs(mine - theirs) < 1e-9 for mine, theirs in pairs)
