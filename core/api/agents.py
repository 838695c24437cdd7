"""What sandboxes, and agents that run commands, use."""

from openeval.core.benchmark.settings import Argv, Table, Variable
from openeval.core.events.secrets import is_secret
from openeval.core.recording.file_trees import walk_tree
from openeval.core.recording.workspace import WORKSPACE, decode_tree, encode_snapshot, write_tree
from openeval.core.running.candidate import AgentFailed, check_price, preparing_programs
from openeval.core.running.executor import Requirements
from openeval.core.running.sandbox import (
    INPUTS,
    NOT_FOUND,
    Box,
    BoxSpec,
    Log,
    Sandbox,
    SandboxError,
    Serve,
    Sink,
    has_program,
    offload,
)
from openeval.core.running.sandbox_choice import Isolation, isolation_of, private_paths
from openeval.core.running.verify import verify

__all__ = [
    "INPUTS",
    "NOT_FOUND",
    "WORKSPACE",
    "AgentFailed",
    "Argv",
    "Box",
    "BoxSpec",
    "Isolation",
    "Log",
    "Requirements",
    "Sandbox",
    "SandboxError",
    "Serve",
    "Sink",
    "Table",
    "Variable",
    "check_price",
    "decode_tree",
    "encode_snapshot",
    "has_program",
    "is_secret",
    "isolation_of",
    "offload",
    "preparing_programs",
    "private_paths",
    "verify",
    "walk_tree",
    "write_tree",
]
