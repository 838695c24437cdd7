"""Fingerprints cover what could change a result, and nothing else.

The ledger stores a fingerprint's inputs. Both sides of a comparison are hashed here and now, so a
better scheme never costs a user a call.
"""

import json
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import tee
from typing import TypeAlias

from openeval.core.benchmark.contracts import reads_a_file
from openeval.core.benchmark.definition import Definition, Environment, JudgeSpec, Setup
from openeval.core.benchmark.documents import unread_documents
from openeval.core.benchmark.user_code import code_essence, documented_essence
from openeval.core.codec import Address, Json, ReadBlob, address_of, content_digest, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import Version
from openeval.core.extensions.registry import Registry
from openeval.core.models.delivery import shaping_settings
from openeval.core.planning.first_code import FirstCode
from openeval.core.planning.ignored_search import IgnoredSearch
from openeval.core.planning.secret_changes import SecretChanges
from openeval.core.recording.workspace import decode_snapshot

Essence: TypeAlias = Callable[[str, str, Mapping[str, bytes]], Json]
"""(judge kind, entry, files) → what in those files could change a result."""


_SERVER, _CODE = "the model's server or revision", "the code that it imports"
_PAIRS_KEPT = 8192
_VARIABLES, _NAMED = "the agent's variables", "a variable that it names"
_SEARCH, _RELEASES = "the judge's web search", "the version of a package that it imports"
_VERIFICATION, _IMAGE = "the verification settings", "the image of its verifications"
_ONCE_UNKNOWN = (_SERVER, _CODE, _VARIABLES, _NAMED, _SEARCH, _RELEASES, _VERIFICATION, _IMAGE)


