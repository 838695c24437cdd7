"""Keeps the user's keys, and text that was redacted, from coming in with a source."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from openeval.core.codec import Address, address_of, dumps, encode_text
from openeval.core.events.payloads import EvalRun
from openeval.core.events.secret_texts import formed_keys, key_label, named_keys
from openeval.core.events.secrets import mask_keys
from openeval.core.importing.records import ImportedScore
from openeval.core.recording.model import Recording
from openeval.store.ledger.writer import Writer


class Secrets:
    """Stores a source's blobs without keys or redacted text.

    The store does not know a redacted text, only the addresses of the blobs that held it. So a run
    that once held one is *tainted*, and nothing new of its text may be written.
    """

    def __init__(self, writer: Writer, keys: Iterable[str]) -> None:
        self._writer, self._keys = writer, tuple(keys)
        self._first_keys = _first_releases_keys()
        self._redacted = writer.blobs.redacted()

    @property
    def has_redactions(self) -> bool:
        """Whether the store has any, without which no run is tainted."""
        return bool(self._redacted)

    def through(self, part: Writer) -> "Secrets":
        """Return the same for a part of the append."""
        same = copy(self)
        same._writer = part
        return same

    def mask(self, data: bytes) -> bytes:
        """Mask the user's keys, which an agent that prints its environment leaves in its log."""
        return mask_keys(data, self._keys)

    def without_own_keys(self, data: bytes | None) -> bytes | None:
        """Mask the keys that a source's header has under a key's name."""
        return data and mask_keys(data, dict(named_keys(data)))

    def label_of_kept(self, keys: Mapping[str, str]) -> str | None:
        """Return a label for the first of some named keys that `mask` leaves in, if any."""
        kept = (key for key in keys if mask_keys(key, self._keys) == key)
        return next((key_label(key, keys[key]) for key in kept), None)

    def mask_recording(
        self, data: bytes, own_keys: Sequence[str], id_of: Callable[[Address], str]
    ) -> bytes:
        """Mask a recording, unless its eval run was stored under other keys: it keeps its id."""
        masked, first = mask_keys(data, [*self._keys, *own_keys]), data
        for key in self._first_keys:
            first = first.replace(key, b"*" * len(key))
        if masked == first == data:
            return data
        forms = {id_of(address_of(each)): each for each in (masked, first, data)}
        stored = self._writer.eval_runs(forms)
        return next((forms[each] for each in forms if each in stored), masked)

    def put(self, data: bytes | None, tainted: bool, base: Address | None = None) -> Address | None:
        """Store a masked blob. Return None if there is nothing, or nothing safe, to store."""
        if not data:
            return None
        data = self.mask(data)
        if tainted and not self._writer.blobs.stored([address_of(data)]):
            return None
        return self._writer.put(data, base)

    def taints(self, run: EvalRun, native: bytes | None, grows_in: str | None) -> bool:
        """Return whether a run, or its session's earlier one in `grows_in`, was redacted."""
        earlier = [run.id]
        if grows_in:
            slots = self._writer.all_slots(grows_in, of=run.slot[:2])
            earlier += [slot.eval_run for _, slot in slots if slot.eval_run]
        addresses = {run.recording, native and address_of(self.mask(native))}
        for each in self._writer.eval_runs(earlier).values():
            if run.started_at in (None, each.started_at):
                addresses |= {each.recording, each.native}
        return not self._redacted.isdisjoint(addresses)


def keys_of_run(recording: Recording, source: bytes) -> tuple[list[str], dict[str, str]]:
    """Return the keys to mask in a run, and with their names those that stay.

    Only a named key in its own fields is masked. One that its messages spell out may be made up,
    and a judge must see what was said.
    """
    named = dict(named_keys(source))
    own = _beside_messages(recording, named)
    return own, {key: name for key, name in (formed_keys(source) | named).items() if key not in own}


def _beside_messages(recording: Recording, keys: Collection[str]) -> list[str]:
    if not keys:
        return []
    texts = [recording.prompt, recording.response, *(each.text for each in recording.messages())]
    said = dumps([texts, [[c.input, c.raw_input, c.content] for c in recording.tools()]])
    return [key for key in keys if key.encode() not in said]


def _first_releases_keys() -> list[bytes]:
    """Return what the first release masked, which decided the addresses of its recordings."""
    names = (name for name in os.environ if name.endswith(("_API_KEY", "_AUTH_TOKEN")))
    values = (os.environ.get(name, "").strip() for name in (*names, "PGPASSWORD"))
    return [encode_text(v) for v in values if len(v) >= 20 or (len(v) >= 8 and not v.isalpha())]


def without_words(scores: Mapping[str, ImportedScore]) -> dict[str, ImportedScore]:
    """Return scores with only their numbers."""
    return {
        name: replace(
            each, value=each.value if isinstance(each.value, int | float) else None, reason=""
        )
        for name, each in scores.items()
    }
