"""What an importer plugin is, and what it yields."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isfinite
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRunState
from openeval.core.extensions.options import Configurable
from openeval.core.recording.model import Recording, check_size

MAX_DEPTH = 256
"""How deeply a tool's input or output, a case's data or a score may nest."""
MAX_NAME = 500
"""The characters in the name of an eval or a model."""
_YEAR_9999 = 253_370_764_800 * 10**6


class Scale(NamedTuple):
    """The range of one of a source's scorers. `low` earns 0, and `high` 1."""

    name: str
    low: float
    high: float


Scales: TypeAlias = str | Sequence[str] | Mapping[str, str | Sequence[float]]


def parse_scales(given: Scales) -> tuple[Scale, ...]:
    """Read texts like `NAME=LOW:HIGH`, or a mapping from each name to its two ends."""
    if not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else given
        given = {name: ends for name, _, ends in (text.rpartition("=") for text in texts)}
    scales = []
    for name, ends in sorted(given.items()):
        try:
            low, high = map(float, ends.split(":") if isinstance(ends, str) else ends)
        except (TypeError, ValueError):
            low = high = 0
        if not name or low == high or not isfinite(high - low):
            raise InputError(
                f"The scale {f'{name}={ends}'.lstrip('=')} needs a name and two different numbers, "
                "as in grade=0:10."
            )
        scales.append(Scale(name, low, high))
    return tuple(scales)


@dataclass(frozen=True)
class ImportOptions:
    """What the user says of a source, where its files do not."""

    model: str | None = None
    """The model of every recording, whatever the file says."""
    task: str | None = None
    """The group, which prefixes each eval's id."""
    model_field: str | None = None
    task_field: str | None = None
    trial_field: str | None = None
    score_fields: tuple[str, ...] = ()
    scale: tuple[Scale, ...] = ()
    """The store applies it, so an importer yields the source's own values."""
    messages_field: str | None = None
    prompt_field: str | None = None
    response_field: str | None = None


@dataclass(frozen=True)
class HumanEdit:
    """A person's correction of a score at the source, which becomes an override."""

    value: Json
    reason: str


@dataclass(frozen=True)
class ImportedScore:
    """What one of the source's scorers gave a run."""

    value: Json
    """None is unresolved. Anything but a number from 0 to 1 makes its scorer a metric."""
    reason: str = ""
    edit: HumanEdit | None = None
    is_criterion: bool = False
    """Whether its scorer is meant to earn credit. As a metric, it is then also unresolved."""
    is_metric: bool = False
    """Whether its scorer earns no credit without a scale, as where lower is better."""


@dataclass(frozen=True)
class ImportedRun:
    """One attempt at an eval, as an importer hands it over."""

    eval: str
    model: str
    recording: Recording | None
    """None when the source planned this slot and never finished it."""
    repetition: int | None = None
    """From 1. None counts the source's runs of this eval and model in order."""
    group: str = ""
    state: EvalRunState = "completed"
    """A `failed` or `blocked` run is judged by nobody, and its imported scores are unresolved."""
    error: str | None = None
    scores: dict[str, ImportedScore] = field(default_factory=dict)
    native: bytes | None = None
    started_at: int | None = None
    """In microseconds since 1970. Of two sources, the one that began later gets a slot."""
    session: str | None = None
    """Names a conversation that may grow. In its slot, the longest recording of it is selected.

    With no `repetition`, it goes to the slot of an earlier recording of itself, or to a new one.
    """
    place: tuple[str, int | None] | None = None
    """Its file and line, for an error's message."""
    numbered: bool | None = None
    """Whether the source states the repetition. By default, whether the run was made with one.

    Of two sources without start times, numbered runs clash, and others are further repetitions.
    """

    def __post_init__(self) -> None:
        # Settled at once, so that it outlasts a repetition that the importer counts and fills in.
        if self.numbered is None:
            object.__setattr__(self, "numbered", self.repetition is not None)


@dataclass(frozen=True)
class SourceTotal:
    """A figure that the source's tool wrote, to be shown beside ours."""

    scorer: str
    label: str
    value: float | None
    model: str | None = None


class Bookmark(NamedTuple):
    """The end of a file, as far as it was read."""

    size: int
    """In bytes, unzipped and as UTF-8."""
    lines: int
    records: int


@dataclass(frozen=True)
class SourceFacts:
    """What a source says of itself as a whole."""

    totals: Sequence[SourceTotal] = ()
    notes: Sequence[str] = ()
    native: bytes | None = None
    """What the source holds beside its runs, such as a header."""
    arguments: str = ""
    """What its task was run with. With others, another question under the same id is no rerun."""
    bookmark: Bookmark | None = None
    """Given only if no run that is appended, of another eval or model, could change these runs."""


Imported: TypeAlias = ImportedRun | SourceFacts | InputError


class Importer(Configurable, Protocol):
    """A reader of another tool's recordings, chosen by a file's content or by `--format`."""

    name: str
    suffixes: Sequence[str] = ()
    """Of its files, in lower case. An unclaimed one in a folder is reported as skipped."""

    @abstractmethod
    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        """Return the files that make up the source at `path`, or none if it has another format.

        `head` is the first 64 KiB of a file, unzipped and as UTF-8, and empty for a folder. An
        exception is reported only if no other importer takes the path.
        """

    @abstractmethod
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        """Yield the runs of the source at `path`, and at most one `SourceFacts`.

        Yield an `InputError` for one bad record. If the record names its slot, yield a run without
        a recording next to it or with its `place`, or else every gate fails. Raise it to refuse the
        whole source.
        """

    def read_on(self, path: Path, options: ImportOptions, bookmark: Bookmark) -> Iterator[Imported]:
        """Yield what `read` would of all that follows a bookmark. What precedes it is unchanged.

        It is called only on an importer that gave the bookmark. Unless it gives another, and the
        new runs are of other evals or models, `read` is called after all.
        """
        return iter(())

    def claims_leftover(self, path: Path, head: bytes, options: ImportOptions) -> bool:
        """Return whether to read a file that no importer claims, such as one of failed runs."""
        return False

    def is_damaged(self, path: Path, head: bytes) -> bool:
        """Return whether an unclaimed file in a folder is a broken one of its own, so an error."""
        return False

    def explain(self, path: Path, head: bytes) -> str:
        """Return what to tell the user of a file that no importer reads, or nothing."""
        return ""


def encode_checked(run: ImportedRun, recording: Recording) -> bytes:
    """Encode a recording, or raise `InputError` if it is too large or deep to read back."""
    calls = recording.tools()
    check_size([*(each.text for each in recording.messages()), *(each.content for each in calls)])
    level: list[Json] = [recording.data, recording.origin, *(s.value for s in run.scores.values())]
    level += (score.edit.value for score in run.scores.values() if score.edit)
    level += (value for call in calls for value in (call.input, call.content, call.error))
    for _ in range(MAX_DEPTH):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
        if not level:
            break
    else:
        raise InputError(f"This record nests more than {MAX_DEPTH} levels deep.")
    if not 0 <= (run.started_at or 0) < _YEAR_9999:
        raise InputError("This record's start time is before 1970, or is not a time.")
    return recording.encode()


def microseconds(time: object) -> int | None:
    """Read an ISO 8601 time. One without a zone is UTC."""
    if not isinstance(time, str) or not time:
        return None
    moment = datetime.fromisoformat(time)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)
