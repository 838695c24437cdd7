"""Everything that can happen to a store.

Payloads hold ids, numbers and addresses; free text is in blobs. They are flat, and a field at its
default is not stored, so a default never changes once released.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import ClassVar, Literal, TypeAlias

from openeval.core.codec import Address, Json, compact, loads, restore
from openeval.core.errors import StoreError
from openeval.core.events.scores import Score
from openeval.core.events.slots import Slot, SlotKey

GENESIS = bytes(32)

BoxLimitState = Literal["memory_limited", "disk_limited", "process_limited"]
LimitState = Literal["timed_out", "cost_limited", "output_limited", BoxLimitState]
EvalRunState = Literal[
    "completed", "crashed", "truncated", LimitState, "stopped", "failed", "blocked", "interrupted"
]
"""`crashed` is the candidate's own failure, and `truncated` an answer cut at its token limit.
`blocked` is a provider's filter. `failed` is anyone else's failure, or one whose owner is unknown.
"""
JudgeRunState = Literal["completed", "failed", "timed_out", "interrupted", "outage", "undecided"]
"""The last three are not the judge's failures: the operation stopped, the provider was down, or
its early checks did not stop the run.
"""
BatchEnding = Literal["collected", "lost", "unsent", "forgotten"]
"""`lost` is collected as far as the provider still had the results. `unsent` was never created."""
OperationState = Literal["completed", "stopped"]
Purpose = Literal["score", "preview", "calibration"]
AdoptionCause = Literal["adopted", "reverted", "merged"]
SelectionCause = Literal[
    AdoptionCause, "recorded", "judged", "imported", "selected", "models", "migrated"
]


class Payload:
    """What an event says. Each subclass is stored under its `TYPE` and `VERSION`."""

    TYPE: ClassVar[str]
    VERSION: ClassVar[int] = 1


@dataclass(frozen=True)
class BenchmarkRunCreated(Payload):
    """A benchmark run began. It is the event's `run`."""

    TYPE = "benchmark_run_created"
    alias: str | None = None
    """A migrated folder's name."""
    created_at: int | None = None
    files: Address | None = None
    """A map from names to the addresses of a source's original files."""
    home: list[str] = field(default_factory=list)
    """Digests that tell the folder it was started in from others."""
    sources: list[str] = field(default_factory=list)
    """Runs that its benchmark once shared with another. It may reuse their results."""


@dataclass(frozen=True)
class HomeChanged(Payload):
    """The benchmark run's folder moved, or became known."""

    TYPE = "home_changed"
    home: list[str]


@dataclass(frozen=True)
class DefinitionAdopted(Payload):
    """The benchmark run took `definition` as its evals, models and judges."""

    TYPE = "definition_adopted"
    definition: Address
    over: Address | None = None
    """After a revert, the definition on disk that was set aside. Unedited, it stays aside."""
    reason: Address | None = None
    cause: AdoptionCause = "adopted"
    command: str | None = None
    """The command that found the files edited, if it plans work."""


@dataclass(frozen=True)
class OperationStarted(Payload):
    """A command announced the work that it is about to do."""

    TYPE = "operation_started"
    command: str
    candidates: int = 0
    judgments: int = 0
    """Includes the judgments that will follow the candidates."""
    estimate_usd: float | None = None
    request: str | None = None
    """A digest of the command, if it asks for work anew. A repeat has the same."""
    resumes: bool = False
    """It takes up the unfinished work of the last operation with this `request`."""
    limited_to: str | None = None
    """A digest of the options that may have kept pending work out of it, if any did."""
    purpose: Purpose = "score"
    concurrency: int = 0
    """How many paid jobs may be at work at once."""


@dataclass(frozen=True)
class OperationFinished(Payload):
    """The announced work ended. A killed operation has no such event."""

    TYPE = "operation_finished"
    state: OperationState
    deferred: int = 0
    """How much of the announced work is left undone. It includes the next two."""
    waiting: int = 0
    """How much waits in open batches."""
    unanswered: int = 0
    """How much failed without a result, since its batch brought no reply."""
    ceiling_usd: float | None = None
    """The ceiling, if it held work back."""


