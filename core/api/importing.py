"""What importers use."""

from openeval.core.events.payloads import EvalRunState, JudgeRunState
from openeval.core.importing.records import (
    HumanEdit,
    Imported,
    ImportedRun,
    ImportedScore,
    Importer,
    ImportOptions,
    SourceFacts,
    SourceTotal,
    microseconds,
)
from openeval.core.recording.chat_messages import content_text, record_messages
from openeval.core.recording.model import MAX_RECORD_BYTES
from openeval.core.recording.recorder import Recorder

__all__ = [
    "MAX_RECORD_BYTES",
    "EvalRunState",
    "HumanEdit",
    "ImportOptions",
    "Imported",
    "ImportedRun",
    "ImportedScore",
    "Importer",
    "JudgeRunState",
    "Recorder",
    "SourceFacts",
    "SourceTotal",
    "content_text",
    "microseconds",
    "record_messages",
]
