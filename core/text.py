"""Reads the text and JSON that others write, and makes text safe to show."""

import json
import re
from pathlib import Path

from openeval.core.codec import Json
from openeval.core.errors import InputError

MAX_FILE_BYTES = 512 << 20


def read_bytes(path: Path) -> bytes:
    """Read a file, or raise `InputError` if it is unreadable or over `MAX_FILE_BYTES`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The file is larger than {MAX_FILE_BYTES >> 20} MiB.", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.", path) from None


def read_text(path: Path) -> str:
    """Return the text of the UTF-8 file at `path`, with no BOM and with line feeds for line ends.

    Raises `InputError`, naming the file, if it is unreadable, over 512 MiB or not UTF-8.
    """
    return decode_file(read_bytes(path), path).replace("\r\n", "\n").replace("\r", "\n")


def decode_file(data: bytes, path: Path | str, line: int = 1) -> str:
    """Decode UTF-8 that starts at `line` of `path`, or raise `InputError` at the bad line."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise InputError("The file is not UTF-8. Save it as UTF-8.", path, line) from None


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
