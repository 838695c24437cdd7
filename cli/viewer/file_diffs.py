"""A file's changes, as far as a page has room for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from openeval.core.codec import Address, ReadBlob, encode_text
from openeval.core.recording.workspace import Workspace

_CONTEXT_LINES = 3
_LARGEST_FILE = 1 << 20
_MOST_LINES = 4000


@dataclass(frozen=True)
class Line:
    sign: str
    """`+`, `-`, or a space."""
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class TextDiff:
    hunks: list[list[Line]]
    note: str | None = None
    """Why lines are missing, where they are."""


def file_diff(workspace: Workspace, revisions: list[str], path: str) -> TextDiff:
    """From the initial to the final file. `revisions` are those that were captured."""
    sides = []
    for revision in ("initial", "final") if len(revisions) > 1 else revisions:
        if (entry := workspace.entries(revision).get(path)) is None:
            sides.append(b"")
        elif entry.symlink is not None:
            sides.append(encode_text(f"link to {entry.symlink}"))
        elif entry.sha256 is None:
            return TextDiff([], "Its content was not captured.")
        elif entry.bytes > _LARGEST_FILE:
            return _too_large(entry.bytes)
        else:
            sides.append(workspace.read(path, revision))
    return _diff(sides[0], sides[-1])


def source_diff(read_blob: ReadBlob, before: Address | None, after: Address | None) -> TextDiff:
    """Between two versions of a judge's frozen file."""
    return _diff(*(read_blob(address) if address else b"" for address in (before, after)))


def _too_large(size: int) -> TextDiff:
    return TextDiff([], f"It has {size:,} bytes, too many to show here.")


def _diff(before: bytes, after: bytes) -> TextDiff:
    """Equal texts give one hunk with all their lines."""
    if (size := max(len(before), len(after))) > _LARGEST_FILE:
        return _too_large(size)
    if b"\0" in before or b"\0" in after:
        return TextDiff([], f"A binary file of {len(after or before):,} bytes.")
    old, new = _lines(before), _lines(after)
    if old == new:
        hunks = [[Line(" ", n, n, text) for n, text in enumerate(old, 1)]]
    else:
        # Matching takes quadratic time, so it gets only the part between the common ends.
        start = max(0, _shared(old, new) - _CONTEXT_LINES)
        old, new = old[start:], new[start:]
        end = max(0, _shared(old[::-1], new[::-1]) - _CONTEXT_LINES)
        old, new = old[: len(old) - end], new[: len(new) - end]
        if len(old) * len(new) > _MOST_LINES**2:
            return TextDiff([], f"Its changes span {len(new):,} lines, too many to compare here.")
        hunks = list(_hunks(old, new, start + 1))
    total, room, shown = sum(map(len, hunks)), _MOST_LINES, []
    for hunk in hunks:
        if room > 0 and hunk:
            shown.append(hunk[:room])
        room -= len(hunk)
    return TextDiff(shown, f"{total - _MOST_LINES:,} more lines." if room < 0 else None)


def _lines(data: bytes) -> list[str]:
    return data.decode("utf-8-sig", "replace").removesuffix("\n").split("\n") if data else []


def _shared(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, old, new)))


def _hunks(old: list[str], new: list[str], first: int) -> Iterator[list[Line]]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        lines = []
        for change, i, i_end, j, j_end in group:
            if change == "equal":
                lines += [Line(" ", first + n, first + n - i + j, old[n]) for n in range(i, i_end)]
            else:
                lines += [Line("-", first + n, None, old[n]) for n in range(i, i_end)]
                lines += [Line("+", None, first + n, new[n]) for n in range(j, j_end)]
        yield lines
