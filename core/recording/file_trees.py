"""Walking the folders of a benchmark, and those that a candidate leaves."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from openeval.core.codec import Address, address_of
from openeval.core.errors import InputError
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.recording.workspace import FileEntry, encode_snapshot
from openeval.core.text import read_bytes

MAX_FILES = 200_000
_NEVER = ("node_modules", "__pycache__", ".DS_Store")


def is_litter(name: str) -> bool:
    """Whether a file is hidden, or left by an editor or a tool, and so no part of a benchmark."""
    return name in _NEVER or name.startswith((".", "~$", "#")) or name.endswith(("~", ".swp"))


def files_under(path: Path) -> Iterator[Path]:
    """Yield a file itself, or the files below a folder, in name order."""
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        yield from (Path(folder, name) for name in sorted(names) if not is_litter(name))


def walk(
    root: Path, unreadable: Callable[[OSError], None], keeps: Callable[[str], bool] | None = None
) -> Iterator[FileEntry]:
    """Yield the files, links and empty folders of a tree, without contents.

    No link is followed. The likes of node_modules are left out, except at paths that it `keeps`.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            found = [
                each
                for each in os.scandir(root / folder)
                if each.name not in _NEVER or (keeps and keeps(folder + each.name))
            ]
            if folder and not found:
                yield FileEntry(folder)
            for each in found:
                path, facts = folder + each.name, each.stat(follow_symlinks=False)
                if each.is_symlink():
                    yield FileEntry(path, symlink=os.readlink(each))
                elif each.is_dir():
                    folders.append(f"{path}/")
                elif each.is_file():
                    yield FileEntry(path, facts.st_size, None, facts.st_mode & 0o777)
        except OSError as error:
            unreadable(error)


def snapshot(root: Path, buffer: BlobBuffer) -> Address:
    """Store one of the benchmark's trees, with its modes and links."""

    def refuse(error: OSError) -> None:
        raise InputError(f"This cannot be read: {error.strerror}.", error.filename)

    entries = [
        replace(entry, sha256=buffer.put(read_bytes(root / entry.path)))
        if _is_file(entry)
        else entry
        for entry in walk(root, refuse)
    ]
    return buffer.put(encode_snapshot(entries))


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

    found = islice(walk(root, unreadable, keeps), MAX_FILES)
    entries = sorted(found, key=lambda entry: entry.bytes)
    if len(entries) == MAX_FILES:
        gap(f"Only {MAX_FILES:,} of the workspace's files were kept.")
    for index, entry in enumerate(entries):
        if not _is_file(entry):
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


def _is_file(entry: FileEntry) -> bool:
    return entry.symlink is None and not entry.path.endswith("/")