@dataclass(frozen=True)
class SpendingNoted(Payload):
    """All that the operation has spent beside its results' costs. It replaces its earlier notes.

    Each figure is under the model being tested, or under "" for judges.
    """

    TYPE = "spending_noted"
    usd: dict[str, float] = field(default_factory=dict)
    """Billed to jobs that are still at work or were cut off, and for batches that it collected.

    It is negative where its results were made of replies that an earlier operation collected.
    """
    at_least: list[str] = field(default_factory=list)
    """Whose bill may be higher: all who pay, until the end, and then any with a lost reply."""


@dataclass(frozen=True)
class BatchPlanned(Payload):
    """Requests are about to go to a provider as one batch. From now on they may be billed."""

    TYPE = "batch_planned"
    id: str
    model: str
    payer: str
    requests: int
    manifest: Address
    """Each request's id, with digests of the job that made it."""
    parts: list[Address]
    """The requests' texts, by id."""
    access: Address
    """The model's address and price, and the name of its key."""
    account: str
    estimate_usd: float | None = None
    held_usd: float | None = None
    """What it reserved under `ceiling_usd`, that of the operation which sent it."""
    ceiling_usd: float | None = None


@dataclass(frozen=True)
class BatchSubmitted(Payload):
    """The provider has a batch, and knows it as `handle`."""

    TYPE = "batch_submitted"
    id: str
    handle: str


@dataclass(frozen=True)
class BatchClosed(Payload):
    """A batch holds no request any longer. Those without a reply may be sent again."""

    TYPE = "batch_closed"
    id: str
    state: BatchEnding
    replies: int = 0
    cost_usd: float | None = None
    """None is unknown. It counts through a `SpendingNoted`, until results take it over."""
    manifest: Address | None = None
    """The ids in each of `parts`."""
    parts: list[Address] = field(default_factory=list)
    """The replies, by the ids of their requests."""
    error: Address | None = None


@dataclass(frozen=True)
class BatchRepliesUsed(Payload):
    """Results were made of some of a batch's replies, which answer no further job."""

    TYPE = "batch_replies_used"
    id: str
    requests: list[str]


@dataclass(frozen=True)
class EvalRunStarted(Payload):
    """A candidate began work on a slot. The `EvalRun` with this `id` gives the outcome."""

    TYPE = "eval_run_started"
    id: str
    eval: str
    model: str
    repetition: int


@dataclass(frozen=True)
class EvalRun(Payload):
    """One candidate execution of an eval."""

    TYPE = "eval_run_recorded"
    id: str
    eval: str
    model: str
    repetition: int
    state: EvalRunState = "completed"
    recording: Address | None = None
    size: int = 0
    """Of the recording, in bytes."""
    has_evidence: bool = True
    """False when the candidate never got to act. Such a run is unresolved, and is not judged."""
    setup: Address | None = None
    environment: Address | None = None
    prompt: Address | None = None
    """With `setup` and `environment`, the fingerprint's inputs. An imported run has none."""
    limits: dict[str, float] = field(default_factory=dict)
    started_at: int | None = None
    elapsed_ms: float | None = None
    cost_usd: float | None = None
    """None is unknown, never free."""
    error: Address | None = None
    replaces: str | None = None
    source: str | None = None
    native: Address | None = None
    files: Address | None = None
    served_by: list[str] = field(default_factory=list)
    """The model names that its replies reported."""
    copy_of: str | None = None
    """The run of a renamed eval that it repeats, at no cost."""
    reads: Address | None = None
    """The files, and the columns of its case, that it was seen to read."""
    stopped_early: bool = False
    """Whether its judges' early checks ended it."""
    batched: bool = False
    """Whether its replies came in batches, at their price."""
    extract: Address | None = None
    extract_row: int = 0
    """Where filters find its recording's short data and metrics. Without one they read that."""
    billed_by: list[str] = field(default_factory=list)
    """The models that it asked, unless that was `model` alone."""

    @property
    def is_cut_off(self) -> bool:
        """Whether early checks ended it, also where the first release migrated it unmarked."""
        return self.stopped_early or bool(self.state == "stopped" and self.setup and self.files)

    @property
    def slot(self) -> SlotKey:
        """The slot that it was made for."""
        return SlotKey(self.eval, self.model, self.repetition)

    @property
    def version(self) -> list[Address | None]:
        """The inputs of its fingerprint."""
        return [self.setup, self.environment, self.prompt]


