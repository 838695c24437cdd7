"""Name the present point, and sign it."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from openeval.core.codec import loads
from openeval.core.errors import InputError, StoreError
from openeval.core.events.payloads import SnapshotNamed, SnapshotSigned
from openeval.store.ledger.reader import Reader
from openeval.store.queries._signatures import (
    is_redacted,
    signings,
    snapshot_position,
    statement_at,
)
from openeval.store.queries.verify import check_store
from openeval.store.session import Session
from openeval.store.signing import ssh
from openeval.store.signing.statement import SignedScore


@dataclass(frozen=True)
class Snapshot:
    """A named position in the log, with the hash of the event there."""

    name: str
    run: str
    position: int
    head: str


@dataclass(frozen=True)
class SignedSnapshot(Snapshot):
    """A snapshot that has just been signed, and the files that show it without the store."""

    key: str
    """The key's fingerprint."""
    scores: list[SignedScore]
    names: dict[str, str]
    text_file: str
    signature_file: str
    check_command: str
    """Checks the two files against `allowed_signers`, with `ssh-keygen` alone."""


def snapshot(
    session: Session,
    name: str,
    *,
    sign: str | os.PathLike[str] | None = None,
    reason: str | None = None,
) -> Snapshot:
    """Name the present point. A name is given once in a benchmark run, and never moves.

    With `sign`, the path of an SSH key, return a `SignedSnapshot`. If the name is taken, the key
    signs that snapshot.
    """
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", name) or _is_another_point(name):
        raise InputError(
            f"'{name}' cannot name a snapshot. Use up to 64 letters, digits, dots, dashes and "
            "underscores that read as neither a position nor a time."
        )
    if sign is not None:
        return _signed_snapshot(session, name, Path(sign).expanduser(), reason)
    with session.change() as (writer, run):
        if taken := snapshot_position(writer, run.id, name):
            raise InputError(f"The snapshot '{name}' already names position {taken}.")
        writer.append(run.id, SnapshotNamed(name, writer.put_text(reason)))
        return Snapshot(name, run.id, *writer.head()[:2])


def snapshots(session: Session) -> list[Snapshot]:
    """List the benchmark run's snapshots, oldest first."""
    with session.ledger.read() as reader:
        run = session.require_run(reader).id
        named = sorted((loads(at), name) for name, at in reader.timeline(run, "snapshot").items())
        return [Snapshot(name, run, at, reader.head(at).hash) for at, name in named]


def _signed_snapshot(session: Session, name: str, key: Path, reason: str | None) -> SignedSnapshot:
    if not os.path.exists(key) or key.is_dir():
        # What was given may be the key itself, so it is not repeated.
        raise InputError("--sign takes the path of an SSH key, and there is no file at that path.")
    with session.ledger.read() as reader:
        locked = session.require_run(reader).id
        if problems := check_store(reader)[0].problems:
            raise StoreError(f"A store that fails `verify` is never signed. {problems[0].message}")
    # The append stays open while a passphrase is typed, which would hold up a run's paid results.
    with session.lock(locked), session.change() as (writer, run):
        if position := snapshot_position(writer, run.id, name):
            session.notify(f"'{name}' already names position {position}, so that point is signed.")
        else:
            writer.append(run.id, SnapshotNamed(name, writer.put_text(reason)))
            position = writer.head().position
        statement = statement_at(writer, run.id, name, position)
        for fault in statement.faults:
            session.notify(f"These scores pass no gate, and the signed text says so: {fault}")
        text = statement.encode()
        signature = ssh.sign(text, key)
        if (fingerprint := ssh.key_of(text, signature)) is None:
            raise InputError("ssh-keygen does not accept its own signature. Nothing was changed.")
        if fingerprint in _keys_that_signed(writer, run.id, name):
            raise InputError(f"That key has already signed '{name}'. Choose a new name.")
        blobs = writer.put(text), writer.put(signature)
        writer.append(run.id, SnapshotSigned(name, *blobs, writer.put_text(reason)))
        path = session.root / "results" / "signatures" / f"{name}-{writer.head().hash[:8]}.txt"
        files = path, Path(f"{path}.sig")
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, content in zip(files, (text, signature), strict=True):
            file.write_bytes(content)
    return SignedSnapshot(
        name,
        run.id,
        position,
        statement.head,
        key=fingerprint,
        scores=statement.scores,
        names=statement.names,
        text_file=str(files[0]),
        signature_file=str(files[1]),
        check_command=ssh.check_command(*files),
    )


def _keys_that_signed(reader: Reader, run: str, name: str) -> set[str | None]:
    return {
        ssh.key_of(reader.blob(signed.statement), reader.blob(signed.signature))
        for event, signed in signings(reader)
        if (event.run, signed.name) == (run, name) and not is_redacted(reader, signed)
    }


def _is_another_point(name: str) -> bool:
    try:
        datetime.fromisoformat(name)
    except ValueError:
        return name.isdigit() or name == "now"
    return True
