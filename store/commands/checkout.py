"""Write a point's benchmark back from the store: settings, prompts, judges and workspaces."""

import gzip
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from openeval.core.benchmark.cases import ROW_SUFFIXES, kind_of
from openeval.core.benchmark.contracts import Loader
from openeval.core.benchmark.definition import Definition, source_files
from openeval.core.benchmark.loading import load_benchmark
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, address_of, content_digest
from openeval.core.errors import InputError, OpenEvalError, suggestion
from openeval.core.events.payloads import DefinitionAdopted
from openeval.core.events.secret_marks import MARK, differs_only_in_secrets, withheld_digest
from openeval.core.extensions.members import member
from openeval.core.recording.workspace import FileEntry, decode_snapshot
from openeval.core.text import read_utf8
from openeval.store.commands.revert import files_on_disk
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import Point, position_of
from openeval.store.session import Session, as_list


@dataclass(frozen=True)
class Checkout:
    """The files that `checkout` changed, and those that it would not."""

    written: list[str]
    removed: list[str]
    """Files that the benchmark did not have then. The store keeps them."""
    skipped: list[str]
    """Stored paths that lead out of the folder, where a tool would run them, or withheld."""


def checkout(
    session: Session,
    point: Point | None = None,
    *,
    path: str | Sequence[str] = (),
    force: bool = False,
) -> Checkout:
    """Write a point's files back. Without `force`, it replaces only what the store holds."""
    root, done = session.root, Checkout([], [], [])
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        definition = reader.definition(run.id, position_of(reader, run.id, point))
        then, secrets = _files(reader, definition), cache(lambda: _secrets_on_disk(session))
        # Cases outside the folder are never written. If they have changed, a copy stands in.
        for folder in definition.folders.values():
            if (name := folder.cases_file) in then and not _is_safe(root, name):
                file, entry = root / os.path.expanduser(name), then[name]
                if file.is_file() and not _differs(reader, file, entry, True, secrets):
                    del then[name]
                else:
                    then |= _entries(folder.stand_ins)
        # A migrated definition lacks its settings files, which is no reason to remove them.
        spared = (
            () if any(name.startswith("benchmark.") for name in then) else _foreign_files(session)
        )
        wanted: dict[str, FileEntry | None] = {
            name: None
            for later in filter(None, (run.over, run.definition))
            for name in _files(reader, Definition.decode(reader.blob(later)), needs=False)
            if PurePosixPath(name).name not in spared
        }
        wanted |= then
        if absent := sorted(set(as_list(path)) - wanted.keys()):
            hint = suggestion(absent[0], wanted)
            raise InputError(f"The store has no file '{absent[0]}'. {hint}")
        names = as_list(path) or sorted(wanted)
        done.skipped.extend(
            name for name in names if not _is_safe(root, name) or _is_withheld(reader, wanted[name])
        )
        safe = (name for name in names if name not in done.skipped)
        for name in [n for n in safe if _differs(reader, root / n, wanted[n], force, secrets)]:
            # Asked again, since a link that was just written may lead out of the folder.
            if _is_safe(root, name):
                _write(reader, root / name, wanted[name], secrets)
                (done.written if wanted[name] else done.removed).append(name)
    if (done.written or done.removed) and run.over and run.definition and point is None:
        # What was set aside has gone from the disk, so writing it again will be an edit.
        with session.change() as (writer, current):
            over = files_on_disk(session, writer, current)
            writer.append(run.id, DefinitionAdopted(run.definition, over, cause="reverted"))
    return done


def _foreign_files(session: Session) -> list[str]:
    loaders = session.registry.all("loaders")
    suffixes = [each.name for each in loaders if member(each, Loader, "is_foreign")]
    return [f"{stem}.{suffix}" for stem in ("benchmark", "eval") for suffix in suffixes]


