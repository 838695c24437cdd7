"""What plugins tell the reading of a benchmark: settings, judge files and agent inputs."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol, TypeGuard

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.codec import Json
from openeval.core.extensions.options import Configurable
from openeval.core.extensions.registry import Registry


class Loader(Configurable, Protocol):
    """A reader of `benchmark.<name>` and `eval.<name>`, as in `benchmark.toml`."""

    name: str
    is_code: bool = True
    """Whether loading may run the file. A migration reads only files that are not code."""
    is_foreign: bool = False
    """Whether the files are another tool's, whose results were migrated without them.

    `checkout` then spares them, and `check` accepts a model in them that cannot be called here.
    """
    default_agent: str | None = None
    """The agent of a benchmark that has such a file and names none."""

    @abstractmethod
    def load(self, paths: Sequence[Path]) -> list[dict[str, Json]]:
        """Return the settings of each of `paths`, in the keys and units of `benchmark.toml`.

        Raise `InputError`, with the file and line, for one that cannot be read.
        """

    def spell(self, key: str) -> str:
        """Return a key of `benchmark.toml` as these files write it, so that errors find it."""
        return key


class JudgeSettings(Protocol):
    """The half of a judge that loading a benchmark asks."""

    name: str
    version: str
    """With its options, this is its fingerprint. Raise it when scores could change."""
    uses_model: bool = False
    """Whether it asks the judge model, which then joins its fingerprint and its estimate."""
    is_default: bool = False
    """Whether it has the judge model grade cases' own criteria. The first such judge does.

    It reads a file, which an eval may lack, and each `ctx.grade` of its also scores the criteria.
    """
    judges_prefixes: bool = False
    """Whether it can grade a run that is going on or was stopped early, as `ctx.grade` can.

    It must run `in_process`, and ask its model through `ctx.grade` alone.
    """

    def criteria(self, options: Mapping[str, Json]) -> Mapping[str, Json] | None:
        """Return `{id: {"name", "categories", "weight", "optional"}}`. Every key may be left out.

        None lets its judgments name the criteria, and `{}` says that it gives only tags. Raise
        `InputError` to refuse one of `options`.
        """
        return None

    def needs_model(self, options: Mapping[str, Json]) -> bool:
        """Tell whether it asks the judge model under these options. By default, `uses_model`."""
        return bool(getattr(self, "uses_model", False))

    def modules(self, options: Mapping[str, Json]) -> Iterable[str]:
        """Return the Python modules that `options` name, which then join its fingerprint.

        The user's own count by their code, and installed ones by their release.
        """
        return ()


@dataclass(frozen=True)
class JudgeFile:
    """What a judge's file declares."""

    criteria: tuple[CriterionDefinition, ...] | None = None
    uses_model: bool = False
    is_code: bool = True
    """Code reads the `inputs` files. Anything else is a template of the case's data."""
    needs: Sequence[Path] = ()
    """Other files, or whole folders, that it is known to read, such as local imports."""
    title: str | None = None
    imports: Sequence[str] = ()
    """The Python modules that it imports from elsewhere. The user's own join its fingerprint."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """The version of each other package, or `$VARIABLE`, that it uses. A change rejudges."""
    model: str | None = None
    """The model that it names for itself, in place of the benchmark's judge model."""
    tags: tuple[TagDefinition, ...] = ()


class JudgeFileReader(Protocol):
    """The half of a file judge that reads its file, without running it."""

    @abstractmethod
    def read(self, path: Path, root: Path) -> JudgeFile:
        """Return what the file at `path`, in the benchmark at `root`, declares.

        Raise `InputError`, with the line, if the file is wrong.
        """

    @abstractmethod
    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        """Return what in the files could change a result, for the fingerprint.

        Paths count from the folder of `entry`, the judge's own file. After an `InputError`, the
        files' bytes are used instead.
        """

    def data_essence(self, source: bytes, row: Mapping[str, Json]) -> Json:
        """Return all that the judge's own file, `source`, can take from a case's row.

        Rows that give the same value cost no rejudging. By default it returns None: unknown.
        """
        return None


def reads_a_file(judge: object) -> TypeGuard[JudgeFileReader]:
    """Tell whether a judge has the members that a `JudgeFileReader` needs."""
    return all(hasattr(judge, name) for name in JudgeFileReader.__abstractmethods__)


class FileJudges:
    """The file judges, by file name. Only a file that no built-in reads loads other plugins."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._is_one = cache(lambda name: reads_a_file(registry.find("judges", name)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.startswith("judge.") and self._is_one(name)

    def __getitem__(self, name: str) -> JudgeFileReader:
        judge: JudgeFileReader = self._registry.get("judges", name)
        return judge


@dataclass(frozen=True)
class AgentInputs:
    """What, beside prompt, workspace and model, could change an agent's result."""

    options: dict[str, Json] = field(default_factory=dict)
    sources: Sequence[Path] = ()
    server: str | None = None
    """For an agent with no model under test, the `ModelConfig.server` of those that it calls."""
    access: dict[str, Json] = field(default_factory=dict)
    """What it may use, such as programs and hosts. A change reruns what did not complete."""
    variables: dict[str, str] | None = None
    """Digests of variables that `options` lacks. A result stored without them matches any."""
    modules: Sequence[Path] = ()
    """The `sources` that are only imported by Python, so that their comments do not count."""
    releases: list[str] | None = None
    """The installed distributions that it imports, each as `name version`."""


class AgentSettings(Configurable, Protocol):
    """The half of a candidate that loading a benchmark asks. Only `name` is required.

    `settings` are always the benchmark's, as plain tables.
    """

    name: str
    is_default: bool = False
    """Whether it runs the models of a benchmark that names no agent. The first such one does."""
    serves_models: bool = False
    """Whether it runs the models `<name>/…`, whichever agent the benchmark names."""
    uses_model: bool = True
    """False says that the model reference is not a provider's, so `task.model` is absent."""
    reads_data: bool = False
    """Whether `job.data` has the case's row. A run then depends on all that `task.reads` lists."""
    uses_workspace: bool = True
    """False says that it sees no files, so an eval with a workspace is refused."""
    uses_options: bool = True
    """False says that it ignores `[candidate.options]`, which are refused if every agent does."""
    has_checkpoints: bool = False
    """Whether it calls `task.checkpoint` as it works, so that `early_stop` can end it."""
    takes: Collection[str] = ()
    """What it passes on beside the prompt. An eval that gives anything else is refused.

    `system` and `history` are in `job.messages`, and `turns` in `job.turns`.
    """

    def tables(self) -> Mapping[str, type]:
        """Return the `Table` that checks `[<key>.NAME]`, for each key that it adds to settings."""
        return {}

    def providers(self, described: Mapping[str, Json]) -> Mapping[str, Json]:
        """Return the `[providers]` tables that `[candidate.providers]` describes in its terms."""
        return {}

    def key_variables(self, settings: Mapping[str, Json]) -> Iterable[str]:
        """Return the environment variables whose values must be masked in all that is stored."""
        return ()

    def inputs(self, model: str, settings: Mapping[str, Json], root: Path) -> AgentInputs:
        """Return what joins the fingerprint of `model`, in the benchmark at `root`.

        Raise `InputError` to refuse the model or a setting.
        """
        return AgentInputs()