def _digest(value: Json) -> str:
    return address_of(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


class Fingerprints:
    """Hashes and compares the versions of judges and candidates.

    A version that was stored without the user's code stands for the code of the first one that has
    it and otherwise matches, in the `adopted` definitions. Until there is one, it matches any code.
    The same goes for its packages' releases, and for a web search that its settings asked for.
    """

    def __init__(
        self, read_blob: ReadBlob, essence: Essence, adopted: Iterable[Address] = ()
    ) -> None:
        self._secrets = SecretChanges(read_blob)
        self._read, self._essence = self._secrets.read, essence
        self._with_secrets = lru_cache(_PAIRS_KEPT)(self._secrets.like)
        for_specs, for_setups, for_releases, for_agents, for_search = tee(adopted, 5)
        self._ignored_search = IgnoredSearch(self._read, for_search)
        with_releases = self._with_code(for_releases, _specs, "releases")
        self._first_releases = FirstCode(with_releases, self._judge_group)
        self._first_specs = FirstCode(self._with_code(for_specs, _specs), self._judge_group)
        self._first_setups = FirstCode(self._with_code(for_setups, _setups), self._setup_group)
        with_releases = self._with_code(for_agents, _setups, "releases")
        self._first_agent_releases = FirstCode(with_releases, self._setup_group)
        self._spec_change = lru_cache(_PAIRS_KEPT)(self._spec_difference)
        self._setup_change = lru_cache(_PAIRS_KEPT)(self._setup_difference)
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
            if change := self._spec_change(old_spec, new_spec):
                return change
        if old_data == new_data:
            return None
        same = old_data and new_data and self._row(old_data) == self._row(new_data)
        same = same or (old_data and new_data and self.is_same_but_for_secrets(old_data, new_data))
        return None if same else "the case's data"

    def is_same_but_for_secrets(self, old: Address, new: Address) -> bool:
        """Tell whether two prompts, or two rows, differ in their secrets at most."""
        return self._secrets.is_same_file("", old, new)

    def candidate_change(self, old: Version, new: Version) -> str | None:
        """Name what differs between two versions of a candidate's work, or return None."""
        if old[0] != new[0] and (change := self._setup_change(old[0], new[0])):
            return change
        (old_place, old_prompt), (place, prompt) = old[1:], new[1:]
        if old_place != place:
            if old_place and place:
                old_place = self._with_secrets(old_place, place)
            if change := _difference(self._environment(old_place), self._environment(place)):
                return change
        if old_prompt and prompt and self.is_same_but_for_secrets(old_prompt, prompt):
            return None
        return _difference(self._prompt_parts(old_prompt), self._prompt_parts(prompt))

    def access_change(self, old: Address | None, new: Address | None) -> str | None:
        """Name a change in what two setups let an agent use, or return None."""
        was, now = (loads(self._read(at)).get("access") if at else None for at in (old, new))
        return None if was is None or was == now else "what the agent may use"

    def _spec_difference(self, old: Address, new: Address) -> str | None:
        stored, old = old, self._with_secrets(old, new)
        was, now = self._judge_beside(old, new), self._judge_beside(new, old)
        if change := _difference(was, now):
            return change
        firsts = {_CODE: self._first_specs, _RELEASES: self._first_releases}
        # A judgment that does not say whether it searched always serves a judge that does not.
        if bool(was[_SEARCH]) != bool(now[_SEARCH]):
            if self._ignored_search.was_never_asked(stored if now[_SEARCH] else new):
                return _SEARCH
            firsts[_SEARCH] = self._first_specs
        for part, first in firsts.items():
            like = first.like(old if now[part] is None else new)
            if change := _later_change(part, was, now, map(self._judge, like)):
                return change
        return None

    def _setup_difference(self, old: Address | None, new: Address | None) -> str | None:
        old = self._with_secrets(old, new) if old and new else old
        was, now = self._setup(old), self._setup(new)
        if (change := _difference(was, now)) or not old or not new:
            return change
        for part, first in {
            _CODE: self._first_setups,
            _RELEASES: self._first_agent_releases,
        }.items():
            if change := _later_change(part, was, now, map(self._setup, first.like(new))):
                return change
        return None

    def _judge_beside(self, address: Address, other: Address) -> dict[str, Json]:
        """Return a spec's parts as they compare with those of `other`.

        The first release froze the documents that a paid judge's spec now leaves out.
        """
        spec = JudgeSpec.read(address, self._read)
        if spec.code is not None or not spec.model or not spec.entry:
            return self._judge(address)
        files, kept = _from_home(spec), _from_home(JudgeSpec.read(other, self._read))
        unread = unread_documents(spec.entry, files, lambda path: self._read(files[path]))
        left_out = frozenset(unread - kept.keys())
        return self._judge(address, left_out) if left_out else self._judge(address)

    def _with_code(
        self,
        adopted: Iterable[Address],
        versions: Callable[[Definition], Iterable[Address]],
        key: str = "code",
    ) -> Iterator[Address]:
        seen = set[Address]()
        for definition in adopted:
            for version in versions(Definition.decode(self._read(definition))):
                if version not in seen:
                    seen.add(version)
                    if loads(self._read(version)).get(key) is not None:
                        yield version

    def _judge_group(self, spec: Address) -> str:
        parts = self._judge(spec)
        return _digest([parts["the judge"], parts.get(parts["the judge"])])

    def _setup_group(self, setup: Address) -> str:
        return str(self._setup(setup)["the agent"])

    def _prompt_parts(self, address: Address | None) -> dict[str, Json]:
        """Hash a prompt less its last line end, which editors add and drop unasked."""
        return {"the prompt": address and content_digest(self._read(address).rstrip())}

    def _row(self, address: Address) -> str:
        return _digest({key.lower(): value for key, value in loads(self._read(address)).items()})

    def _judge_parts(self, address: Address, left_out: Collection[str] = ()) -> dict[str, Json]:
        spec = JudgeSpec.read(address, self._read)
        source, is_file_judge = None, spec.entry or spec.part
        if spec.entry:
            files = {p: self._read(at) for p, at in _from_home(spec).items() if p not in left_out}
            source = self._essence(spec.kind, posixpath.basename(spec.entry), files)
        return {
            "the judge": spec.kind,
            spec.kind if is_file_judge else "the plugin's version": _digest([source, spec.version]),
            "the criteria": sorted(spec.criteria) if spec.criteria else None,
            **({"the optional criteria": sorted(spec.optional)} if spec.optional else {}),
            **({"the cases' criteria": [spec.criteria_column, spec.part]} if spec.part else {}),
            **({"the judge's name": spec.alias} if spec.alias else {}),
            "the judge's options": spec.options,
            "the judge model": spec.model,
            "the judge model's settings": shaping_settings(spec.model_settings),
            _VERIFICATION: spec.verification if spec.entry or spec.code is not None else None,
            _IMAGE: None if spec.code is None else spec.image or "",
            _SERVER: spec.server,
            _SEARCH: None if spec.code is None else spec.websearch,
            _RELEASES: spec.releases,
            _NAMED: spec.code and {name: at for name, at in spec.code.items() if name[0] == "$"},
            _CODE: self._code(spec.code),
        } | ({"the provider's options": spec.provider_options} if spec.provider_options else {})

    def _code(self, modules: Mapping[str, Address] | None) -> Json:
        return modules and {name: self._module(address) for name, address in modules.items()}

    def _imported(self, address: Address) -> Json:
        return documented_essence(self._read(address))

    def _setup_parts(self, address: Address | None) -> dict[str, Json]:
        if address is None:
            return {}
        setup = Setup(**loads(self._read(address)))
        return {
            "the agent": setup.agent,
            "the model's settings": shaping_settings(setup.settings),
            "the agent's options": [setup.options, setup.agent_table],
            "the provider's options": setup.provider_options,
            "the agent's source": {
                path: self._imported(at) if path in setup.modules else self._content(at)
                for path, at in setup.sources.items()
            },
            _VARIABLES: setup.variables,
            _SERVER: setup.server,
            _RELEASES: setup.releases,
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


def _specs(definition: Definition) -> Iterable[Address]:
    return (judge.spec for judge in definition.all_judges())


def _setups(definition: Definition) -> Iterable[Address]:
    return definition.models.values()


def _from_home(spec: JudgeSpec) -> dict[str, Address]:
    """Return a judge's files by their paths from its folder, so that its location is not hashed."""
    home = posixpath.dirname(f"/{spec.entry}")
    return {posixpath.relpath(f"/{path}", home): at for path, at in spec.files.items()}


def _later_change(
    part: str,
    old: Mapping[str, Json],
    new: Mapping[str, Json],
    adopted: Iterable[Mapping[str, Json]],
) -> str | None:
    """Compare a part of two versions that otherwise match, where just one was stored with it."""
    if (old[part] is None) == (new[part] is None):
        return None
    unknown, known = (old, new) if old[part] is None else (new, old)
    first = next((each for each in adopted if not _difference(unknown, each)), known)
    return None if first[part] == known[part] else part


def _difference(old: Mapping[str, Json], new: Mapping[str, Json]) -> str | None:
    """Name the first part in which two versions differ, or return None.

    What one side was stored without matches anything, but for a revision that a person names.
    """
    for part in {**new, **old}:
        was, now = old.get(part), new.get(part)
        is_unknown = part in _ONCE_UNKNOWN and None in (was, now)
        if is_unknown and not (part == _SERVER and str(now).startswith("revision ")):
            continue
        # Python finds 1, 1.0 and True equal, and a judge may not.
        if was != now or (part == "the judge's options" and _digest(was) != _digest(now)):
            return part
    return None


def fingerprints(
    read_blob: ReadBlob, registry: Registry | None = None, adopted: Iterable[Address] = ()
) -> Fingerprints:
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

    return Fingerprints(read_blob, essence, adopted)
