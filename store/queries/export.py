"""Write results in another format. The output appears whole, or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from openeval.core.codec import Json
from openeval.core.errors import InputError, OpenEvalError, PluginError, suggestion
from openeval.core.extensions.members import member
from openeval.core.reporting.exporter import Exporter, ExportSource
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard
from openeval.store.queries._export_source import StoredSource
from openeval.store.queries._points import Point, position_of
from openeval.store.queries.diff import diff
from openeval.store.session import Session, as_list


@dataclass(frozen=True)
class Export:
    """What an export wrote, and the scores at its position."""

    format: str
    output: str | None
    """None when it went to a stream."""
    position: int
    head: str
    notes: list[str]
    scorecard: Scorecard


def export(
    session: Session,
    format: str,
    output: str | os.PathLike[str] | BinaryIO,
    *,
    as_of: Point | None = None,
    category: str | Sequence[str] = (),
    since: Point | Path | None = None,
    **options: Json,
) -> Export:
    """Write the results to a path or a binary stream. `since` is a point or a bundle.

    Other keywords are the exporter's own options.
    """
    exporter: Exporter = session.registry.get("exporters", format.lower())
    known = member(exporter, Exporter, "options")
    if key := next((each for each in options if each not in known), None):
        raise InputError(f"The {format} format has no option '{key}'. {suggestion(key, known)}")
    if isinstance(output, str | os.PathLike):
        name, destination = os.fspath(output), _to_path(session, Path(output).expanduser())
    else:
        name, destination = None, _to_stream(output)
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        at = position_of(reader, run.id, as_of)
        moved = None if since is None else _moved(session, since, at, category)
        then = reader.run(run.id, at) or run
        source = StoredSource(reader, then, at, moved, as_list(category), options)
        with destination as path:
            notes = _call(session, exporter, source, path)
        if source.diff_unread:
            notes.append(f"The {exporter.name} format has no place for --since, and ignores it.")
        return Export(exporter.name, name, source.position, source.head, notes, source.scorecard())


def _moved(session: Session, since: Point | Path, at: int, category: str | Sequence[str]) -> Diff:
    """A report calls the earlier point what the user called it."""
    moved = diff(session, since, at, category=category)
    if moved.before.label or str(since).isdigit():
        return moved
    label = f"{since} (position {moved.before.position})"
    return replace(moved, before=replace(moved.before, label=label))


def _call(session: Session, exporter: Exporter, source: ExportSource, path: Path) -> list[str]:
    plugin = session.registry.origin("exporters", exporter.name)
    try:
        notes = as_list(exporter.export(source, path) or ())
    except (OpenEvalError, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"The {exporter.name} exporter of {plugin} raised {error!r}") from error
    if not path.exists():
        raise PluginError(f"The {exporter.name} exporter of {plugin} wrote nothing.")
    return notes


@contextmanager
def _to_stream(stream: BinaryIO) -> Iterator[Path]:
    with TemporaryDirectory(prefix="openeval-export-") as scratch:
        draft = Path(scratch, "export")
        yield draft
        if draft.is_dir():
            raise InputError("This format is a folder. Name it with --output.")
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


@contextmanager
def _to_path(session: Session, given: Path) -> Iterator[Path]:
    """A draft beside the target, so that one rename puts it in place."""
    if given.exists() and not given.is_file() and not given.is_dir():
        with given.open("wb") as device, _to_stream(device) as draft:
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
