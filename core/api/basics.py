"""What every kind of plugin uses: the hook marker, errors, files and the codec."""

from openeval.core.benchmark.contracts import Loader
from openeval.core.codec import (
    Address,
    Json,
    ReadBlob,
    address_of,
    decode_text,
    dumps,
    encode_text,
    loads,
    strict_json,
)
from openeval.core.errors import (
    BudgetSpent,
    ConfirmationNeeded,
    ContextOverflow,
    InputError,
    InvalidJudgment,
    ModelError,
    OpenEvalError,
    PluginError,
    StopRun,
    StoreError,
    suggestion,
)
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.secrets import mask_keys, provider_keys
from openeval.core.extensions.hooks import hookimpl
from openeval.core.text import decode_file, parse_json, read_bytes, read_text

__all__ = [
    "Address",
    "BlobBuffer",
    "BudgetSpent",
    "ConfirmationNeeded",
    "ContextOverflow",
    "InputError",
    "InvalidJudgment",
    "Json",
    "Loader",
    "ModelError",
    "OpenEvalError",
    "PluginError",
    "ReadBlob",
    "StopRun",
    "StoreError",
    "address_of",
    "decode_file",
    "decode_text",
    "dumps",
    "encode_text",
    "hookimpl",
    "loads",
    "mask_keys",
    "parse_json",
    "provider_keys",
    "read_bytes",
    "read_text",
    "strict_json",
    "suggestion",
]
