"""Stores the files that a sandbox leaves."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from openeval.unstable import BlobBuffer, FileEntry, address_of, walk_tree

MAX_FILES = 200_000


def capture(
    root: Path,
    buffer: BlobBuffer,
    stored: Iterable[FileEntry],
    room: int,
    gap: Callable[[str], None],
    keeps: Callable[[str], bool] | None = None,
) -> list[FileEntry]:
    """Store what a sandbox left, whatever it is. What cannot be kept is a gap, never an error.

    Files that are already `stored` take none of the `room`, which goes to the smallest first.
    """
    known = {entry.sha256: entry.bytes for entry in stored}
    sizes = set(known.values())

    def unreadable(error: OSError) -> None:
        gap(f"Part of the workspace could not be read: {error.strerror}.")

    found = islice(walk_tree(root, unreadable, keeps), MAX_FILES)
    entries = sorted(found, key=lambda entry: entry.bytes)
    if len(entries) == MAX_FILES:
        gap(f"Only {MAX_FILES:,} of the workspace's files were kept.")
    for index, entry in enumerate(entries):
        if entry.symlink is not None or entry.path.endswith("/"):
            continue
        may_fit = entry.bytes <= room or entry.bytes in sizes
        try:
            data = (root / entry.path).read_bytes() if may_fit else None
        except OSError as error:
            unreadable(error)
            continue
        if data is not None and (address := address_of(data)) in known:
            entries[index] = replace(entry, sha256=address)
        elif data is not None and len(data) <= room:
            room -= len(data)
            entries[index] = replace(entry, sha256=buffer.put(data))
        else:
            gap("The workspace's largest files were too large to keep. Only their names were.")
    return entries
