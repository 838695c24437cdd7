"""What plugins tell the reading of a benchmark: settings, judge files and agent inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.codec import Json
from openeval.core.extensions.registry import Registry


class Loader(Protocol):
    """Reads `benchmark.<name>` and `eval.<name>`, as in `benchmark.toml`."""

    name: str

    def load(self, paths: Sequence[Path]) -> list[dict[str, Json]]:
        """Each file's settings, in the keys and units of `benchmark.toml`."""


@dataclass(frozen=True)
class JudgeFile:
    """What a judge's file declares."""

    criteria: tuple[CriterionDefinition, ...] | None = None
    uses_model: bool = False
    is_code: bool = True
    """Code reads the `inputs` files. Anything else is a template of the case's data."""
    needs: Sequence[Path] = ()
    """Other files that it is known to read, such as local imports."""
    title: str | None = None


@runtime_checkable
class JudgeFileReader(Protocol):
    """Reads the file that enables a judge, without running it."""

    def read(self, path: Path, root: Path) -> JudgeFile:
        """Parse the file without running it. Raise `InputError` with the line if it is wrong."""

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        """What in the files could change a result. Paths count from the judge's folder."""


class FileJudges:
    """The file judges, by file name. Only a file that no built-in reads loads other plugins."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._is_one = cache(
            lambda name: isinstance(registry.find("judges", name), JudgeFileReader)
        )

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.startswith("judge.") and self._is_one(name)

    def __getitem__(self, name: str) -> JudgeFileReader:
        judge: JudgeFileReader = self._registry.get("judges", name)
        return judge


if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class AgentInputs:
    """What, beside prompt, workspace and model, could change an agent's result."""

    options: dict[str, Json] = field(default_factory=dict)
    sources: Sequence[Path] = ()
