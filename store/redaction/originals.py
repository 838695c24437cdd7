"""Masks a text that kept originals hold in pieces, where no search of one blob finds it.

A large file is kept in parts, and SQLite splits a long value between pages. Every byte stays in
its place, so the parts that hold no piece are unchanged, and other files can go on sharing them.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval.core.codec import Address, ReadBlob, address_of, encode_text
from openeval.core.importing.migration import kept_path
from openeval.core.recording.redaction import Mask

_SQLITE = b"SQLite format 3\0"
_SHORTEST_PIECE = 8


def masked_originals(
    files: Mapping[str, Address], read_blob: ReadBlob, mask: Mask
) -> dict[Address, bytes]:
    """Return the new bytes of each blob that changes. They need no further `mask.blob`."""
    parts: defaultdict[str, list[Address]] = defaultdict(list)
    for name, address in sorted(files.items()):
        if name == kept_path(name) or name.rpartition("//")[2].isdigit():
            parts[kept_path(name)].append(address)
    masked: dict[Address, bytes] = {}
    for path, own in parts.items():
        if read_blob(own[0]).startswith(_SQLITE):
            masked |= _database(own, parts.get(f"{path}-wal", []), read_blob, mask)
        elif not (path.endswith("-wal") and path.removesuffix("-wal") in parts):
            masked |= _across_parts(own, read_blob, mask)
    return masked


def _across_parts(
    parts: Sequence[Address], read_blob: ReadBlob, mask: Mask
) -> dict[Address, bytes]:
    masked: dict[Address, bytes] = {}
    for pair in pairwise(parts):
        first, second = (masked.get(each) or read_blob(each) for each in pair)
        joined = first + second
        if spellings := set(_spellings(joined, mask)):
            for each in spellings:
                joined = joined.replace(each, b"*" * len(each))
            masked |= zip(pair, (joined[: len(first)], joined[len(first) :]), strict=True)
    return {address: new for address, new in masked.items() if new != read_blob(address)}


def _database(
    parts: Sequence[Address], log: Sequence[Address], read_blob: ReadBlob, mask: Mask
) -> Iterator[tuple[Address, bytes]]:
    """Mask every piece of the text in a database that holds it, in freed pages too."""
    spellings: set[bytes] = set()
    with TemporaryDirectory(prefix="openeval-") as scratch:
        for name, addresses in (("copy.db", parts), ("copy.db-wal", log)):
            with Path(scratch, name).open("wb") as file:
                for address in addresses:
                    file.write(data := read_blob(address))
                    spellings.update(_spellings(data, mask))
                    if address_of(data) != address:  # Masked before: its log may not replay.
                        spellings.add(encode_text(mask.text))
        try:
            for value in _values(Path(scratch, "copy.db")):
                spellings.update(_spellings(value, mask))
        except sqlite3.Error:  # What cannot be searched may hold the text.
            spellings.add(encode_text(mask.text))
    for address in (*parts, *log) if spellings else ():
        if (new := _without_pieces(old := read_blob(address), spellings)) != old:
            yield address, new


def _values(path: Path) -> Iterator[bytes]:
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA trusted_schema=OFF")
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        names = [name.replace('"', '""') for (name,) in tables]
        db.text_factory = bytes
        for name in names:
            cells = chain.from_iterable(db.execute(f'SELECT * FROM "{name}"'))
            yield from (cell for cell in cells if isinstance(cell, bytes))


def _spellings(data: bytes, mask: Mask) -> Iterator[bytes]:
    """Yield the text as `data` spells it, which may be with JSON's escapes."""
    if mask.blob(data) != data:
        text = data.decode("utf-8", "surrogateescape")
        for stars in re.finditer(r"\*+", mask.string(text)):
            if spelling := text[stars.start() : stars.end()].strip("*"):
                yield spelling.encode("utf-8", "surrogateescape")


def _without_pieces(data: bytes, spellings: Iterable[bytes]) -> bytes:
    """Mask each long enough piece of the spellings, by growing it from one whole block."""
    masked = bytearray(data)
    for spelling in spellings:
        shortest = min(_SHORTEST_PIECE, len(spelling))
        block = (shortest + 1) // 2
        for offset in range(0, len(spelling) - block + 1, block):
            for found in re.finditer(re.escape(spelling[offset : offset + block]), data):
                start, end = found.span()
                origin = start - offset
                while start > max(origin, 0) and data[start - 1] == spelling[start - 1 - origin]:
                    start -= 1
                limit = min(origin + len(spelling), len(data))
                while end < limit and data[end] == spelling[end - origin]:
                    end += 1
                if end - start >= shortest:
                    masked[start:end] = b"*" * (end - start)
    return bytes(masked)
