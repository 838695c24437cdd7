"""Exact copies of a store. A bundle is one, in a single SQLite file."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from openeval.core.chunking import chunked
from openeval.core.errors import InputError, StoreError
from openeval.core.events.blob_references import named_by
from openeval.core.events.payloads import Payload, SnapshotSigned, TextRedacted
from openeval.store.db.bulk import copy_table, insert_rows
from openeval.store.db.schema import blobs, events, meta
from openeval.store.ledger.blob_streams import each_blob
from openeval.store.ledger.chain import checked_rows, require_sound_log
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.losses import require_no_loss
from openeval.store.ledger.reachable_blobs import ReachableBlobs
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.replay import log_in_batches
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.projections.projector import Projector, entries_of

COPYING = Operation("", "")
"""A copy appends nothing of its own, so it needs no actor."""


@contextmanager
def scratch_ledger(near: Path | None = None) -> Iterator[Ledger]:
    """Open an empty store that is deleted when the block ends."""
    with (
        TemporaryDirectory(prefix=".openeval-", dir=near) as folder,
        closing(Ledger(Path(folder, "store.db"))) as ledger,
    ):
        yield ledger


def write_bundle(reader: Reader, path: Path, at: int | None = None) -> None:
    """Copy a store into one file, which is whole even while a run appends.

    The signatures that directly follow the position `at` come too, since they vouch for it.
    """
    if at is not None:
        others = events.c.position > at, events.c.type != SnapshotSigned.TYPE
        at = min((each.position - 1 for each in reader.events(*others, limit=1)), default=None)
    with scratch_ledger(path.absolute().parent) as ledger:
        with ledger.write(COPYING) as writer:
            copy_log(reader, writer, at)
            _mark(writer, "bundled")
        ledger.close()
        assert ledger.backend.path is not None
        os.replace(ledger.backend.path, path)


def restore(source: Reader, target: Writer) -> None:
    """Fill an empty store from another, and note how much of its log came from there."""
    copy_log(source, target)
    _mark(target, "restored")


def _mark(writer: Writer, name: str) -> None:
    writer.db.execute(meta.insert().values(name=name, value=writer.head().position))


def copy_log(source: Reader, target: Writer, at: int | None = None) -> None:
    """Fill an empty store with the same bytes, and so the same head. Refuse a broken log."""
    whole = at is None or at >= source.head().position
    if whole:
        require_no_loss(source.db)
    else:
        require_sound_log(source)
    deque(replayed(source, target, at), maxlen=0)
    if whole:
        copy_table(source.db, target.db, blobs.c.data)
    else:
        _copy_reachable_blobs(source, target)


def _copy_reachable_blobs(source: Reader, target: Writer) -> None:
    """Copy the blobs that the target's log, which is the start of the source's, depends on."""
    at = target.head().position
    later = source.events(events.c.position > at, events.c.type == TextRedacted.TYPE, limit=1)
    if redactions := list(later):
        raise InputError(
            f"Text was redacted at position {redactions[0].position}, so no earlier bundle can "
            "verify."
        )
    closure = ReachableBlobs(source)
    for batch in log_in_batches(target):
        found = closure.walk(
            (each, event.position) for event in batch for each in named_by(event.payload)
        )
        for part in chunked(found):
            if absent := [each for each in part if not each.present]:
                raise StoreError(
                    f"The blob {absent[0].address} is missing. `openeval verify` says more."
                )
            for _, blob in each_blob(source, (each.address for each in part)):
                target.put(blob)
    target.flush()


def replayed(
    source: Reader, target: Writer, at: int | None = None
) -> Iterator[list[tuple[Any, Payload]]]:
    """Insert and project the checked rows of another log, and yield each with its payload."""
    projector = Projector(target, target.backend)
    for rows in checked_rows(source, at):
        insert_rows(target.db, events.insert(), list(map(tuple, rows)))
        entries = list(entries_of(rows))
        projector.apply(entries)
        yield [(row, each.payload) for row, each in zip(rows, entries, strict=True)]
    projector.forget()
