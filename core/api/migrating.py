"""What migrations use."""

from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.codec import compact
from openeval.core.events.ids import clean_id, derived_id
from openeval.core.events.payloads import (
    ScoreOverridden,
    SelectionChanged,
    SnapshotNamed,
    SourceMigrated,
)
from openeval.core.events.slots import Slot
from openeval.core.importing.migration import (
    Chain,
    Checks,
    Destination,
    FinalMigration,
    Findings,
    Migration,
    SourceRecord,
    SourceRun,
    SourceStore,
    Stage,
    find_chain,
    same_score,
)
from openeval.core.importing.run_folder import RunFolder, inner_path, kept_path, write_kept
from openeval.core.judging.judgment import score_value
from openeval.core.models.cost import Cost
from openeval.core.recording.evidence import OPENEVAL_RENDERING, Evidence
from openeval.core.recording.file_trees import snapshot as snapshot_tree
from openeval.core.recording.legacy_rendering import (
    js_canonical,
    js_fingerprint,
    js_json,
    js_key_order,
    locale_order,
)
from openeval.core.recording.metrics import measure
from openeval.core.recording.workspace import decode_snapshot, encode_snapshot

__all__ = [
    "OPENEVAL_RENDERING",
    "Chain",
    "Checks",
    "Cost",
    "Definition",
    "Destination",
    "Evidence",
    "FinalMigration",
    "Findings",
    "Folder",
    "JudgeRef",
    "Migration",
    "RunFolder",
    "ScoreOverridden",
    "SelectionChanged",
    "Slot",
    "SnapshotNamed",
    "SourceMigrated",
    "SourceRecord",
    "SourceRun",
    "SourceStore",
    "Stage",
    "clean_id",
    "compact",
    "decode_snapshot",
    "derived_id",
    "encode_snapshot",
    "find_chain",
    "inner_path",
    "js_canonical",
    "js_fingerprint",
    "js_json",
    "js_key_order",
    "kept_path",
    "locale_order",
    "measure",
    "same_score",
    "score_value",
    "snapshot_tree",
    "write_kept",
]
