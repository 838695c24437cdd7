"""Reads only the new end of a log that has grown, where reading it whole would give the same."""

from hashlib import sha256
from typing import NamedTuple

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.events.ids import derived_id
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.extensions.members import member
from openeval.core.importing.records import Bookmark, Importer
from openeval.core.text import open_utf8
from openeval.store.db.scratch import Scratch
from openeval.store.importing.intake import Intake, Reading, guarded
from openeval.store.importing.logs import Log, claims_of
from openeval.store.importing.secrets import Secrets
from openeval.store.importing.sources import ImportSource, content_id
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer

_HASHED_AT_ONCE = 1 << 20


class _Progress(NamedTuple):
    """How far a log was read, and what its report said so far."""

    bookmark: tuple[int, int, int]
    form: str
    counts: dict[str, int]
    sums: list[Json]


class _NotApart(Exception):
    """The new end of a log cannot be understood without the rest."""


def progress_of(source: ImportSource, reading: Reading) -> list[Json]:
    """Return what a log must keep of a reading to be read on, or nothing if it cannot be."""
    bookmark = reading.facts.bookmark
    if not bookmark or reading.problems or reading.withheld or reading.started_at:
        return []
    counts = {name: reading.counts[name] for name in ("recordings", "unfinished", "errors")}
    return [[*bookmark], _form(source, reading), counts, reading.sums.encode()]


def read_growth(
    writer: Writer, scratch: Scratch, run: str, source: ImportSource, log: Log, secrets: Secrets
) -> Reading | None:
    """Return a reading whose drafts are only the appended runs, or None to have all read again.

    Its counts and totals are those of the whole log.
    """
    if not log.progress or log.format != source.importer.name or len(source.files) > 1:
        return None
    earlier = _Progress(*log.progress)
    bookmark, read_on = Bookmark(*earlier.bookmark), member(source.importer, Importer, "read_on")
    try:
        if _content_of_start(source, bookmark.size) != log.content or _was_moved(writer, run, log):
            return None
        with writer.savepoint() as part:
            items = guarded(source, lambda: read_on(source.path, source.options, bookmark))
            intake = Intake(part, scratch, run, source, secrets.through(part))
            reading = intake.read(items, earlier.sums)
            is_alike = progress_of(source, reading) and _form(source, reading) == earlier.form
            if not is_alike or not reading.drafts or reading.meets(claims_of(part, log)):
                raise _NotApart
    except (_NotApart, InputError):
        return None
    reading.counts.update(earlier.counts)
    return reading


def _form(source: ImportSource, reading: Reading) -> str:
    """Digest what holds for a source as a whole. Parts that agree in it give their sum the same."""
    scorers, facts = reading.scorers, reading.facts
    how = source.settings, source.path.name
    return derived_id(
        "form", *how, scorers.criteria, sorted(scorers.metrics), [*facts.notes], facts.arguments
    )


def _content_of_start(source: ImportSource, size: int) -> str:
    digest = sha256()
    with open_utf8(source.path) as file:
        while chunk := file.read(min(size, _HASHED_AT_ONCE)):
            digest.update(chunk)
            size -= len(chunk)
    return content_id([digest.hexdigest()])


def _was_moved(reader: Reader, run: str, log: Log) -> bool:
    """Tell whether any slot has had another import since, which a whole reading might undo."""
    changes = reader.changed_slots(run, log.read_at)
    return any(old and new and _imported(old) != _imported(new) for _, old, new in changes)


def _imported(slot: Slot) -> tuple[object, ...]:
    return slot.eval_run, slot.active, slot.group, slot.judgments.get(IMPORTED), slot.pins
