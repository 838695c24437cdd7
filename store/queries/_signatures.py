"""Checks the signatures in a ledger against a list of signers, and their figures against it."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from openeval.core.codec import loads
from openeval.core.events.payloads import Event, SnapshotSigned, TextRedacted
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.queries.scores import scorecard
from openeval.store.signing import ssh
from openeval.store.signing.statement import Statement


@dataclass(frozen=True)
class Signature(Statement):
    """A statement that an allowed signer has signed, and that the ledger bears out."""

    signer: str
    """As the list of signers has it: one or more names or patterns."""
    key: str
    """The key's fingerprint."""
    later_events: int
    """Those after the snapshot, other than signatures. This signature covers none of them."""
    later_redactions: int
    """Each may have changed texts from before the snapshot."""
    is_current: bool
    """Whether `scores` still shows this benchmark run, with these scores, names and faults."""
    differences: list[str]
    """How `scores`, or `scores --as-of` its name, departs from what was signed, in sentences."""


def statement_at(reader: Reader, run: str, snapshot: str, position: int) -> Statement:
    """Return what the ledger says of a snapshot."""
    card = scorecard(reader, run, position, corrected=True)
    return Statement.of(reader.head(1).hash, snapshot, card)


def snapshot_position(reader: Reader, run: str, name: str) -> int | None:
    """Return the position that a snapshot names, if the run has it."""
    found = reader.timeline(run, "snapshot").get([name])
    return int(loads(found[name])) if found else None


def signings(reader: Reader) -> list[tuple[Event, SnapshotSigned]]:
    """List the signatures of the whole store, oldest first."""
    found = reader.events(events.c.type == SnapshotSigned.TYPE)
    return [(each, each.payload) for each in found if isinstance(each.payload, SnapshotSigned)]


def is_redacted(reader: Reader, signed: SnapshotSigned) -> bool:
    """Tell whether a redaction has masked a part of a signature or its text, which voids it."""
    addresses = {signed.statement, signed.signature}
    return reader.blobs.current(addresses) != addresses


def check_signatures(
    reader: Reader, signers: list[str], shown: str | None
) -> tuple[list[Signature], list[tuple[int | None, str]]]:
    """Return a sound store's good signatures, and the faults of the others by position.

    `shown` is the benchmark run that `scores` shows.
    """
    good: list[Signature] = []
    faults: list[tuple[int | None, str]] = []
    for event, signed in reversed(signings(reader)):
        if not is_redacted(reader, signed):
            checked = _check(reader, event.run, signed, signers, shown)
        elif any((each.run, each.snapshot) == (event.run, signed.name) for each in good):
            continue
        else:
            checked = "lost a part of its text to a redaction. Sign the snapshot again"
        if isinstance(checked, Signature):
            good.insert(0, checked)
        else:
            faults.append((event.position, f"The signature of '{signed.name}' {checked}."))
    return good, faults or [(None, each) for each in _unsigned(reader, good, shown)]


def _unsigned(reader: Reader, good: list[Signature], shown: str | None) -> Iterator[str]:
    """Say which figures a reader would take for signed, though no good signature gives them."""
    if not good:
        yield "No snapshot in this store is signed."
    elif not any(each.is_current for each in good):
        yield (
            "No signature covers what `scores` shows now. Sign a new snapshot, or check a bundle "
            f"from `export --format bundle --run {good[-1].run} --as-of {good[-1].snapshot}`."
        )
    here = {each.snapshot for each in good if each.run == shown}
    for name in sorted({each.snapshot for each in good} - here):
        if shown and snapshot_position(reader, shown, name):
            yield f"The snapshot '{name}' of {shown} is not signed, though another of that name is."


def _check(
    reader: Reader, run: str, signed: SnapshotSigned, signers: list[str], shown: str | None
) -> Signature | str:
    """Return a good signature, or else what is wrong with it."""
    text, signature = reader.blob(signed.statement), reader.blob(signed.signature)
    if (key := ssh.key_of(text, signature)) is None:
        return f"does not fit its text, or is not in the namespace '{ssh.NAMESPACE}'"
    if (signer := ssh.signer_of(text, signature, signers)) is None:
        return f"is by the key {key}, which no line `NAME KEYTYPE KEY` of the signers' file allows"
    if (position := snapshot_position(reader, run, signed.name)) is None:
        return "is of a snapshot that its benchmark run does not have"
    statement = statement_at(reader, run, signed.name, position)
    if difference := statement.difference(text):
        return f"is not of this history: its text {difference}"
    changes = list(_changes(reader, statement, shown))
    return Signature(
        **vars(statement),
        signer=signer,
        key=key,
        later_events=_count_after(reader, position, events.c.type != SnapshotSigned.TYPE),
        later_redactions=_count_after(reader, position, events.c.type == TextRedacted.TYPE),
        is_current=not changes,
        differences=[*changes, *_namesakes(reader, statement, shown)],
    )


def _changes(reader: Reader, signed: Statement, shown: str | None) -> Iterator[str]:
    """Say how what `scores` shows departs from a statement."""
    if shown != signed.run:
        yield f"These are not the present scores: `scores` does not show {signed.run}."
        return
    now = statement_at(reader, signed.run, signed.snapshot, reader.head().position)
    if now.scores != signed.scores:
        yield "These are not the present scores."
    for model in (each.model for each in signed.scores):
        if (name := now.names.get(model, model)) != (then := signed.names.get(model, model)):
            yield f"`scores` now shows {model} as '{name}'. It was signed as '{then}'."
    if now.benchmark != signed.benchmark:
        yield f"`scores` now calls the benchmark '{now.benchmark}', which was not signed."
    if now.faults != signed.faults:
        yield "`scores` now shows other faults than were signed, or none."


def _namesakes(reader: Reader, signed: Statement, shown: str | None) -> Iterator[str]:
    if shown and shown != signed.run and snapshot_position(reader, shown, signed.snapshot):
        yield (
            f"`scores --as-of {signed.snapshot}` shows another snapshot of that name, in {shown}. "
            "This signature does not cover it."
        )


def _count_after(reader: Reader, position: int, kind: ColumnElement[bool]) -> int:
    return reader.db.scalar(select(func.count()).where(events.c.position > position, kind)) or 0
