"""Write results in another format. The output appears whole, or not at all."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from openeval.core.codec import Json
from openeval.core.errors import InputError, OpenEvalError, PluginError
from openeval.core.events.secret_texts import key_label, keys_left
from openeval.core.events.secrets import mask_keys
from openeval.core.extensions.members import member
from openeval.core.reporting.exporter import Exporter, ExportSource
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.slicing.filters import Where, parse_breakdown, parse_filter
from openeval.core.text import count, head_of
from openeval.store.ledger.reader import Reader
from openeval.store.queries._export_source import StoredSource
from openeval.store.queries._export_targets import to_path, to_stream
from openeval.store.queries._lookup import Point, results_position
from openeval.store.queries.diff import diff
from openeval.store.session import Session, as_list

_HOLDS_SECRET = (
    "The store holds one of your secrets from before it was known, and so may this copy. Erase it "
    "with `openeval redact`, and export again before you share this."
)
_HOLDS_KEY = (
    "The store holds what looks like a key ({}), and so may this copy. If it is real, save it in a "
    "file, run `openeval redact --text-file FILE`, and export again before you share this."
)
_MASKED = "This export has asterisks for what may be keys ({}). The store has them as they were."
_ADDRESS = re.compile(r"[0-9a-f]{64}")
_ESCAPES = {
    **dict.fromkeys((b"&#34;", b"&quot;", b'""'), b'"'),
    **dict.fromkeys((b"&#39;", b"&#x27;"), b"'"),
    b"&lt;": b"<",
    b"&gt;": b">",
    b"&#10;": b"\n",
    b"&amp;": b"&",
}
_MOST_SOUGHT = 100
"""So many keys are masked throughout an export, and the rest near where they were recognised."""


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
    where: Where = (),
    by: str | None = None,
    as_of: Point | None = None,
    category: str | Sequence[str] = (),
    since: Point | Path | None = None,
    **options: Json,
) -> Export:
    """Write the results to a path or a binary stream. `since` is a point or a bundle.

    `where` and `by` are as for `scores`. Other keywords are the exporter's own options, which
    override `[exporters.NAME]`.
    """
    exporter, options = exporter_for(session, format, options)
    conditions, rows = parse_filter(where), parse_breakdown(by)
    if isinstance(output, str | os.PathLike):
        name, destination = os.fspath(output), to_path(session, Path(output).expanduser())
    else:
        name, destination = None, to_stream(output)
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        at = results_position(reader, run.id, as_of)
        moved = None if since is None else _moved(session, since, at, category, where)
        then = reader.run(run.id, at) or run
        source = StoredSource(
            session, reader, then, at, as_list(category), conditions, rows, moved, options
        )
        with destination as path:
            notes = _call(session, exporter, source, path)
            if source.breakdown_unread:
                raise InputError(f"The {exporter.name} format has no rows for --by. Leave it out.")
            notes = list(
                dict.fromkeys([*notes, *source.filter_remarks, *(moved.notes if moved else ())])
            )
            notes += _mask_secrets(reader, exporter, path, session.secrets())
        if source.diff_unread:
            notes.append(f"The {exporter.name} format has no place for --since, and ignores it.")
        return Export(exporter.name, name, source.position, source.head, notes, source.scorecard())


def exporter_for(
    session: Session, format: str, given: Mapping[str, Json]
) -> tuple[Exporter, dict[str, Json]]:
    """Return a format's exporter and its options: those of the settings, under the `given`."""
    name, registry = format.lower(), session.configured("exporters")
    options = registry.options("exporters", name) | dict(given)
    if given:
        registry = registry.with_options("exporters", {name: options})
    return registry.get("exporters", name), options


def _moved(
    session: Session, since: Point | Path, at: int, category: str | Sequence[str], where: Where
) -> Diff:
    """Return the diff since a point, labelled as the user named that."""
    moved = diff(session, since, at, category=category, where=where)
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


def _mask_secrets(reader: Reader, exporter: Exporter, path: Path, keys: Sequence[str]) -> list[str]:
    """Mask the keys in a text, or warn of those in a copy of the store, which must stay exact."""
    if path.is_file() and not member(exporter, Exporter, "binary"):
        return _mask_text(path, keys)
    is_copy = path.is_dir() or head_of(path).startswith(b"SQLite")
    for data in filter(None, (data for _, data in reader.blobs.scan()) if is_copy else ()):
        if mask_keys(data, keys) != data:
            return [_HOLDS_SECRET]
        for key, name in keys_left(data).items():
            if not (_ADDRESS.fullmatch(key) and reader.blobs.stored([key])):
                return [_HOLDS_KEY.format(key_label(key, name))]
    return []


def _mask_text(path: Path, known: Sequence[str]) -> list[str]:
    """Mask the `known` secrets in a file, and all else that looks like a key, made up or not."""
    found = [_keys_in(mask_keys(part, known)) for part in _parts(path)]
    distinct = list(dict.fromkeys(chain.from_iterable(found)))
    if known or distinct:
        masked = path.with_name(f"{path.name}.masked")
        with masked.open("wb") as out:
            for part, own in zip(_parts(path), found, strict=True):
                out.write(mask_keys(part, [*known, *distinct[:_MOST_SOUGHT], *own]))
        shutil.copymode(path, masked)
        masked.replace(path)
    return [_MASKED.format(count(len(distinct), "value"))] if distinct else []


def _parts(path: Path) -> Iterator[bytes]:
    with path.open("rb") as lines:
        yield from map(b"".join, iter(lambda: lines.readlines(1 << 18), []))


def _keys_in(text: bytes) -> list[str]:
    """Find the keys behind the escapes of HTML, XML and CSV."""
    for escape, plain in _ESCAPES.items():
        text = text.replace(escape, plain)
    return list(keys_left(text))
