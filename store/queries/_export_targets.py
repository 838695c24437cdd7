"""Gives an exporter a draft, and puts it in its place only once it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from openeval.core.errors import InputError
from openeval.store.session import Session


@contextmanager
def to_stream(stream: BinaryIO) -> Iterator[Path]:
    """Yield a path, and copy what is written there to a stream."""
    with TemporaryDirectory(prefix="openeval-export-") as scratch:
        draft = Path(scratch, "export")
        yield draft
        if draft.is_dir():
            raise InputError("This format is a folder. Name it with --output.")
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


@contextmanager
def to_path(session: Session, given: Path) -> Iterator[Path]:
    """Yield a path beside the target, so that one rename puts what is written in place."""
    if given.exists() and not given.is_file() and not given.is_dir():
        with given.open("wb") as device, to_stream(device) as draft:
            yield draft
        return
    target = given.resolve()
    stores = (session.ledger.backend.path, session.root / "results" / "openeval.db")
    if any(_is_part_of_store(target, store) for store in stores if store and store.exists()):
        raise InputError("This is the store itself. Choose another --output.", given)
    if target.is_dir() and any(target.iterdir()):
        raise InputError("This folder is not empty. Give --output a new name.", given)
    nearest = next(folder for folder in target.parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to.", given)
    with TemporaryDirectory(prefix=".openeval-export-", dir=nearest) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if target.exists():
            if target.is_dir() != draft.is_dir():
                kind = "folder" if draft.is_dir() else "file"
                raise InputError(f"This format is a {kind}. Give --output a new name.", given)
            # A bundle is its owner's alone, even in place of one that was shared.
            if draft.stat().st_mode & 0o077:
                shutil.copymode(target, draft)
            if target.is_dir():
                target.rmdir()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)


def _is_part_of_store(target: Path, store: Path) -> bool:
    files = [Path(f"{store.resolve()}{end}") for end in ("", "-wal", "-shm", "-journal")]
    return any(
        target == each or (target.exists() and each.exists() and target.samefile(each))
        for each in files
    )
