"""The files that a workspace starts with: a folder, a pinned commit, or layered revisions."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from openeval import InputError, Json
from openeval.plugins.candidates.capture import capture
from openeval.unstable import (
    Address,
    BlobBuffer,
    Environment,
    FileEntry,
    ReadBlob,
    address_of,
    decode_tree,
    write_tree,
)

MAX_BYTES = 1 << 30
_PATIENCE_S = 900
_SAME_EVERYWHERE = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {
        "NAME": "OpenEval",
        "EMAIL": "openeval@localhost",
        "DATE": "2000-01-01T00:00:00Z",
    }.items()
} | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class StartingFiles:
    entries: list[FileEntry]
    blobs: dict[Address, bytes] = field(default_factory=dict)
    """Those that the store may not have yet."""

    def has(self, path: str) -> bool:
        """Whether a file or a folder is there at the start."""
        return path in self._paths

    @cached_property
    def _paths(self) -> set[str]:
        return {
            path for e in self.entries for path in accumulate(e.path.split("/"), "{}/{}".format)
        }


def starting_files(environment: Environment, root: str, read_blob: ReadBlob) -> StartingFiles:
    trees = {name: decode_tree(read_blob(address)) for name, address in environment.trees.items()}
    table = environment.preparation.get("workspace")
    if table is None:
        return _with_secrets(trees.get("workspace", []), read_blob)
    remote, checkout = f"{table.get('remote', 'upstream')}.git", table.get("checkout", "checkout")
    ref = table.get("ref") or (table.get("revisions") or [{"ref": "main"}])[-1]["ref"]
    with TemporaryDirectory(prefix="openeval-git-") as temporary:
        made = Path(temporary, "workspace")
        bare, clone = made / remote, made / checkout
        _git(temporary, "init", "--bare", "--template=", f"--initial-branch={ref}", bare)
        if "repository" in table:
            _fetch(bare, table, ref, root)
        else:
            _commit_revisions(bare, table["revisions"], trees, read_blob, Path(temporary))
        aside = Path(temporary, "clone")
        _clone(bare, clone, aside)
        buffer = BlobBuffer()
        entries = _whole(made, buffer)
        cloned = _over(_whole(aside, buffer), trees.get(table.get("overlay"), []))
    prefix = "".join(f"{part}/" for part in PurePosixPath(checkout).parts)
    return StartingFiles(entries + [replace(e, path=prefix + e.path) for e in cloned], buffer.blobs)


def _with_secrets(entries: list[FileEntry], read_blob: ReadBlob) -> StartingFiles:
    """Return starting files with their secrets in place.

    A file with secrets is not what its address stands for, so it goes under its own.
    """
    blobs, given = {}, []
    for entry in entries:
        if entry.sha256 and (at := address_of(data := read_blob(entry.sha256))) != entry.sha256:
            blobs[at], entry = data, replace(entry, bytes=len(data), sha256=at)
        given.append(entry)
    return StartingFiles(given, blobs)


def _clone(bare: Path, place: Path, aside: Path) -> None:
    """A clone that works from `place`. It is made aside, since that folder may hold the remote."""
    _git(aside.parent, "-c", "core.logAllRefUpdates=false", "clone", "--template=", bare, aside)
    _git(aside, "remote", "set-url", "origin", Path(os.path.relpath(bare, place)).as_posix())
    _git(aside, "config", "user.name", "Candidate")
    _git(aside, "config", "user.email", "candidate@localhost")
    if bare.is_relative_to(place):
        exclude = aside / ".git" / "info" / "exclude"
        exclude.parent.mkdir(exist_ok=True)
        exclude.write_text(f"/{bare.relative_to(place).as_posix()}\n")


def _fetch(bare: Path, table: Json, ref: str, root: str) -> None:
    place = table["repository"]
    place = place if "://" in place else os.path.join(root, place)
    _git(bare, "fetch", "--depth=1", "--no-write-fetch-head", "--", place, table["commit"])
    _git(bare, "update-ref", f"refs/heads/{ref}", table["commit"])


def _commit_revisions(
    bare: Path, revisions: Json, trees: dict[str, list[FileEntry]], read_blob: ReadBlob, spare: Path
) -> None:
    files: list[FileEntry] = []
    parent: list[str] = []
    for number, revision in enumerate(revisions):
        files, folder = _over(files, trees[revision["directory"]]), spare / str(number)
        folder.mkdir()
        write_tree(files, read_blob, folder)
        _git(folder, f"--git-dir={bare}", "--work-tree=.", "add", "--all", "--force")
        message = (revision.get("message") or revision["ref"]).encode("utf-8", "replace")
        commit = _git(bare, "commit-tree", *parent, "-m", message, _git(bare, "write-tree"))
        _git(bare, "update-ref", f"refs/heads/{revision['ref']}", commit)
        (bare / "index").unlink(missing_ok=True)
        parent = ["-p", commit]


def _over(lower: Iterable[FileEntry], upper: list[FileEntry]) -> list[FileEntry]:
    """One tree laid over another. What is in the way, even a link or a folder, is replaced."""
    covered = {PurePosixPath(each.path) for each in upper if not each.path.endswith("/")}
    folders = {folder for each in upper for folder in PurePosixPath(f"{each.path}.x").parents}
    paths = ((each, PurePosixPath(each.path)) for each in lower)
    kept = (e for e, p in paths if p not in folders and covered.isdisjoint([p, *p.parents]))
    return [*kept, *upper]


def _git(folder: Path | str, *arguments: Path | str | bytes) -> str:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "SSL" in k}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=inherited | _SAME_EVERYWHERE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"The workspace needs git, which did not run: {error}") from None
    if done.returncode:
        said = done.stderr.decode("utf-8", "replace").strip()
        raise InputError(f"git could not make the workspace. It said: {said}")
    return done.stdout.decode().strip()


def _whole(folder: Path, buffer: BlobBuffer) -> list[FileEntry]:
    """Store all of a folder.

    Even node_modules: without all that the commit tracks, the checkout would start dirty.
    """

    def refuse(gap: str) -> None:
        raise InputError(f"The repository cannot be a workspace of at most 1 GiB. {gap}")

    return capture(folder, buffer, (), MAX_BYTES, refuse, keeps=lambda path: True)
