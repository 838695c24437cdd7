"""An eval's starting files, in the form that loading the unchanged benchmark gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from openeval import InputError, Json
from openeval.plugins.openeval_compat.hashing import js_fingerprint, locale_order
from openeval.plugins.openeval_compat.run_folder import RunFolder, inner_path
from openeval.unstable import (
    Address,
    BlobBuffer,
    Destination,
    Environment,
    FileEntry,
    compact,
    decode_snapshot,
    dumps,
    encode_snapshot,
    snapshot_tree,
)

Tree = list[FileEntry]

_MODES: tuple[Callable[[int], int], ...] = (
    lambda mode: mode,
    lambda mode: 0o755 if mode & 0o100 else 0o644,
    lambda mode: 0o775 if mode & 0o100 else 0o664,
    lambda mode: 0o666,
)
"""The source's hash covers modes, which a copy, another umask or Windows reports differently."""


def tree_names(settings: Json) -> list[str]:
    if not (workspace := settings.get("workspace")):
        return ["workspace"]
    layers = [revision["directory"] for revision in workspace.get("revisions") or ()]
    return [*layers, workspace["overlay"]] if workspace.get("overlay") else layers


class Environments:
    def __init__(self, folder: RunFolder, into: Destination, from_windows: bool) -> None:
        self._folder, self._into, self._from_windows = folder, into, from_windows

    def address(self, eval_id: str, source_hash: str, settings: Json, image: str | None) -> Address:
        preparation = {k: settings[k] for k in ("workspace", "prepare") if k in settings}
        buffer = BlobBuffer()
        trees = self._trees(eval_id, source_hash, preparation, buffer)
        if trees is None:
            # The files are not known, so nothing can be shown to equal them.
            trees, preparation = {}, preparation | {"source_hash": source_hash}
        for entry in (each for tree in trees.values() for each in tree if each.sha256):
            self._into.put(buffer.blobs[entry.sha256 or ""])
        snapshots = {name: self._into.put(encode_snapshot(tree)) for name, tree in trees.items()}
        return self._into.put(dumps(compact(Environment(snapshots, preparation, image))))

    def _trees(
        self, eval_id: str, source_hash: str, preparation: Json, buffer: BlobBuffer
    ) -> dict[str, Tree] | None:
        """Today's files if they hash as the source's did, else the source's own copy."""
        if source_hash in _source_hashes(preparation, {}):
            return {}
        home = self._into.eval_folder(eval_id)
        present = _read(RunFolder(home), tree_names(preparation), buffer) if home else {}
        if source_hash in _source_hashes(preparation, present):
            return present
        name = f"inputs/{eval_id}/{source_hash}/workspace"
        copy = None if "workspace" in preparation else _read(self._folder, [name], buffer).get(name)
        if copy and self._from_windows:
            modes = {entry.path: entry.mode for entry in present.get("workspace", ())}
            copy = [replace(entry, mode=modes.get(entry.path, entry.mode)) for entry in copy]
        return None if copy is None else {"workspace": copy}


def _read(home: RunFolder, names: list[str], buffer: BlobBuffer) -> dict[str, Tree]:
    def entries(path: Path) -> Tree:
        return list(decode_snapshot(buffer.blobs[snapshot_tree(path, buffer)]).values())

    try:
        return {name: entries(path) for name in names if (path := home.folder(inner_path(name)))}
    except (InputError, OSError):
        return {}


def _source_hashes(preparation: Json, trees: Mapping[str, Tree]) -> Iterator[str]:
    workspace = preparation.get("workspace") or {}
    cloned = {key: workspace[key] for key in ("repository", "commit") if key in workspace}
    layers = [trees[name] for name in tree_names(preparation) if name in trees]
    orders: list[Callable[[str], Json]] = [locale_order, str]
    for mode, order in product(_MODES, orders):
        hashes = [_tree_hash(tree, mode, order) for tree in layers]
        source = [cloned, *hashes] if cloned else hashes
        yield js_fingerprint({"settings": preparation, "source": source})


def _tree_hash(tree: Tree, mode: Callable[[int], int], order: Callable[[str], Json]) -> str:
    return js_fingerprint(
        [
            [e.path, "link", e.symlink] if e.symlink else [e.path, mode(e.mode), e.sha256]
            for e in sorted(tree, key=lambda entry: [*map(order, entry.path.split("/"))])
        ]
    )
