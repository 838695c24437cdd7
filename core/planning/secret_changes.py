"""Takes out of a comparison the changes that are only in secrets.

Two versions of a file may have a secret masked, marked, rotated or, if it was not known for one,
in full. A file of credentials may be stored, withheld or absent. None of that changes a result.
"""

import posixpath

from openeval.core.benchmark.definition import with_shared_inputs
from openeval.core.codec import Address, Json, ReadBlob, address_of, dumps, encode_text, loads
from openeval.core.events.secret_files import blind_digest, without_git_credentials
from openeval.core.events.secret_marks import MARK, differs_only_in_secrets, withheld_digest

_FILES = ("files", "sources", "code")


class SecretChanges:
    """Rewrites pairs of stored versions so that they agree in their secrets."""

    def __init__(self, read_blob: ReadBlob) -> None:
        self._stored = read_blob
        self._made: dict[Address, bytes] = {}

    def read(self, address: Address) -> bytes:
        """Return a stored blob, or one that `like` made."""
        return self._made[address] if address in self._made else self._stored(address)

    def like(self, old: Address, new: Address) -> Address:
        """Return a spec, setup or environment that is `old` with the secrets of `new`."""
        was, now = (with_shared_inputs(loads(self.read(at)), self.read) for at in (old, new))
        if was.get("entry") and now.get("entry"):
            was = _moved(was, now["entry"])
        like = {}
        for key in {**was, **now}:
            before, after = was.get(key), now.get(key)
            if key in _FILES and before is not None and after is not None:
                like[key] = self._files(before, after)
            elif key == "trees" and before and after:
                like[key] = {n: self._tree(at, after.get(n, at)) for n, at in before.items()}
            else:
                like[key] = _value(before, after)
        like = {key: value for key, value in like.items() if value is not None}
        return old if like == was else self._make(like)

    def is_same_file(self, path: str, old: Address, new: Address) -> bool:
        """Tell whether two blobs differ in their secrets at most."""
        if old == new:
            return True
        was, now = (without_git_credentials(path, self.read(at)) for at in (old, new))
        digests = withheld_digest(was), withheld_digest(now)
        if any(digests):
            return (digests[0] or blind_digest(path, was)) == (
                digests[1] or blind_digest(path, now)
            )
        return was == now or _is_same_text(was, now)

    def _files(self, old: dict[str, Address], new: dict[str, Address]) -> dict[str, Address]:
        like = dict(old)
        for path in {**old, **new}:
            if path in old and path in new:
                if self.is_same_file(path, old[path], new[path]):
                    like[path] = new[path]
            elif withheld_digest(self.read(old.get(path) or new[path])):
                if path in new:
                    like[path] = new[path]
                else:
                    del like[path]
        return like

    def _tree(self, old: Address, new: Address) -> Address:
        """Return a snapshot that is `old` with the secrets of `new`.

        A workspace's file counts by being there, even if it is withheld.
        """
        if old == new:
            return old
        now = {each["path"]: each.get("sha256") for each in loads(self.read(new))}
        entries = loads(self.read(old))
        for entry in entries:
            before, after = entry.get("sha256"), now.get(entry["path"])
            if before and after and self.is_same_file(entry["path"], before, after):
                entry["sha256"] = after
        return self._make(entries)

    def _make(self, value: Json) -> Address:
        data = dumps(value)
        self._made[address := address_of(data)] = data
        return address


def _moved(spec: Json, entry: str) -> Json:
    """Return a judge's spec as it would be in the folder of `entry`, so that its files pair up."""
    old, new = (posixpath.dirname(f"/{each}") for each in (spec["entry"], entry))
    if old == new or old.count("/") != new.count("/"):
        return spec

    def moved(path: str) -> str:
        return posixpath.relpath(posixpath.join(new, posixpath.relpath(f"/{path}", old)), "/")

    files = {moved(path): address for path, address in spec["files"].items()}
    return spec | {"entry": moved(spec["entry"]), "files": files}


def _is_same_text(old: bytes, new: bytes) -> bool:
    return differs_only_in_secrets(new, old) or differs_only_in_secrets(old, new)


def _is_only_marks(value: Json) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_is_only_marks, value.values()))
    return isinstance(value, str) and bool(
        MARK.fullmatch(encode_text(value).removeprefix(b"Bearer "))
    )


def _value(old: Json, new: Json) -> Json:
    """Return `old` with the secrets of `new`. None is a value that is absent."""
    if isinstance(old, dict) and isinstance(new, dict):
        like = {key: _value(old.get(key), new.get(key)) for key in {**old, **new}}
        return {k: v for k, v in like.items() if v is not None or (k in old and old[k] is None)}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_value, old, new))
    if isinstance(old, str) and isinstance(new, str):
        is_whole = any(MARK.fullmatch(encode_text(each)) for each in (old, new))
        return new if is_whole or _is_same_text(encode_text(old), encode_text(new)) else old
    if (old is None and _is_only_marks(new)) or (new is None and _is_only_marks(old)):
        return new
    return old