def _files(reader: Reader, definition: Definition, needs: bool = True) -> dict[str, FileEntry]:
    """List a definition's files by path.

    With `needs`, also what judges, agents and `[cases]` name, which may serve others too.
    """
    addresses = dict(source_files(definition, reader.blob) if needs else definition.files)
    for setup in definition.models.values() if needs else ():
        addresses |= reader.json(setup).get("sources", {})
    files = _entries(addresses)
    for name, folder in definition.folders.items():
        if not needs and folder.cases_file:
            if not folder.cases_file.startswith("evals/"):
                files.pop(folder.cases_file, None)
            files |= _entries(folder.stand_ins)
        trees = reader.json(folder.environment).get("trees", {}) if folder.environment else {}
        for tree, snapshot in trees.items():
            entries = decode_snapshot(reader.blob(snapshot)).items()
            files |= {f"evals/{name}/{tree}/{path}": entry for path, entry in entries}
    return files


def _entries(addresses: Mapping[str, Address]) -> dict[str, FileEntry]:
    return {name: FileEntry(name, sha256=address, mode=0) for name, address in addresses.items()}


def _is_packed_table(file: Path) -> bool:
    """Tell whether a file is gzipped cases, which the store keeps unpacked to mask them."""
    return file.suffix.lower() == ".gz" and kind_of(file.name) in (*ROW_SUFFIXES, "ndjson")


def _is_safe(root: Path, name: str) -> bool:
    """Tell whether a stored path may be written: inside the folder, and not hidden at its top.

    Hidden files are a workspace's own affair, but at the top they configure the user's tools.
    """
    parts = PurePosixPath(name.replace("\\", "/").lower()).parts
    if "\0" in name or not parts or parts[0].startswith((".", "~")) or {"..", ".git"} & set(parts):
        return False
    return (root / name).parent.resolve().is_relative_to(root.resolve())


def _is_withheld(reader: Reader, entry: FileEntry | None) -> bool:
    return bool(entry and entry.sha256 and withheld_digest(reader.blob(entry.sha256)))


def _secrets_on_disk(session: Session) -> BenchmarkBuffer:
    try:
        return load_benchmark(session.root, session.registry).withheld
    except OpenEvalError:
        return BenchmarkBuffer(session.root)


def _differs(
    reader: Reader,
    file: Path,
    entry: FileEntry | None,
    force: bool,
    secrets: Callable[[], BenchmarkBuffer],
) -> bool:
    if file.is_symlink() and (entry is None or entry.symlink):
        return entry is None or os.readlink(file) != entry.symlink
    if not file.exists():
        return entry is not None
    old = file.read_bytes()
    if _is_packed_table(file) and not reader.blobs.stored({address_of(old)}):
        with suppress(InputError):
            old = read_utf8(file)
    addresses, redacted = {address_of(old), content_digest(old)}, reader.blobs.redacted()
    # The store has only a masked copy, which must not take the place of the user's own.
    if entry and entry.sha256 in redacted and (entry.sha256 in addresses or not force):
        return False
    if entry and entry.sha256 and content_digest(old) == content_digest(reader.blob(entry.sha256)):
        return bool(entry.mode) and bool((file.stat().st_mode ^ entry.mode) & 0o100)
    if entry and entry.sha256 and differs_only_in_secrets(reader.blob(entry.sha256), old):
        return False
    is_held = force or reader.blobs.stored(addresses - redacted)
    # A file that would be removed must not take its secrets with it.
    if not is_held and not (
        entry and reader.blobs.stored({address_of(secrets().marked(old))} - redacted)
    ):
        message = "This file has edits that the store does not hold. --force discards them."
        raise InputError(message, file)
    return True


def _write(
    reader: Reader, file: Path, entry: FileEntry | None, secrets: Callable[[], BenchmarkBuffer]
) -> None:
    """Write or remove a file.

    A file keeps the secrets that it has. A link is replaced, and never written through.
    """
    content = reader.blob(entry.sha256) if entry and entry.sha256 else b""
    packs = _is_packed_table(file) and not (entry and entry.mode) and content[:2] != b"\x1f\x8b"
    if MARK.search(content) and file.is_file() and not file.is_symlink():
        content = secrets().restored(content, read_utf8(file) if packs else file.read_bytes())
    if entry is None or entry.symlink or file.is_symlink():
        file.unlink(missing_ok=True)
    if entry is None:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if entry.symlink:
        file.symlink_to(entry.symlink)
    else:
        file.write_bytes(gzip.compress(content, mtime=0) if packs else content)
        if entry.mode:
            file.chmod(entry.mode & 0o777 | 0o600)
