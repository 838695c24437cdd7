from .core.benchmark.box_limits import BoxLimit
from .core.benchmark.criteria import CriterionDefinition, declared_criteria
from .core.benchmark.definition import Definition, Environment, Folder, JudgeRef, JudgeSpec, Reads
from .core.benchmark.dotenv_file import read_dotenv
from .core.benchmark.live_files import LiveFiles, digest_of, outside_digest
from .core.benchmark.releases import Releases
from .core.benchmark.returned_tags import returned_tags
from .core.benchmark.rows import Shape
from .core.benchmark.rubric import parse_instructions, rename_metric_headings, rubric_lines, setting_value
from .core.benchmark.run_reads import WHOLE_ROW, column_digests
from .core.benchmark.settings import Argv, Table, Variable
from .core.benchmark.table_rows import text_rows
from .core.benchmark.tags import ReturnedTags, tags_named
from .core.benchmark.templates import fill
from .core.benchmark.user_code import is_user_file, tree_essence, user_modules
from .core.benchmark.withholding import CODE_SUFFIXES
from .core.codec import Address, ReadBlob, address_of, compact, content_digest, decode_text, dumps, encode_text, loads, strict_json
from .core.errors import Blocked, BudgetSpent, InvalidJudgment, Outage, causes, users_traceback
from .core.events.blob_buffer import BlobBuffer
from .core.events.ids import clean_id, derived_id
from .core.events.payloads import EvalRunState, JudgeRunState, ScoreOverridden, SelectionChanged, SnapshotNamed, SourceMigrated
from .core.events.scores import NOT_APPLICABLE, score_text
from .core.events.secret_files import is_env_file, may_hold_credentials
from .core.events.secret_marks import ANY_SECRET
from .core.events.secrets import is_secret, mask_keys, provider_keys, without_secrets
from .core.events.slots import Slot, SlotKey
from .core.extensions.members import member
from .core.importing.migration import Destination, FinalMigration, IntegrityChecks, MigrationChain, MigrationSource, SourceContents, SourceMoment, SourceRun, find_chain, kept_path, same_score
from .core.importing.records import Bookmark, Imported, microseconds
from .core.judging.context import FrozenSource, require_answer
from .core.judging.judgment import JudgeDetail, score_value
from .core.judging.run import JudgeJob, JudgeOutcome, Judging
from .core.judging.watched_data import WatchedData
from .core.models.batch_api import BatchApi, BatchGone, BatchProvider, BatchRequest, BatchResult, ListedBatch
from .core.models.cost import Cost
from .core.models.faults import is_passing, prompt_fault, require_whole_prompt, too_long
from .core.models.meter import Meter
from .core.models.tool_loop import Tool, ToolError, tool_loop
from .core.models.types import Api, ModelRef, Search
from .core.models.wallet import Account, Charge, Quote, current_account
from .core.models.web_search import PAUSED, WEB_SEARCH
from .core.models.written_calls import WRITTEN, written_calls
from .core.recording.chat_messages import content_text, record_call, result_text, split_reasoning
from .core.recording.citations import Citation
from .core.recording.content_parts import first_of
from .core.recording.evidence import Evidence, LEGACY_RENDERING
from .core.recording.file_trees import files_under, snapshot_tree, walk_tree
from .core.recording.finish_reasons import finish_gaps, reply_state
from .core.recording.legacy_rendering import js_json
from .core.recording.message_shapes import is_message, is_reply
from .core.recording.metrics import Activity, measure
from .core.recording.model import MAX_RECORD_BYTES, NativeEvent
from .core.recording.workspace import FileEntry, WORKSPACE, decode_snapshot, decode_tree, encode_snapshot, write_tree
from .core.reporting.cells import inert_cell
from .core.reporting.charts import CHARTS, to_png
from .core.reporting.outcomes import CountedScore
from .core.running.candidate import CandidateOutcome, check_price, preparing_programs
from .core.running.conversations import open_conversation
from .core.running.executor import Pool, Requirements
from .core.running.functions import as_prompt, bind, failure_of, new_messages, plain_answer, record_answer
from .core.running.host import Host
from .core.running.sandbox import BoxSpec, INPUTS, Log, NOT_FOUND, OverLimit, SandboxError, Serve, Sink, has_program, offload, require_room, succeeds
from .core.running.sandbox_choice import Isolation, isolation_of, private_paths
from .core.running.verify import verify
from .core.scoring.aggregate import Bounds, ModelScore
from .core.scoring.diff import CAUSES
from .core.scoring.statistics.totals import signed_points
from .core.scoring.weighting import penalty_mark
from .core.text import HEAD_BYTES, decode_file, first_few, head_of, one_line, open_text, open_utf8, read_bytes, read_utf8