@dataclass(frozen=True)
class JudgeRun(Payload):
    """One judge's grading of one recording."""

    TYPE = "judge_run_recorded"
    id: str
    eval_run: str
    judge: str
    state: JudgeRunState = "completed"
    scores: Mapping[str, Score] = field(default_factory=dict)
    detail: Address | None = None
    """A `JudgeDetail`: reasons, citations, logs and the judge's transcript."""
    spec: Address | None = None
    data: Address | None = None
    """With `spec`, the fingerprint's inputs: the case's row. Imported data is in the recording."""
    purpose: Purpose = "score"
    model: str | None = None
    cost_usd: float | None = 0
    started_at: int | None = None
    elapsed_ms: float | None = None
    part_of: str | None = None
    """The source's JudgeRun, where a migrated hybrid one holds two judgments."""
    native: Address | None = None
    files: Address | None = None
    reads: Address | None = None
    """What the judge read beside its spec: files, and keys of the case that were absent."""
    metrics: dict[str, float] = field(default_factory=dict)
    """An imported judgment's numbers that are no scores."""
    checks: int = 0
    """How many early checks it made. Its output lists them."""
    of_stopped_run: bool = False
    """Whether the judge knew that the run was stopped early. Its null then asks for a new run."""
    batched: bool = False
    """Whether its replies came in batches, at their price."""
    tags: dict[str, Address | None] = field(default_factory=dict)
    """Each tag's value, in a blob so that it can be redacted. None is unresolved."""

    @property
    def version(self) -> list[Address | None]:
        """The inputs of its fingerprint."""
        return [self.spec, self.data]

    @property
    def selectable(self) -> bool:
        """Whether a slot may select it."""
        return self.state == "completed" and self.purpose != "calibration"


@dataclass(frozen=True)
class SelectionChanged(Payload):
    """Slots changed what they select. Each is listed whole, so that replay never plans."""

    TYPE = "selection_changed"
    cause: SelectionCause
    slots: list[list[Json]]
    reason: Address | None = None

    @classmethod
    def of(
        cls,
        cause: SelectionCause,
        slots: Iterable[tuple[SlotKey, Slot]],
        reason: Address | None = None,
    ) -> "SelectionChanged":
        """Build the payload from each slot's new state."""
        return cls(cause, [[*key, compact(slot)] for key, slot in slots], reason)

    def outcomes(self) -> Iterator[tuple[SlotKey, Slot]]:
        """Yield each slot's key and new state."""
        for eval_id, model, repetition, slot in self.slots:
            yield SlotKey(eval_id, model, repetition), restore(Slot, slot)


@dataclass(frozen=True)
class ScoreOverridden(Payload):
    """A person set one criterion's score (None is unresolved), or `lifted` that override."""

    TYPE = "score_overridden"
    eval_run: str
    criterion: str
    value: Score = None
    lifted: bool = False
    reason: Address | None = None
    actor: str | None = None
    """Who decided it, where a merge or a revert copied the decision."""
    wording: str | None = None
    """For a case's own criterion, a digest of the text that the person scored."""
    lapsed: bool = False
    """Whether it is lifted because the id came to name another text."""
    sense: str | None = None
    """For a criterion that a judge declares, its sign and a digest of its text, as in `Senses`."""


@dataclass(frozen=True)
class SampleDrawn(Payload):
    """`size` evals of each model were drawn at random, for people to label."""

    TYPE = "sample_drawn"
    id: str
    size: int
    seed: int
    manifest: Address
    """All of each model's evals, in the order in which they were drawn."""
    criteria: list[str] = field(default_factory=list)
    """What people are asked about beside the criteria that count."""


@dataclass(frozen=True)
class LabelGiven(Payload):
    """A person said what one criterion of a recording deserves. None takes their label back."""

    TYPE = "label_given"
    eval_run: str
    criterion: str
    actor: str
    value: Score = None
    reason: Address | None = None
    """Their note."""
    given_at: int | None = None
    """When they gave it, where a merge copied it."""
    criterion_text: Address | None = None
    """The text of a case's own criterion. The label is of that, whichever id it later has."""
    seen_at: int | None = None
    """For one from a table, the position of the draw from which that could be filled in."""
    sense: str | None = None
    """As in `ScoreOverridden`."""


@dataclass(frozen=True)
class ModelsChanged(Payload):
    """A person added or removed models. The lists are whole, and the files do not undo them."""

    TYPE = "models_changed"
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    reason: Address | None = None


