"""The messages between the pool and its workers. Both ends are our own processes."""

import pickle
from typing import Any

HEADER_BYTES = 8
LOG_NAME = "log"
_LONGEST_LOG = 256 << 10


def frame(*message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(HEADER_BYTES) + body


def unframe(body: bytes) -> Any:
    return pickle.loads(body)


def read_log(path: str) -> str:
    """What a judge printed. Of a flood, the start and the end."""
    with open(path, "rb") as file:
        text, size = file.read(_LONGEST_LOG), file.seek(0, 2)
        if size > _LONGEST_LOG:
            file.seek(size - _LONGEST_LOG // 2)
            cut = f"\n[{size - _LONGEST_LOG:,} bytes left out]\n".encode()
            text = text[: _LONGEST_LOG // 2] + cut + file.read()
    return text.decode("utf-8", "replace")
