"""Migrations bring OpenEval's stores in. Each plugin takes one step, and steps chain by schema."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, Json
from openeval.core.errors import InputError, OpenEvalError, PluginError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.importing.run_folder import RunFolder
from openeval.core.models.cost import Cost
from openeval.core.scoring.aggregate import ModelScore


class Migration(Protocol):
    """One step, from the schema `source` to the schema `target`, which may be lower.

    A step whose tables differ from the target's also has `restructure(database: Path)`. It gets a
    private copy of `runner.db`, without triggers, before any record is read.
    """

    name: str
    source: int
    target: int

    def convert(self, kind: str, record: Json) -> Json:
        """One record in the target's shape. It may change `record` and return it.

        `kind` is the record's table, or `snapshots` or `submissions` for one of those files.
        """


class SourceRecord(NamedTuple):
    value: Json
    """As the steps have converted it."""
    original: bytes


class SourceStore(Protocol):
    """One run folder, seen through the steps that lead up to the last."""

    schema: int
    """The schema on disk."""
    folder: RunFolder
    copies: Sequence[RunFolder]
    """The runs that it was merged into, which hold its files too."""

    def records(self, table: str, **where: str) -> Iterator[SourceRecord]:
        """In the order of writing. `where` gives columns and their values."""

    def count(self, table: str) -> int: ...

    def convert(self, kind: str, record: Json) -> Json:
        """Take a record from a file through the same steps."""


class Destination(Protocol):
    """The ledger and the benchmark's present files. Nothing here runs the benchmark's code."""

    def put(self, data: bytes, base: Address | None = None) -> Address:
        """`base` is a similar blob that was just put, to compress against."""

    def blob(self, address: Address) -> bytes: ...

    def eval_run(self, id: str) -> EvalRun | None: ...

    def judge_run(self, id: str) -> JudgeRun | None: ...

    def add(self, record: EvalRun | JudgeRun) -> None: ...

    def setup(self, model: str, agent: str, candidate: Mapping[str, Json]) -> Address:
        """How that agent runs that model, given a `[candidate]` table."""

    def model_settings(self, model: str) -> dict[str, Json]: ...

    def eval_folder(self, eval_id: str) -> Path | None: ...

    def judge_files(self, eval_id: str, kind: str, trees: Sequence[str]) -> dict[str, Address]:
        """What a code judge imports and reads today, by path. `trees` are the workspace's."""


@dataclass(frozen=True)
class Stage:
    """One moment in a source's history: a definition, and the selection if that is known."""

    key: str
    """The same each time that the source is read."""
    definition: Definition
    slots: Mapping[SlotKey, Slot] | None = None
    lapsed: Sequence[SlotKey] = ()
    """The slots whose selected judgments did not count at the source."""
    snapshot: str | None = None
    native: Address | None = None


@dataclass
class Checks:
    """What was checked against the source's own hashes and quotes, and what did not hold."""

    hashes: int = 0
    quotes: int = 0
    gaps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    """All that a source holds beside its eval runs and judge runs."""

    stages: Sequence[Stage]
    """Oldest first. The last is the present."""
    scores: Sequence[ModelScore]
    """By the rules of the source's own schema."""
    cost: Cost
    counts: Mapping[str, int]
    checks: Checks
    files: Mapping[str, Address]
    """The originals that no eval run or judge run has kept."""


@dataclass(frozen=True)
class SourceRun:
    id: str
    created_at: int | None = None
    merged_into: str | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    """The runs that were merged into it: the name of each one's folder, by its id."""


class FinalMigration(Protocol):
    """The last step of a chain, from the schema `source` into the ledger."""

    name: str
    source: int
    target: None

    def identify(self, source: SourceStore) -> SourceRun: ...

    def bring_in(self, source: SourceStore, into: Destination) -> Findings:
        """Add the records that `into` lacks, and describe the rest of the source."""


@dataclass(frozen=True)
class Chain:
    steps: Sequence[Migration]
    last: FinalMigration

    @property
    def names(self) -> list[str]:
        return [*(step.name for step in self.steps), self.last.name]

    def restructure(self, database: Path) -> None:
        for step in self.steps:
            if hasattr(step, "restructure"):
                _attempt(step, step.restructure, database)

    def convert(self, kind: str, record: Json) -> Json:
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


def find_chain(schema: int, offered: Iterable[Migration | FinalMigration]) -> Chain:
    """The fewest steps that lead from a schema into the ledger."""
    known = sorted(offered, key=lambda step: step.name)
    routes: dict[int, list[Migration]] = {schema: []}
    reached = [schema]
    for at in reached:
        for step in (each for each in known if each.source == at):
            if step.target is None:
                return Chain(routes[at], step)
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


def same_score(one: ModelScore, other: ModelScore) -> bool:
    pairs = zip(vars(one.bounds).values(), vars(other.bounds).values(), strict=True)
    both_or_neither = (one.percentage is None) == (other.percentage is None)
    return both_or_neither and all(abs(mine - theirs) < 1e-9 for mine, theirs in pairs)