@dataclass(frozen=True)
class RunMerged(Payload):
    """The event's benchmark run takes over the history of `source`."""

    TYPE = "run_merged"
    source: str
    reason: Address | None = None


@dataclass(frozen=True)
class SnapshotNamed(Payload):
    """A person gave this position of the log a name."""

    TYPE = "snapshot_named"
    name: str
    reason: Address | None = None
    native: Address | None = None


@dataclass(frozen=True)
class SnapshotSigned(Payload):
    """The holder of an SSH key signed `statement`, which gives a snapshot's head and scores."""

    TYPE = "snapshot_signed"
    name: str
    statement: Address
    signature: Address
    reason: Address | None = None


@dataclass(frozen=True)
class SourceImported(Payload):
    """Another tool's file or folder was imported, as `report` describes."""

    TYPE = "source_imported"
    id: str
    format: str
    report: Address
    native: Address | None = None
    reason: Address | None = None


@dataclass(frozen=True)
class LogNoted(Payload):
    """What a benchmark run now holds from one of another tool's logs, across its versions."""

    TYPE = "log_noted"
    id: str
    report: Address | None = None
    """Its path, version and problems, or None once the run holds nothing from it."""
    claims: list[Address] = field(default_factory=list)
    """Its claims to slots, in parts, which the versions of a growing log share."""
    reason: Address | None = None


@dataclass(frozen=True)
class InputFaultsNoted(Payload):
    """The input that a run could not read and cannot place. While there is any, no gate passes."""

    TYPE = "input_faults_noted"
    faults: Address | None = None
    """The whole list of messages, or None once all are mended."""


@dataclass(frozen=True)
class SourceMigrated(Payload):
    """An earlier run folder was migrated, as `receipt` describes."""

    TYPE = "source_migrated"
    id: str
    schema: int
    receipt: Address
    files: Address | None = None


@dataclass(frozen=True)
class TextRedacted(Payload):
    """A leaked text was masked in every blob that held it."""

    TYPE = "text_redacted"
    replaced: dict[Address, Address]
    """Old → new. Earlier events keep naming the old address, so the chain stands."""
    eval_runs: list[str] = field(default_factory=list)
    reason: Address | None = None


@dataclass(frozen=True)
class StoreRepaired(Payload):
    """A person accepted that part of the store is lost, as `report` describes."""

    TYPE = "store_repaired"
    report: Address
    """A list of messages."""
    lost_blobs: list[Address] = field(default_factory=list)
    reason: Address | None = None


PAYLOADS: dict[str, type[Payload]] = {kind.TYPE: kind for kind in Payload.__subclasses__()}

UPGRADES: dict[tuple[str, int], Callable[[Json], Json]] = {}
"""(type, version) → the function that gives the next version's fields. Events are not rewritten."""


def read_payload(kind: str, version: int, stored: bytes) -> Payload:
    """Decode a payload and upgrade it. Raises `StoreError` if a later release wrote it."""
    record = PAYLOADS.get(kind)
    if record is None or version > record.VERSION:
        raise StoreError(
            f"The store holds a '{kind}' event of version {version}, which this release does not "
            "know. Upgrade openeval-ledger."
        )
    fields = loads(stored)
    for older in range(version, record.VERSION):
        fields = UPGRADES[kind, older](fields)
    return restore(record, fields)


@dataclass(frozen=True)
class Event:
    """One entry of the log, which never changes.

    `position` counts from 1, with no gaps. `type` and `version` say how `payload` was stored. `run`
    is the benchmark run, `operation` the id of the command that appended it, and `actor` its user.
    No two events share a `key`. `hash` covers this event and all before it.
    """

    position: int
    type: str
    version: int
    run: str
    operation: str
    actor: str
    time: int
    """Of the append, in microseconds since 1970. It never decreases."""
    key: str | None
    payload: Payload
    hash: str


def chain_hash(previous: bytes, header: Iterable[object], payload: bytes) -> bytes:
    """Link an event to the one before it.

    `header` is the eight columns from position to key, none of which can hold a line feed.
    """
    position, kind, version, run, operation, actor, time, key = header
    lines = f"{position}\n{kind}\n{version}\n{run}\n{operation}\n{actor}\n{time}\n{key or ''}\n"
    return sha256(previous + lines.encode() + payload).digest()


Version: TypeAlias = Sequence[Address | None]
