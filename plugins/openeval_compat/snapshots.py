"""Reads snapshot files as a stream, because each holds every record that it selects."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from openeval import InputError, Json
from openeval.plugins._shared.json_stream import JsonStream
from openeval.plugins.openeval_compat.hashing import js_canonical
from openeval.plugins.openeval_compat.source import SourceStore
from openeval.unstable import IntegrityChecks, open_text

FOLDER = "maintenance/snapshots"
_RECORDS = ("evaluations", "judgments")


def read_snapshots(source: SourceStore, checks: IntegrityChecks) -> Iterator[tuple[str, Json]]:
    """Each intact snapshot's path and payload, less the records, which the database has too."""
    folder = source.folder.folder(FOLDER)
    for path in sorted(folder.glob("*.json")) if folder else ():
        name = f"{FOLDER}/{path.name}"
        checks.hashes += 1
        try:
            snapshot, actual = _read(source.folder.file(name))
            if not actual or snapshot.get("hash") != actual:
                raise InputError("The snapshot does not match its recorded hash.")
        except InputError as error:
            checks.gaps.append(f"{name}: {error.message} It is kept, but names no point.")
        else:
            yield name, source.convert("snapshots", snapshot)["payload"]


def _read(path: Path) -> tuple[Json, str | None]:
    snapshot, actual = {}, None
    with open_text(path) as file:
        stream = JsonStream(file, path)
        for key in _keys(stream):
            if key == "payload":
                snapshot[key], actual = _payload(stream)
            else:
                snapshot[key] = stream.value(key).value
    return snapshot, actual


def _keys(stream: JsonStream) -> Iterator[str]:
    return (stream.key() for _ in stream.elements("{", "}"))


def _payload(stream: JsonStream) -> tuple[Json, str]:
    """The hash takes members in sorted order, so their text waits in temporary files."""
    payload: dict[str, Json] = {}
    texts: dict[str, IO[bytes]] = {}
    with ExitStack() as files:
        for key in _keys(stream):
            text = texts[key] = files.enter_context(TemporaryFile())
            if key in _RECORDS:
                payload[key] = []
                text.write(b"[")
                for index, _ in enumerate(stream.elements("[", "]")):
                    text.write(b"," * bool(index) + js_canonical(stream.value(key).value).encode())
                text.write(b"]")
            else:
                payload[key] = stream.value(key).value
                text.write(js_canonical(payload[key]).encode())
        digest = sha256(b"{")
        for index, key in enumerate(json.loads(js_canonical(dict.fromkeys(texts)))):
            digest.update(f"{',' * bool(index)}{js_canonical(key)}:".encode())
            texts[key].seek(0)
            while part := texts[key].read(1 << 20):
                digest.update(part)
    digest.update(b"}")
    return payload, digest.hexdigest()
