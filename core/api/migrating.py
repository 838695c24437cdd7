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
    Destination,
    FinalMigration,
    IntegrityChecks,
    Migration,
    MigrationChain,
    MigrationSource,
    SourceContents,
    SourceMoment,
    SourceRun,
    find_chain,
    kept_path,
    same_score,
)
from openeval.core.judging.judgment import score_value
from openeval.core.models.cost import Cost
from openeval.core.recording.evidence import LEGACY_RENDERING, Evidence
from openeval.core.recording.file_trees import snapshot as snapshot_tree
from openeval.core.recording.legacy_rendering import js_json
from openeval.core.recording.metrics import measure
from openeval.core.recording.workspace import decode_snapshot, encode_snapshot

__all__ = [
    "LEGACY_RENDERING",
    "Cost",
    "Definition",
    "Destination",
    "Evidence",
    "FinalMigration",
    "Folder",
    "IntegrityChecks",
    "JudgeRef",
    "Migration",
    "MigrationChain",
    "MigrationSource",
    "ScoreOverridden",
    "SelectionChanged",
    "Slot",
    "SnapshotNamed",
    "SourceContents",
    "SourceMigrated",
    "SourceMoment",
    "SourceRun",
    "clean_id",
    "compact",
    "decode_snapshot",
    "derived_id",
    "encode_snapshot",
    "find_chain",
    "js_json",
    "kept_path",
    "measure",
    "same_score",
    "score_value",
    "snapshot_tree",
]
