"""Freezes the files that an eval gives its candidate, less the credentials among them."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from openeval.core.benchmark.git_ignore import GitIgnore
from openeval.core.benchmark.settings import EvalSettings
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.secret_files import (
    holds_credentials,
    is_credentials_name,
    plain_secrets_in,
    secrets_in_file,
)
from openeval.core.events.secret_texts import written_keys
from openeval.core.events.secrets import is_placeholder
from openeval.core.recording.file_trees import snapshot_tree, walk_tree
from openeval.core.text import read_bytes

_LARGEST_FIXTURE = 1 << 20


class WorkspaceFiles:
    """Freezes one eval's trees. `beside` are its prompt, its cases and its judges."""

    def __init__(
        self, folder: Path, own: EvalSettings, beside: Sequence[Path], buffer: BenchmarkBuffer
    ) -> None:
        self._folder, self._own, self._beside, self._buffer = folder, own, beside, buffer
        self.refusal: InputError | None = None
        """Why no candidate may be given these files."""

    def snapshots(self) -> dict[str, Address]:
        """Freeze each of the eval's trees, and return their snapshots' addresses by name."""
        return {name: self._snapshot(name) for name in tree_names(self._folder, self._own)}

    def _snapshot(self, tree: str) -> Address:
        if not (self._folder / tree).is_dir():
            raise InputError(f"The workspace needs the folder '{tree}'.", self._folder)
        revisions = self._own.workspace and self._own.workspace.revisions
        is_committed = any(each.directory == tree for each in revisions or ())

        def put(path: str, data: bytes) -> Address:
            address = self._put(tree, path, data, is_committed)
            if is_committed and address in self._buffer.originals:
                self.refusal = self.refusal or InputError(
                    "This file has a secret, which cannot be masked in a commit. Move it to the "
                    "workspace's `overlay`.",
                    self._folder / tree / path,
                )
            return address

        return snapshot_tree(self._folder / tree, self._buffer, put)

    def _put(self, tree: str, path: str, data: bytes, is_committed: bool) -> Address:
        buffer, file = self._buffer, self._folder / tree / path
        is_named = _is_credentials(self._own, tree, path)
        if _matches(self._own.fixtures, tree, path):
            return buffer.put(data)
        if not (is_named or holds_credentials(path, data, is_ignored=True)):
            # Any other file is the eval's material, unless git is told to keep it private.
            if not is_committed and _is_ignored(buffer.git, self._folder, file):
                buffer.learn_keys(data, for_agent=True)
            return buffer.put(data)
        is_ignored = _is_ignored(buffer.git, self._folder, file)
        if is_ignored and not is_named:
            self.refusal = self.refusal or InputError(
                "Git ignores this file of credentials, and the agent would be given it. Move it "
                f'out of the workspace, or write credentials = ["{path}"] at the top of eval.toml '
                "to give it to the agent and keep it out of the store. If its values are made up, "
                "list it as `fixtures` instead.",
                file,
            )
        if is_named or is_ignored:
            secrets = secrets_in_file(".env" if is_named else path, data, is_ignored=True)
            secrets += written_keys(data) if len(data) <= _LARGEST_FIXTURE else ()
            whole = data.decode("utf-8", "surrogateescape").strip()  # As `cat` would show it.
            buffer.given |= dict.fromkeys(secrets if is_placeholder(whole) else [*secrets, whole])
            return buffer.withhold(file, data)
        if holds_credentials(path, data) and not (is_committed or buffer.git.has_repository):
            # Nothing says whether it is made up, except that a judge looks for one of its values.
            texts = [read_bytes(each).decode("utf-8", "replace") for each in self._beside]
            unknown = [s for s in plain_secrets_in(path, data) if not any(s in t for t in texts)]
            buffer.given |= dict.fromkeys(unknown)
            if unknown:
                return buffer.withhold(file, data)
        return buffer.put(data)


def tree_names(folder: Path, own: EvalSettings) -> list[str]:
    """Return the folders of an eval that its candidate's starting files come from."""
    if own.workspace is None:
        return ["workspace"] if (folder / "workspace").is_dir() else []
    layers = [revision.directory for revision in own.workspace.revisions or ()]
    return [*layers, own.workspace.overlay] if own.workspace.overlay else layers


def shown_files(folder: Path, tree: str, own: EvalSettings, git: GitIgnore) -> Iterator[Path]:
    """Yield the files of an eval's tree whose keys are taken to be made up."""
    for entry in walk_tree(folder / tree, lambda error: None):
        file = folder / tree / entry.path
        if entry.symlink is None and 0 < entry.bytes <= _LARGEST_FIXTURE:
            is_real = _is_credentials(own, tree, entry.path) or _is_ignored(git, folder, file)
            is_shared = git.has_repository or own.workspace is not None
            is_real |= is_credentials_name(entry.path) and not is_shared
            if not is_real or _matches(own.fixtures, tree, entry.path):
                yield file


def _is_ignored(git: GitIgnore, folder: Path, file: Path) -> bool:
    """Tell whether git ignores a file, and not just the whole eval."""
    return git.ignores(file) and not git.ignores(folder / "prompt.md")


def _is_credentials(own: EvalSettings, tree: str, path: str) -> bool:
    """Tell whether `credentials` names a file, or a folder around it."""
    places = (path, *map(str, PurePosixPath(path).parents)) if own.credentials else ()
    return any(_matches(own.credentials, tree, each) for each in places)


def _matches(patterns: Sequence[str] | None, tree: str, path: str) -> bool:
    """Tell whether a pattern names a path, counted from the workspace or the eval's folder."""
    return any(PurePosixPath(tree, path).match(pattern) for pattern in patterns or () if pattern)
