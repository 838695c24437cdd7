"""A file's changed lines, and in words the changes that lines cannot show."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from openeval.cli.viewer.line_matching import shared_lines
from openeval.core.codec import Address, ReadBlob, encode_text
from openeval.core.recording.workspace import FileEntry, file_text

_CONTEXT_LINES = 3
_LARGEST_FILE = 4 << 20


class Line(NamedTuple):
    """One line of a diff, with its number on each side that has it."""

    sign: Literal["+", "-", " "]
    old: int | None
    new: int | None
    text: str
    starts_hunk: bool = False


@dataclass(frozen=True)
class TextDiff:
    """The lines that changed with some around them, or all of a text that did not change."""

    lines: list[Line]
    notes: list[str]
    """What else changed, or why lines are missing."""


def file_diff(read_blob: ReadBlob, before: FileEntry | None, after: FileEntry | None) -> TextDiff:
    """Compare two versions of a workspace's file. None is one that does not exist."""
    notes, sides = list(_entry_changes(before, after)) if before and after else [], []
    for entry in (before, after):
        if entry is None:
            sides.append(b"")
        elif entry.symlink is not None:
            sides.append(encode_text(f"link to {entry.symlink}"))
        elif entry.sha256 is None:
            return TextDiff([], [*notes, f"Its {entry.bytes:,} bytes were not captured."])
        elif entry.bytes > _LARGEST_FILE:
            return TextDiff([], [*notes, _too_large(entry.bytes)])
        else:
            sides.append(read_blob(entry.sha256))
    diff = _diff(*sides)
    return TextDiff(diff.lines, notes + diff.notes)


def source_diff(read_blob: ReadBlob, before: Address | None, after: Address | None) -> TextDiff:
    """Compare two versions of one of the benchmark's files."""
    return _diff(*(read_blob(address) if address else b"" for address in (before, after)))


def _entry_changes(before: FileEntry, after: FileEntry) -> Iterator[str]:
    if (before.symlink is None) != (after.symlink is None):
        yield "A file became a link." if before.symlink is None else "A link became a file."
    elif before.mode != after.mode:
        yield f"Its mode changed from {before.mode:o} to {after.mode:o}."
    if before.masks != after.masks:
        yield "A secret in it, which is masked, was changed or moved."


def _too_large(size: int) -> str:
    return f"It has {size:,} bytes, too many to show here."


def _diff(before: bytes, after: bytes) -> TextDiff:
    if not (size := max(len(before), len(after))):
        return TextDiff([], ["An empty file."])
    if size > _LARGEST_FILE:
        return TextDiff([], [_too_large(size)])
    if b"\0" in before or b"\0" in after:
        sizes = dict.fromkeys(f"{len(side):,}" for side in (before, after) if side)
        return TextDiff([], [f"A binary file of {', then '.join(sizes)} bytes."])
    old, new = _lines(before), _lines(after)
    notes = list(_unseen_changes(before, after)) if before and after else []
    if old == new:
        if before != after and not notes:
            notes.append("Only line ends, or bytes that are not UTF-8, changed.")
        return TextDiff([Line(" ", n, n, text) for n, text in enumerate(old, 1)], notes)
    if (pairs := shared_lines(old, new)) is None:
        notes.append("So many lines moved that it is shown as rewritten.")
    return TextDiff(list(_hunks(old, new, pairs or [])), notes)


def _lines(data: bytes) -> list[str]:
    return file_text(data).replace("\r\n", "\n").removesuffix("\n").split("\n") if data else []


def _unseen_changes(before: bytes, after: bytes) -> Iterator[str]:
    old, new = _line_ends(before), _line_ends(after)
    if old and new and old != new:
        yield f"Its line ends changed from {old} to {new}."
    if (ends := after.endswith(b"\n")) != before.endswith(b"\n"):
        yield f"It {'gained' if ends else 'lost'} the line break at its end."
    if (is_marked := after.startswith(BOM_UTF8)) != before.startswith(BOM_UTF8):
        yield f"It {'gained' if is_marked else 'lost'} a byte order mark."


def _line_ends(data: bytes) -> str:
    counts = {"LF": data.count(b"\n") - data.count(b"\r\n"), "CRLF": data.count(b"\r\n")}
    return " and ".join(name for name, count in counts.items() if count)


def _hunks(old: list[str], new: list[str], pairs: list[tuple[int, int]]) -> Iterator[Line]:
    lines, i, j = list[Line](), 0, 0
    for x, y in [*pairs, (len(old), len(new))]:
        lines += (Line("-", n + 1, None, old[n]) for n in range(i, x))
        lines += (Line("+", None, n + 1, new[n]) for n in range(j, y))
        if x < len(old):
            lines.append(Line(" ", x + 1, y + 1, old[x]))
        i, j = x + 1, y + 1
    near = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    shown = {n + by for n, line in enumerate(lines) if line.sign != " " for by in near}
    for n, line in enumerate(lines):
        if n in shown:
            yield line if n and n - 1 in shown else line._replace(starts_hunk=True)
