"""The files of a run folder: reading them safely, keeping them, writing them back."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from openeval import InputError
from openeval.unstable import Address, ReadBlob, read_bytes

PART_BYTES = 4 << 20

Put = Callable[[bytes], Address]


def inner_path(written: str) -> str:
    """A record's relative path, from any system, with forward slashes."""
    path = PureWindowsPath(written)
    if path.anchor or ".." in path.parts:
        raise InputError("The path leads out of the run folder, so it is not followed.", written)
    return path.as_posix()


class RunFolder:
    """One of OpenEval's run folders. It is only read, and no link is followed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def file(self, name: str) -> Path:
        path = self._place(name)
        if path is None:
            raise InputError("It is behind a link, which is not followed.", name)
        if not os.path.isfile(path):
            raise InputError("The file is missing.", name)
        if not os.access(path, os.R_OK):
            raise InputError("The file cannot be read.", name)
        return path

    def read(self, name: str) -> bytes:
        return read_bytes(self.file(name))

    def folder(self, name: str) -> Path | None:
        path = self._place(name)
        return path if path and os.path.isdir(path) else None

    def keep(
        self, name: str, put: Put, report: Callable[[str], None], skip: Collection[str] = ()
    ) -> dict[str, Address]:
        """Store all that is in a folder, less the paths in `skip`. `report` hears what fails."""
        kept: dict[str, Address] = {}
        folders = [name] if self.folder(name) else []
        while folders:
            folder = folders.pop()
            try:
                entries = list(os.scandir(self.path / folder))
            except OSError as error:
                report(f"{folder}: The folder cannot be read: {error.strerror}.")
                continue
            if not entries:
                kept[f"{folder}//folder"] = put(b"")
            for entry in entries:
                inner = f"{folder}/{entry.name}" if folder else entry.name
                if entry.is_symlink():
                    kept[f"{inner}//link"] = put(os.fsencode(os.readlink(entry)))
                elif entry.is_dir():
                    folders += [] if inner in skip else [inner]
                elif entry.is_file():
                    try:
                        kept |= dict(_parts(entry, inner, put))
                    except OSError as error:
                        report(f"{inner}: The file cannot be read: {error.strerror}.")
        return dict(sorted(kept.items()))

    def _place(self, name: str) -> Path | None:
        path = os.fspath(self.path)
        for part in filter(None, inner_path(name).split("/")):
            if os.path.islink(path := os.path.join(path, part)):
                return None
        return Path(path)


def _parts(entry: os.DirEntry[str], name: str, put: Put) -> Iterator[tuple[str, Address]]:
    status = entry.stat()
    with open(entry, "rb") as file:
        if status.st_size <= PART_BYTES:
            yield name, put(file.read())
        else:
            for number, part in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
                yield f"{name}//{number:06}", put(part)
    if status.st_mode & 0o100:
        yield f"{name}//mode", put(b"executable")


def write_kept(kept: Mapping[str, Address], read_blob: ReadBlob, root: Path) -> None:
    """Write kept files below `root`, and never through a link."""
    home = root.resolve()
    for name, address in sorted(kept.items()):
        relative, _, tag = name.partition("//")
        path = home / PurePosixPath(relative)
        if path.resolve() != path or not path.is_relative_to(home):
            raise InputError("A kept file's path leads out of its run folder.", relative)
        path.parent.mkdir(parents=True, exist_ok=True)
        if tag == "folder":
            path.mkdir(exist_ok=True)
        elif tag == "link":
            path.symlink_to(os.fsdecode(read_blob(address)))
        elif tag == "mode":
            path.chmod(path.stat().st_mode | 0o111)
        else:
            with path.open("ab" if tag and int(tag) else "wb") as file:
                file.write(read_blob(address))
