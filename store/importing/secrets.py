"""Keeps the user's keys, and text that was redacted, from coming in with a source."""

from collections.abc import Mapping
from dataclasses import replace

from openeval.core.codec import Address, address_of, encode_text
from openeval.core.events.payloads import EvalRun
from openeval.core.events.secrets import provider_keys
from openeval.core.importing.records import ImportedScore
from openeval.store.ledger.writer import Writer


class Secrets:
    """Stores a source's blobs without keys or redacted text.

    The store does not know a redacted text, only the addresses of the blobs that held it. So a run
    that once held one is *tainted*, and nothing new of its text may be written.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._keys = [encode_text(key) for key in provider_keys()]
        self._redacted = writer.blobs.redacted()

    def mask(self, data: bytes) -> bytes:
        """Mask the user's keys, which an agent that prints its environment leaves in its log."""
        for key in self._keys:
            data = data.replace(key, b"*" * len(key))
        return data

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
        if not self._redacted:
            return False
        earlier = [run.id]
        if grows_in:
            slots = self._writer.all_slots(grows_in, of=run.slot[:2])
            earlier += [slot.eval_run for _, slot in slots if slot.eval_run]
        addresses = {run.recording, native and address_of(self.mask(native))}
        for each in self._writer.eval_runs(earlier).values():
            if run.started_at in (None, each.started_at):
                addresses |= {each.recording, each.native}
        return not self._redacted.isdisjoint(addresses)


def without_words(scores: Mapping[str, ImportedScore]) -> dict[str, ImportedScore]:
    """Return scores with only their numbers."""
    return {
        name: replace(
            each, value=each.value if isinstance(each.value, int | float) else None, reason=""
        )
        for name, each in scores.items()
    }
