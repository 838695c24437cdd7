from .core.codec import content_digest
from .core.benchmark.live_files import digest_of
from .core.benchmark.live_files import outside_digest
from .core.benchmark.user_code import is_user_file
from .core.benchmark.user_code import tree_essence
from .core.benchmark.templates import fill
from .core.benchmark.returned_tags import returned_tags
from .core.benchmark.tags import ReturnedTags, tags_named
from .core.running.executor import Requirements, Pool
from .core.recording.workspace import write_tree, encode_snapshot, decode_snapshot, FileEntry, decode_tree, WORKSPACE
from .core.scoring.aggregate import Bounds, ModelScore
from .core.recording.file_trees import files_under, snapshot_tree, walk_tree
from .core.events.ids import derived_id, clean_id
from .core.importing.migration import same_score, SourceContents, Destination, SourceMoment, MigrationChain, SourceRun, find_chain, FinalMigration, kept_path, MigrationSource, IntegrityChecks
from .core.benchmark.box_limits import BoxLimit
from .core.running.sandbox import OverLimit, Serve, NOT_FOUND, INPUTS, Sink, SandboxError, BoxSpec, has_program, Log, offload, require_room
from .core.events.secrets import is_secret, mask_keys, provider_keys
from .core.running.sandbox import Serve, NOT_FOUND, INPUTS, Sink, SandboxError, BoxSpec, has_program, Log, offload, require_room
from .core.events.secrets import is_secret, mask_keys, provider_keys, without_secrets
from .core.events.secret_marks import ANY_SECRET
from .core.events.secret_files import is_env_file, may_hold_credentials
from .core.benchmark.dotenv_file import read_dotenv
from .core.running.sandbox_choice import private_paths, isolation_of, Isolation
from .core.benchmark.definition import Folder, Environment, JudgeSpec, Definition, JudgeRef
from .core.events.payloads import ScoreOverridden, SourceMigrated, EvalRunState, SelectionChanged, SnapshotNamed, JudgeRunState
from .core.codec import address_of, strict_json, loads, Address, ReadBlob, dumps, encode_text, decode_text, compact
from .core.benchmark.rubric import parse_instructions, setting_value
from .core.benchmark.rubric import rename_metric_headings, parse_rubric, rubric_lines
from .core.events.slots import Slot, SlotKey
from .core.models.types import Api, ModelRef, Search
from .core.models.web_search import PAUSED, WEB_SEARCH
from .core.benchmark.settings import Variable, Table, Argv
from .core.events.blob_buffer import BlobBuffer
from .core.running.candidate import check_price, preparing_programs, CandidateOutcome
from .core.recording.legacy_rendering import js_json
from .core.judging.context import FrozenSource, require_answer
from .core.text import HEAD_BYTES, read_bytes, decode_file, one_line, head_of, open_text, open_utf8, read_utf8
from .core.judging.judgment import JudgeDetail, score_value
from .core.models.tool_loop import tool_loop, ToolError, Tool
from .core.models.written_calls import WRITTEN, written_calls
from .core.recording.model import NativeEvent, MAX_RECORD_BYTES
from .core.benchmark.definition import Reads
from .core.benchmark.live_files import LiveFiles
from .core.benchmark.run_reads import WHOLE_ROW, column_digests
from .core.benchmark.user_code import user_modules
from .core.judging.watched_data import WatchedData
from .core.running.functions import as_prompt, new_messages, bind, failure_of, plain_answer, record_answer
from .core.running.conversations import open_conversation
from .core.models.meter import Meter
from .core.recording.finish_reasons import finish_gaps, reply_state
from .core.models.faults import is_passing, prompt_fault, require_whole_prompt
from .core.errors import users_traceback, Blocked, BudgetSpent, Outage
from .core.models.wallet import Account, Charge, Quote, current_account
from .core.recording.evidence import LEGACY_RENDERING, Evidence
from .core.recording.metrics import measure, Activity
from .core.scoring.statistics.totals import signed_points
from .core.models.cost import Cost
from .core.errors import InvalidJudgment
from .core.importing.records import Imported, microseconds
from .core.reporting.cells import inert_cell
from .core.reporting.charts import to_png, CHARTS
from .core.recording.citations import Citation
from .core.benchmark.criteria import declared_criteria, CriterionDefinition
from .core.judging.run import Judging, JudgeOutcome, JudgeJob
from .core.scoring.diff import CAUSES
from .core.reporting.outcomes import CountedScore
from .core.events.scores import NOT_APPLICABLE, score_text
from .core.scoring.weighting import penalty_mark
from .core.running.verify import verify
from .core.running.host import Host
from .core.recording.chat_messages import content_text, record_call, result_text, split_reasoning
from .core.recording.message_shapes import is_message, is_reply
from .core.benchmark.table_rows import text_rows
from .core.benchmark.rows import Shape
from .core.extensions.members import member
from .core.models.batch_api import BatchProvider, BatchApi, BatchRequest, BatchResult, ListedBatch, BatchGone

