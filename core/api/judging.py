"""What judges use."""

from openeval.core.benchmark.contracts import JudgeFile
from openeval.core.benchmark.criteria import CriterionDefinition, declared_criteria
from openeval.core.benchmark.templates import fill
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.extensions.registry import Plugin, Registry
from openeval.core.judging.context import FrozenSource, JudgeContext
from openeval.core.judging.judge import FileJudge, Judge
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.judging.run import JudgeJob, JudgeOutcome, Judging
from openeval.core.models.meter import Meter
from openeval.core.models.types import (
    Call,
    Connection,
    Model,
    ModelConfig,
    ModelRef,
    Provider,
    Reply,
    ToolSpec,
    Turn,
)
from openeval.core.recording.citations import Citation
from openeval.core.recording.metrics import Activity, Usage
from openeval.core.recording.model import Message, NativeEvent, Recording, ToolCall
from openeval.core.recording.workspace import FileEntry, Workspace
from openeval.core.text import as_text

__all__ = [
    "Activity",
    "BenchmarkRun",
    "Call",
    "Citation",
    "Connection",
    "CriterionDefinition",
    "CriterionScore",
    "EvalRun",
    "FileEntry",
    "FileJudge",
    "FrozenSource",
    "Judge",
    "JudgeContext",
    "JudgeDetail",
    "JudgeFile",
    "JudgeJob",
    "JudgeOutcome",
    "JudgeRun",
    "Judging",
    "Judgment",
    "Message",
    "Meter",
    "Model",
    "ModelConfig",
    "ModelRef",
    "NativeEvent",
    "Plugin",
    "Provider",
    "Recording",
    "Registry",
    "Reply",
    "ToolCall",
    "ToolSpec",
    "Turn",
    "Usage",
    "Workspace",
    "as_text",
    "declared_criteria",
    "fill",
]
