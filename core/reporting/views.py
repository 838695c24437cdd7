"""Records as people and exporters read them, with their blobs resolved."""

from dataclasses import dataclass, field

from openeval.core.codec import Address, Json
from openeval.core.judging.judgment import CriterionScore
from openeval.core.recording.model import Response, ToolCall


@dataclass(frozen=True, kw_only=True)
class EvalRunSummary:
    id: str
    eval: str
    model: str
    repetition: int
    state: str
    selected: bool
    position: int
    started_at: int | None
    elapsed_ms: float | None
    cost_usd: float | None
    replaces: str | None
    scores: dict[str, float | None]
    """From the selected judgments, with overrides in force."""


@dataclass(frozen=True, kw_only=True)
class JudgeRunView:
    id: str
    judge: str
    state: str
    selected: bool
    purpose: str
    position: int
    scores: dict[str, CriterionScore]
    value: float | None
    output: Json
    error: str | None
    model: str | None
    cost_usd: float | None
    tokens: Json
    started_at: int | None
    elapsed_ms: float | None
    spec: Address | None
    version: str | None
    distribution: str | None
    source: dict[str, Address]
    """The frozen files, by path."""
    source_text: str | None = None
    """The judge's own file. Like `log` and `transcript`, it is left out of bulk reads."""
    log: str = ""
    transcript: list[Json] = field(default_factory=list)
    verifications: list[Json] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class OverrideView:
    criterion: str
    value: float | None
    lifted: bool
    in_force: bool
    reason: str | None
    actor: str
    position: int
    time: int


@dataclass(frozen=True, kw_only=True)
class EvalRunView(EvalRunSummary):
    error: str | None
    recording: Address | None
    native: Address | None
    prompt: str
    response: Response
    messages: list[dict[str, Json]]
    tools: list[ToolCall]
    trace: list[str]
    """The ids of messages and tool calls, in recorded order."""
    data: dict[str, Json]
    gaps: list[str]
    workspace: dict[str, Address]
    metrics: dict[str, Json]
    judgments: list[JudgeRunView]
    overrides: list[OverrideView]