__all__ = [
    "ANY_SECRET", "CAUSES", "CHARTS", "CODE_SUFFIXES", "HEAD_BYTES", "INPUTS", "LEGACY_RENDERING",
    "MAX_RECORD_BYTES", "NOT_APPLICABLE", "NOT_FOUND", "PAUSED", "WEB_SEARCH", "WHOLE_ROW",
    "WORKSPACE", "WRITTEN", "Account", "Activity", "Address", "Api", "Argv", "BatchApi",
    "BatchGone", "BatchProvider", "BatchRequest", "BatchResult", "BlobBuffer", "Blocked", "Bookmark",
    "Bounds", "BoxLimit", "BoxSpec", "BudgetSpent", "CandidateOutcome", "Charge", "Citation", "Cost",
    "CountedScore", "CriterionDefinition", "Definition", "Destination", "Environment",
    "EvalRunState", "Evidence", "FileEntry", "FinalMigration", "Folder", "FrozenSource", "Host",
    "Imported", "IntegrityChecks", "InvalidJudgment", "Isolation", "JudgeDetail", "JudgeJob",
    "JudgeOutcome", "JudgeRef", "JudgeRunState", "JudgeSpec", "Judging", "ListedBatch", "LiveFiles",
    "Log", "Meter", "MigrationChain", "MigrationSource", "ModelRef", "ModelScore", "NativeEvent",
    "Outage", "OverLimit", "Pool", "Quote", "ReadBlob", "Reads", "Releases", "Requirements",
    "ReturnedTags",
    "SandboxError", "ScoreOverridden", "Search", "SelectionChanged", "Serve", "Shape", "Sink",
    "Slot", "SlotKey", "SnapshotNamed", "SourceContents", "SourceMigrated", "SourceMoment",
    "SourceRun", "Table", "Tool", "ToolError", "Variable", "WatchedData", "address_of", "as_prompt",
    "bind", "causes", "check_price", "clean_id", "column_digests", "compact", "content_digest",
    "content_text", "current_account", "declared_criteria", "decode_file", "decode_snapshot",
    "decode_text", "decode_tree", "derived_id", "digest_of", "dumps", "encode_snapshot",
    "encode_text", "failure_of", "files_under", "fill", "find_chain", "finish_gaps", "first_few",
    "first_of",
    "has_program", "head_of", "inert_cell", "is_env_file", "is_message", "is_passing", "is_reply",
    "is_secret", "is_user_file", "isolation_of", "js_json", "kept_path", "loads", "mask_keys",
    "may_hold_credentials", "measure", "member", "microseconds", "new_messages", "offload",
    "one_line", "open_conversation", "open_text", "open_utf8", "outside_digest",
    "parse_instructions", "penalty_mark", "plain_answer", "preparing_programs", "private_paths",
    "prompt_fault", "provider_keys", "read_bytes", "read_dotenv", "read_utf8", "record_answer",
    "record_call", "rename_metric_headings", "reply_state", "require_answer", "require_room",
    "require_whole_prompt", "result_text", "returned_tags", "rubric_lines", "same_score",
    "score_text", "score_value", "setting_value", "signed_points", "snapshot_tree",
    "split_reasoning", "strict_json", "succeeds", "tags_named", "text_rows", "to_png", "too_long",
    "tool_loop", "tree_essence", "user_modules", "users_traceback", "verify", "walk_tree",
    "without_secrets", "write_tree", "written_calls",
]  # fmt: skip