__all__ = [
    "ANY_SECRET", "CAUSES", "CHARTS", "HEAD_BYTES", "INPUTS", "LEGACY_RENDERING",
    "MAX_RECORD_BYTES", "NOT_APPLICABLE", "NOT_FOUND", "PAUSED", "WEB_SEARCH", "WHOLE_ROW",
    "WORKSPACE", "WRITTEN", "Account", "Activity", "Address", "Api", "Argv", "BatchApi",
    "BatchGone", "BatchProvider", "BatchRequest", "BatchResult", "BlobBuffer", "Blocked", "Bounds",
    "BoxLimit", "BoxSpec", "BudgetSpent", "CandidateOutcome", "Charge", "Citation", "Cost",
    "CountedScore", "CriterionDefinition", "Definition", "Destination", "Environment",
    "EvalRunState", "Evidence", "FileEntry", "FinalMigration", "Folder", "FrozenSource", "Host",
    "Imported", "IntegrityChecks", "InvalidJudgment", "Isolation", "JudgeDetail", "JudgeJob",
    "JudgeOutcome", "JudgeRef", "JudgeRunState", "JudgeSpec", "Judging", "ListedBatch", "LiveFiles",
    "Log", "Meter", "MigrationChain", "MigrationSource", "ModelRef", "ModelScore", "NativeEvent",
    "Outage", "OverLimit", "Pool", "Quote", "ReadBlob", "Reads", "Requirements", "SandboxError",
    "ScoreOverridden", "Search", "SelectionChanged", "Serve", "Shape", "Sink", "Slot", "SlotKey",
    "SnapshotNamed", "SourceContents", "SourceMigrated", "SourceMoment", "SourceRun", "Table",
    "Tool", "ToolError", "Variable", "WatchedData", "address_of", "as_prompt", "bind",
    "check_price", "clean_id", "column_digests", "compact", "content_digest", "content_text",
    "current_account", "declared_criteria", "decode_file", "decode_snapshot", "decode_text",
    "decode_tree", "derived_id", "digest_of", "dumps", "encode_snapshot", "encode_text",
    "failure_of", "files_under", "fill", "find_chain", "finish_gaps", "has_program", "head_of",
    "is_env_file", "is_message", "is_passing", "is_reply", "is_secret", "is_user_file",
    "inert_cell",
    "isolation_of", "js_json", "kept_path", "loads", "mask_keys", "may_hold_credentials", "measure",
    "member", "microseconds", "new_messages", "offload", "one_line", "open_conversation",
    "open_text", "open_utf8", "outside_digest", "parse_instructions", "parse_rubric",
    "penalty_mark", "plain_answer", "preparing_programs", "private_paths", "prompt_fault",
    "provider_keys", "read_bytes", "read_dotenv", "read_utf8", "record_answer", "record_call",
    "rename_metric_headings", "reply_state", "require_answer", "require_room",
    "require_whole_prompt", "result_text", "rubric_lines", "same_score", "score_text",
    "score_value", "setting_value", "signed_points", "snapshot_tree", "split_reasoning", "strict_json", "text_rows",
    "to_png", "tool_loop", "tree_essence", "user_modules", "users_traceback", "verify", "walk_tree",
    "without_secrets", "write_tree", "written_calls", "ReturnedTags", "returned_tags", "tags_named",
]  # fmt: skip
