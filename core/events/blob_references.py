"""Which blobs an event names, and which blobs those name in turn."""

from collections.abc import Iterator
from typing import TypeAlias

from openeval.core.codec import Address, loads
from openeval.core.events.payloads import (
    BatchClosed,
    BatchPlanned,
    JudgeRun,
    LogNoted,
    Payload,
    TextRedacted,
)

Reference: TypeAlias = tuple[str, Address]
"""A kind of blob, and an address."""

LEAF = "leaf"
UNCITED = "uncited"
"""The kind of a judge run's detail where the recordings that it cites are not to be followed."""
_SOLE_KEYS = {"recording": b'"workspace"', UNCITED: b'"attachments"'}
"""The kinds that name blobs under only one key. Most lack it, and then need no decoding."""
_FIELDS = {
    **{
        name: name
        for name in ("definition", "recording", "setup", "environment", "spec", "detail", "files")
    },
    **dict.fromkeys(
        ("prompt", "data", "error", "native", "reason", "report", "receipt", "faults", "reads"),
        LEAF,
    ),
    "over": "definition",
    "manifest": LEAF,
    "access": LEAF,
    "extract": LEAF,
    "statement": LEAF,
    "signature": LEAF,
    "criterion_text": LEAF,
}


def named_by(payload: Payload) -> Iterator[Reference]:
    """Yield the blobs that an event names."""
    for name, value in vars(payload).items():
        if value and name in _FIELDS:
            yield _FIELDS[name], value
    if isinstance(payload, JudgeRun):
        yield from ((LEAF, value) for value in payload.tags.values() if value)
    if isinstance(payload, LogNoted):
        yield from ((LEAF, part) for part in payload.claims)
    if isinstance(payload, BatchPlanned | BatchClosed):
        yield from ((LEAF, part) for part in payload.parts)
    if isinstance(payload, TextRedacted):
        yield from ((LEAF, new) for new in payload.replaced.values())


def named_in(kind: str, blob: bytes) -> Iterator[Reference]:
    """Yield the blobs that a blob names. Its `kind` must not be `LEAF`."""
    if _SOLE_KEYS.get(kind, b"") not in blob:
        return
    value = loads(blob)
    if kind == "definition":
        yield from ((LEAF, file) for file in value.get("files", {}).values())
        yield from (("setup", setup) for setup in value.get("models", {}).values())
        for folder in value["folders"].values():
            yield from (("spec", judge["spec"]) for judge in folder["judges"])
            yield from ((LEAF, file) for file in folder.get("stand_ins", {}).values())
            for part in ("prompt", "system", "cases", "environment"):
                if part in folder:
                    yield part if part == "environment" else LEAF, folder[part]
    elif kind in ("detail", UNCITED):
        yield from ((LEAF, each) for each in value.get("attachments", ()))
        scores = (*value.get("scores", {}).values(), *value.get("tags", {}).values())
        for score in scores if kind == "detail" else ():
            yield from (
                ("recording", c["recording"]) for c in score["evidence"] if "recording" in c
            )
    elif kind == "snapshot":
        yield from ((LEAF, entry["sha256"]) for entry in value if "sha256" in entry)
    elif kind == "files":
        yield from ((LEAF, each) for each in value.values())
    else:
        yield from ((LEAF, each) for each in value.get("code", {}).values())
        if "shared_inputs" in value:
            yield "files", value["shared_inputs"]
        key, inner = {
            "spec": ("files", LEAF),
            "setup": ("sources", LEAF),
            "environment": ("trees", "snapshot"),
            "recording": ("workspace", "snapshot"),
        }[kind]
        yield from ((inner, each) for each in value.get(key, {}).values())
