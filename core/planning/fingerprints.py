"""Fingerprints cover what could change a result, and nothing else.

The ledger stores a fingerprint's inputs. Both sides of a comparison are hashed here and now, so a
better scheme never costs a user a call.
"""

import json
import posixpath
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeAlias

from openeval.core.benchmark.contracts import reads_a_file
from openeval.core.benchmark.definition import Environment, JudgeSpec, Setup
from openeval.core.benchmark.user_code import code_essence
from openeval.core.codec import Address, Json, ReadBlob, address_of, content_digest, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import Version
from openeval.core.extensions.registry import Registry
from openeval.core.recording.workspace import decode_snapshot

Essence: TypeAlias = Callable[[str, str, Mapping[str, bytes]], Json]
"""(judge kind, entry, files) → what in those files could change a result."""


_SERVER, _CODE = "the model's server or revision", "the code that it imports"


def _digest(value: Json) -> str:
    return address_of(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


class Fingerprints:
    """Hashes and compares the versions of judges and candidates."""

    def __init__(self, read_blob: ReadBlob, essence: Essence) -> None:
        self._read, self._essence = read_blob, essence
        self._judge = cache(self._judge_parts)
        self._setup = cache(self._setup_parts)
        self._environment = cache(self._environment_parts)
        self._module = cache(lambda address: code_essence(read_blob(address)))
        self._content = cache(lambda address: content_digest(read_blob(address)))

    def judge(self, spec: Address) -> str:
        """Return the fingerprint of a judge's spec."""
        return _digest(self._judge(spec))

    def judge_change(self, old: Version, new: Version) -> str | None:
        """Name what differs between two versions of a judge, or return None."""
        (old_spec, old_data), (new_spec, new_data) = old, new
        if old_spec != new_spec:
            if not old_spec or not new_spec:
                return "the judge"
            if change := _difference(self._judge(old_spec), self._judge(new_spec)):
                return change
        if old_data == new_data:
            return None
        same = old_data and new_data and self._row(old_data) == self._row(new_data)
        return None if same else "the case's data"

    def candidate_change(self, old: Version, new: Version) -> str | None:
        """Name what differs between two versions of a candidate's work, or return None."""
        parts: list[Callable[[Address | None], Json]] = [
            self._setup,
            self._environment,
            self._prompt_parts,
        ]
        for before, after, read in zip(old, new, parts, strict=True):
            if before != after and (change := _difference(read(before), read(after))):
                return change
        return None

    def access_change(self, old: Address | None, new: Address | None) -> str | None:
        """Name a change in what two setups let an agent use, or return None."""
        was, now = (loads(self._read(at)).get("access") if at else None for at in (old, new))
        return None if was is None or was == now else "what the agent may use"

    def _prompt_parts(self, address: Address | None) -> dict[str, Json]:
        """Editors add and drop a file's last line end unasked, which must not cost a recording."""
        return {"the prompt": address and content_digest(self._read(address).rstrip())}

    def _row(self, address: Address) -> str:
        return _digest({key.lower(): value for key, value in loads(self._read(address)).items()})

    def _judge_parts(self, address: Address) -> dict[str, Json]:
        spec = JudgeSpec(**loads(self._read(address)))
        source = None
        if spec.entry:
            # Paths count from the judge's own folder, so that its location is not hashed.
            home = posixpath.dirname(f"/{spec.entry}")
            files = {posixpath.relpath(f"/{p}", home): self._read(a) for p, a in spec.files.items()}
            source = self._essence(spec.kind, posixpath.basename(spec.entry), files)
        return {
            "the judge": spec.kind,
            spec.kind if spec.entry else "the plugin's version": _digest([source, spec.version]),
            "the criteria": spec.criteria and sorted(spec.criteria),
            "the judge's options": spec.options,
            "the judge model": spec.model,
            "the judge model's settings": spec.model_settings,
            "the verification settings": spec.verification,
            _SERVER: spec.server,
            _CODE: self._code(spec.code),
        } | ({"the provider's options": spec.provider_options} if spec.provider_options else {})

    def _code(self, modules: Mapping[str, Address] | None) -> Json:
        return modules and {name: self._module(address) for name, address in modules.items()}

    def _setup_parts(self, address: Address | None) -> dict[str, Json]:
        if address is None:
            return {}
        setup = Setup(**loads(self._read(address)))
        return {
            "the agent": setup.agent,
            "the model's settings": setup.settings,
            "the agent's options": [setup.options, setup.agent_table],
            "the provider's options": setup.provider_options,
            "the agent's source": {path: self._content(a) for path, a in setup.sources.items()},
            _SERVER: setup.server,
            _CODE: self._code(setup.code),
        }

    def _environment_parts(self, address: Address | None) -> dict[str, Json]:
        place = Environment(**loads(self._read(address))) if address else Environment()
        files = {
            f"{name}/{path}": entry.symlink or [self._content(entry.sha256), entry.mode & 0o100]
            for name, snapshot in place.trees.items()
            for path, entry in decode_snapshot(self._read(snapshot)).items()
        }
        return {
            "the workspace": files,
            "the preparation": place.preparation,
            "the image": place.image,
        }


def _difference(old: Mapping[str, Json], new: Mapping[str, Json]) -> str | None:
    """What one side was stored without matches anything, but for a revision that a person names."""
    for part in {**new, **old}:
        was, now = old.get(part), new.get(part)
        is_unknown = part in (_SERVER, _CODE) and None in (was, now)
        if is_unknown and not (part == _SERVER and str(now).startswith("revision ")):
            continue
        # Python finds 1, 1.0 and True equal, and a judge may not.
        if was != now or (part == "the judge's options" and _digest(was) != _digest(now)):
            return part
    return None


def fingerprints(read_blob: ReadBlob, registry: Registry | None = None) -> Fingerprints:
    """Make fingerprints that ask each judge what matters in its own files.

    Without a registry, plugins are discovered once two versions really differ.
    """
    plugins = cache(lambda: registry or Registry.discover())

    def essence(kind: str, entry: str, files: Mapping[str, bytes]) -> Json:
        judge = plugins().find("judges", kind)
        try:
            if reads_a_file(judge):
                return judge.essence(entry, files)
        except InputError:
            pass  # It was valid when it was stored. Its bytes still identify it.
        return {path: content_digest(data) for path, data in files.items()}

    return Fingerprints(read_blob, essence)
