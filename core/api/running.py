"""What candidates, executors and judges that are files use."""

from openeval.core.benchmark.contracts import AgentInputs
from openeval.core.benchmark.definition import Environment, JudgeSpec, Setup
from openeval.core.benchmark.rubric import (
    Rubric,
    parse_rubric,
    rename_metric_headings,
    rubric_criteria,
)
from openeval.core.events.slots import SlotKey
from openeval.core.models.tool_loop import Done, LoopExhausted, Tool, ToolError, tool_loop
from openeval.core.planning.fingerprints import content_digest
from openeval.core.recording.file_trees import files_under
from openeval.core.running.candidate import (
    Candidate,
    CandidateJob,
    CandidateOutcome,
    CandidateTask,
    LimitReached,
    run_candidate,
)
from openeval.core.running.executor import Executor, Pool, judge_in_process
from openeval.core.running.host import Host

__all__ = [
    "AgentInputs",
    "Candidate",
    "CandidateJob",
    "CandidateOutcome",
    "CandidateTask",
    "Done",
    "Environment",
    "Executor",
    "Host",
    "JudgeSpec",
    "LimitReached",
    "LoopExhausted",
    "Pool",
    "Rubric",
    "Setup",
    "SlotKey",
    "Tool",
    "ToolError",
    "content_digest",
    "files_under",
    "judge_in_process",
    "parse_rubric",
    "rename_metric_headings",
    "rubric_criteria",
    "run_candidate",
    "tool_loop",
]
