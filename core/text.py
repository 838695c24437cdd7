"""Reads the text and JSON that others write, and makes text safe to show."""

import gzip
import io
import json
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_LE
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import webencodings

from openeval.core.codec import Json
from openeval.core.errors import InputError

MAX_FILE_BYTES = 512 << 20
HEAD_BYTES = 1 << 16
_MOST_PACKED = 200
"""How many times its own size a gzip file may unpack to, once that is over `MAX_FILE_BYTES`."""
_GZIP = b"\x1f\x8b"
_NOT_TEXT = "The file is not UTF-8. Save it as UTF-8."
_IN_EXCEL = ' In Excel, that is Save As with the type "CSV UTF-8".'


def read_bytes(path: Path) -> bytes:
    """Read a file, or raise `InputError` if it is unreadable or over `MAX_FILE_BYTES`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The file is larger than {MAX_FILE_BYTES >> 20} MiB.", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.", path) from None


def read_text(path: Path) -> str:
    """Return the text of the file at `path`, with no BOM and with line feeds for line ends.

    The file is UTF-8, or UTF-16 with a BOM, and may be packed with gzip. Raises `InputError`,
    naming the file, if it is unreadable, over 512 MiB or in another encoding.
    """
    return decode_file(read_utf8(path), path).replace("\r\n", "\n").replace("\r", "\n")


def decode_file(data: bytes, path: Path | str, line: int = 1) -> str:
    """Decode UTF-8, or UTF-16 with a BOM, that starts at `line` of `path`.

    Raises `InputError` at the first line that is neither.
    """
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "strict")[0]
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding).count("\n")
        is_table = str(path).lower().endswith((".csv", ".tsv"))
        raise InputError(_NOT_TEXT + (_IN_EXCEL if is_table else ""), path, line) from None
    # UTF-32, and UTF-16 without a BOM, decode without error into text full of NULs.
    if "\0" in text[:2]:
        raise InputError(_NOT_TEXT, path, line)
    return text


def open_utf8(path: Path) -> BinaryIO:
    """Open a file as a stream of bytes, with gzip unpacked and UTF-16 turned into UTF-8.

    Any other bytes come unchecked and as they are, a UTF-8 BOM included. Reading raises
    `InputError` if the file is unreadable or damaged, or unpacks to a size out of all proportion.
    """
    return io.BufferedReader(_Stream(_utf8_chunks(path)), HEAD_BYTES)


def open_text(path: Path) -> TextIO:
    """Open what `read_text` reads as a stream, of any size, with its line ends as they are.

    Reading raises `InputError` where `read_text` would.
    """
    chunks = _checked(_utf8_chunks(path), path)
    return io.TextIOWrapper(io.BufferedReader(_Stream(chunks)), "utf-8", newline="")


def read_utf8(path: Path) -> bytes:
    """Return all that `open_utf8` gives, or raise `InputError` if that is over 512 MiB."""
    chunks, size = [], 0
    for chunk in _utf8_chunks(path):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_FILE_BYTES:
            raise InputError(f"The file is larger than {MAX_FILE_BYTES >> 20} MiB.", path)
    return b"".join(chunks)


def head_of(path: Path) -> bytes:
    """Return the first 64 KiB of a file as UTF-8 without a BOM, after unpacking gzip.

    A binary file comes back as it is, and a damaged one as far as it can be read. Raises `OSError`
    if the file cannot be opened.
    """
    head = b""
    with suppress(InputError), closing(_utf8_chunks(path)) as chunks:
        for chunk in chunks:
            if len(head := head + chunk) >= HEAD_BYTES + len(BOM_UTF8):
                break
        return head.removeprefix(BOM_UTF8)[:HEAD_BYTES]
    with path.open("rb") as file:
        return head.removeprefix(BOM_UTF8)[:HEAD_BYTES] or file.read(HEAD_BYTES)


def _utf8_chunks(path: Path) -> Generator[bytes, None, None]:
    with closing(_unpacked_chunks(path)) as rest:
        first = next(rest, b"")
        chunks = chain([first], rest)
        if first.startswith(BOM_UTF32_LE):  # It begins like the BOM of UTF-16.
            raise InputError(_NOT_TEXT, path, 1)
        if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            yield from _checked(chunks, path)
        else:
            yield from chunks


def _checked(chunks: Iterator[bytes], path: Path) -> Generator[bytes, None, None]:
    """Yield the text of some chunks as valid UTF-8 without a BOM."""
    try:
        for text in webencodings.iter_decode(chunks, webencodings.UTF8, "strict")[0]:
            yield text.encode()
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT, path) from None


def _unpacked_chunks(path: Path) -> Generator[bytes, None, None]:
    try:
        with path.open("rb") as file:
            if not file.peek(len(_GZIP)).startswith(_GZIP):
                yield from iter(lambda: file.read(HEAD_BYTES), b"")
                return
            most = max(MAX_FILE_BYTES, _MOST_PACKED * path.stat().st_size)
            with gzip.open(file) as unpacked:
                # `read1` gives up what precedes the damage in a file that is cut short.
                while chunk := unpacked.read1(HEAD_BYTES):
                    if unpacked.tell() > most:
                        problem = f"The file unpacks to over {most >> 20} MiB. Unpack it first."
                        raise InputError(problem, path)
                    yield chunk
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("This gzip file is damaged or cut short.", path) from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.", path) from None


class _Stream(io.RawIOBase):
    """A file that reads from a generator of chunks."""

    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks, self._unread = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or next(filter(None, self._chunks), b"")
        size = min(len(buffer), len(unread))
        buffer[:size], self._unread = unread[:size], unread[size:]
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()


def parse_json(data: bytes | str, path: Path | str, line: int = 1) -> Json:
    """Parse another tool's JSON, which may hold NaN, huge integers and lone surrogates.

    `data` is text or UTF-8 that starts at `line` of `path`. The file is not opened: those two only
    place the `InputError` that invalid JSON raises.
    """
    try:
        return json.loads(data if isinstance(data, str) else decode_file(data, path, line))
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        problem = "it is cut short" if cut else f"{error.msg.lower()} at column {error.colno}"
        line += min(error.lineno - 1, error.doc.rstrip().count("\n"))
        raise InputError(f"This is not valid JSON: {problem}.", path, line) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"This JSON is too deep or too large: {error}", path, line) from None


_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_controls(text: str) -> str:
    """Spell out each character that a terminal would obey, or that UTF-8 or XML cannot hold."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Put text on one line, with its controls spelt out."""
    return " ".join(escape_controls(text).split())


def as_text(value: Json) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def natural(name: str) -> tuple[str, str]:
    """Return a key that sorts names by the numbers in them: `task/2` before `task/10`."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def count(number: int, noun: str, plural: str = "") -> str:
    """Write a number with its noun, as in `1 run` and `1,200 runs`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """List some names, and only count those beyond the first `most`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
