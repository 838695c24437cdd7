"""Records as people and exporters read them, with their blobs resolved."""

from dataclasses import dataclass, field

from openeval.core.codec import Address, Json
from openeval.core.events.payloads import EvalRunState, JudgeRunState, Purpose
from openeval.core.events.scores import Score
from openeval.core.judging.checks import Check
from openeval.core.judging.judgment import CriterionScore
from openeval.core.judging.tags import TagValue
from openeval.core.recording.model import Response, ToolCall
from openeval.core.reporting.early_stops import Saving


@dataclass(frozen=True, kw_only=True)
class EvalRunSummary:
    """An eval run in brief, as `list` gives it."""

    id: str
    eval: str
    model: str
    repetition: int
    state: EvalRunState
    selected: bool
    position: int
    started_at: int | None
    elapsed_ms: float | None
    cost_usd: float | None
    replaces: str | None
    scores: dict[str, Score]
    """Those that count, so none unless it is selected. One that nobody has scored is absent."""
    weights: dict[str, float] = field(default_factory=dict)
    """Of every criterion that counts in its eval. A negative one is a penalty's."""
    tags: dict[str, str | None] = field(default_factory=dict)
    """Those that count, so none unless it is selected. None is unresolved."""


@dataclass(frozen=True, kw_only=True)
class JudgeRunView:
    """A judge run with its scores and reasons, whether or not they count."""

    id: str
    judge: str
    state: JudgeRunState
    selected: bool
    purpose: Purpose
    position: int
    scores: dict[str, CriterionScore]
    value: float | None
    """What its own scores come to, by their weights."""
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
    checks: list[Check] = field(default_factory=list)
    """The early checks that it made, in order."""
    tags: dict[str, TagValue] = field(default_factory=dict)

    def given(self) -> dict[str, CriterionScore | TagValue]:
        """Return each score by its criterion, and each tag as `tag.NAME`."""
        return {**self.scores, **{f"tag.{name}": tag for name, tag in self.tags.items()}}


@dataclass(frozen=True, kw_only=True)
class OverrideView:
    """One setting or lifting of a person's score."""

    criterion: str
    value: Score
    lifted: bool
    in_force: bool
    reason: str | None
    actor: str
    position: int
    time: int
    lapsed: bool = False
    """Whether it is lifted because the id came to name another text."""


@dataclass(frozen=True, kw_only=True)
class EvalRunView(EvalRunSummary):
    """An eval run with its trace and all its judgments and overrides, as `show` gives it."""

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
    """The case's row as its judges saw it, or an imported sample's target and metadata."""
    gaps: list[str]
    workspace: dict[str, Address]
    metrics: dict[str, Json]
    judgments: list[JudgeRunView]
    overrides: list[OverrideView]
    scored_by: dict[str, str]
    """For a criterion of `scores`, the judge run whose score counts, unless it is overridden."""
    saving: Saving | None = None
    """What it took and may have saved, if it was stopped early."""
    criterion_names: dict[str, str] = field(default_factory=dict)
    """Of every criterion that counts in its eval. That of a case's own is its text."""
    tagged_by: dict[str, str] = field(default_factory=dict)
    """For one of `tags`, the judge run that gave it."""

    def tagger_of(self, name: str) -> JudgeRunView | None:
        """Return the judgment that counts for a tag."""
        judge_run = self.tagged_by.get(name)
        return next((each for each in self.judgments if each.id == judge_run), None)

    def tag_of(self, name: str) -> TagValue:
        """Return one of `tags` with its reason and evidence, or with why no judge has given it."""
        if judgment := self.tagger_of(name):
            return judgment.tags[name]
        selected = [each for each in self.judgments if each.selected]
        if len(givers := [each.judge for each in selected if name in each.tags]) > 1:
            return TagValue(None, f"Both {givers[0]} and {givers[1]} give this tag.")
        newest = {each.judge: each.error for each in self.judgments}
        errors = [newest[judge] for judge in sorted(newest.keys() - {s.judge for s in selected})]
        return TagValue(None, next(filter(None, [*errors, self.error]), "It is not judged yet."))

    def judgment_of(self, criterion: str) -> JudgeRunView | None:
        """Return the judgment that counts for a criterion."""
        judge_run = self.scored_by.get(criterion)
        return next((each for each in self.judgments if each.id == judge_run), None)

    def override_of(self, criterion: str) -> OverrideView | None:
        """Return the override that is in force for a criterion."""
        return next((o for o in self.overrides if o.in_force and o.criterion == criterion), None)

    def lapse_of(self, criterion: str) -> OverrideView | None:
        """Return the lapse of a criterion's override, unless a person has scored it since."""
        last = next((o for o in reversed(self.overrides) if o.criterion == criterion), None)
        return last if last and last.lapsed else None
