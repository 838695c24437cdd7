"""Walking the folders of a benchmark, and other trees of files."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.secret_files import without_git_credentials
from openeval.core.recording.workspace import FileEntry, encode_snapshot
from openeval.core.text import read_bytes

_NEVER = ("node_modules", "__pycache__", ".DS_Store")


def is_litter(name: str) -> bool:
    """Tell whether a file is hidden, or left by an editor or a tool, so no part of a benchmark."""
    return name in _NEVER or name.startswith((".", "~$", "#")) or name.endswith(("~", ".swp"))


def files_under(path: Path, endings: tuple[str, ...] = ("",)) -> Iterator[Path]:
    """Yield a file itself, or the files below a folder that have one of `endings`, by name."""
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        names = sorted(name for name in names if name.lower().endswith(endings))
        yield from (Path(folder, name) for name in names if not is_litter(name))


def walk_tree(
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


def snapshot_tree(
    root: Path, buffer: BlobBuffer, put: Callable[[str, bytes], Address] | None = None
) -> Address:
    """Store one of the benchmark's trees, with its modes and links, and without git's logins.

    `put` stores each file, given its path and content, in place of `buffer`.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"This cannot be read: {error.strerror}.", error.filename)

    def stored(entry: FileEntry) -> FileEntry:
        data = without_git_credentials(entry.path, read_bytes(root / entry.path))
        address = put(entry.path, data) if put else buffer.put(data)
        return replace(entry, bytes=len(buffer.blobs[address]), sha256=address)

    found = sorted(walk_tree(root, refuse), key=lambda entry: entry.path)
    entries = [stored(entry) if _is_file(entry) else entry for entry in found]
    return buffer.put(encode_snapshot(entries))


def _is_file(entry: FileEntry) -> bool:
    return entry.symlink is None and not entry.path.endswith("/")
