from .store.results import open, Results
from .core.extensions.hooks import hookimpl
from .core.extensions.options import Configurable
from .core.extensions.registry import Registry
from .core.codec import Json
from .core.errors import OpenEvalError, InputError, ModelError, ContextOverflow, StopRun, ConfirmationNeeded, PluginError, StoreError, suggestion
from .core.text import read_text, parse_json, as_text, escape_controls
from .core.recording.model import Recording, Message, ToolCall
from .core.recording.recorder import Recorder
from .core.recording.chat_messages import record_messages
from .core.recording.metrics import Usage
from .core.judging.judge import Judge, FileJudge
from .core.benchmark.contracts import JudgeFile, AgentInputs, Loader
from .core.judging.context import JudgeContext
from .core.judging.judgment import Judgment, CriterionScore
from .core.recording.workspace import Workspace
from .core.judging.verification import Verification
from .core.importing.records import Importer, ImportOptions, ImportedRun, ImportedScore, SourceFacts, SourceTotal, HumanEdit
from .core.reporting.exporter import Exporter, ExportSource
from .core.scoring.scorecard import Scorecard
from .core.reporting.outcomes import Outcome
from .core.reporting.views import EvalRunView
from .core.scoring.diff import Diff
from .core.events.payloads import Event, EvalRun, JudgeRun
from .core.running.candidate import Candidate, CandidateTask, CandidateJob, AgentFailed, LimitReached, run_candidate
from .core.models.types import Provider, Connection, ModelConfig, Turn, Reply, Call, ToolSpec
from .core.importing.migration import Migration
from .core.running.sandbox import Sandbox, Box
from .core.running.executor import Executor, judge_in_process

__all__ = [
    "AgentFailed", "AgentInputs", "Box", "Call", "Candidate", "CandidateJob", "CandidateTask",
    "Configurable",
    "ConfirmationNeeded", "Connection", "ContextOverflow", "CriterionScore", "Diff", "EvalRun",
    "EvalRunView", "Event", "Executor", "ExportSource", "Exporter", "FileJudge", "HumanEdit",
    "ImportOptions", "ImportedRun", "ImportedScore", "Importer", "InputError", "Json", "Judge",
    "JudgeContext", "JudgeFile", "JudgeRun", "Judgment", "LimitReached", "Loader", "Message",
    "Migration", "ModelConfig", "ModelError", "OpenEvalError", "Outcome", "PluginError", "Provider",
    "Recorder", "Recording", "Registry", "Reply", "Results", "Sandbox", "Scorecard", "SourceFacts",
    "SourceTotal", "StopRun", "StoreError", "ToolCall", "ToolSpec", "Turn", "Usage", "Verification",
    "Workspace", "as_text", "escape_controls", "hookimpl", "judge_in_process", "open", "parse_json",
    "read_text", "record_messages", "run_candidate", "suggestion",
]  # fmt: skip
__version__: str
