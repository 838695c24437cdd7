"""Masks a text that is stored as a number, in the parts of blobs that hold other people's values.

A number of our records' own form, such as a count of tokens, must stay a number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, Json, dumps, loads
from openeval.core.events.blob_references import named_by
from openeval.core.events.payloads import JudgeRun, Payload
from openeval.core.recording.redaction import Mask
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.replay import log_in_batches

_Kind = Literal["recording", "extract", "detail", "free"]
_FREE_IN_ITEMS = ("input", "content", "error", "event")
_PLACES: dict[_Kind | None, str] = {
    "recording": "a recording's metrics or times",
    "extract": "a recording's metrics or times",
    "detail": "a judgment's own figures",
    None: "settings or other records",
}


class Numbers:
    """Masks the numbers of one redaction, and counts those that it has to leave."""

    def __init__(self, reader: Reader, mask: Mask) -> None:
        self._mask = mask
        self._kinds: dict[Address, _Kind] = {}
        self.left = Counter[str]()
        """How many records still hold the text as a number, by where."""
        if mask.is_numeric:
            self._read_kinds(reader)

    def _read_kinds(self, reader: Reader) -> None:
        """Learn from the log what each blob is that holds the text."""
        text = self._mask.text.encode()
        holding = {address for address, data in reader.blobs.scan() if data and text in data}
        found: dict[_Kind, set[Address]] = {kind: set() for kind in get_args(_Kind)}
        for batch in log_in_batches(reader):
            named = defaultdict[_Kind, set[Address]](set)
            for payload in (event.payload for event in batch):
                for kind, address in _blobs_of(reader, payload):
                    named[kind].add(address)
                if isinstance(payload, JudgeRun) and self._holds(payload.metrics):
                    self.left["imported metrics, which are in the log itself"] += 1
            for kind, addresses in named.items():
                found[kind] |= reader.blobs.current(addresses) & holding
        self._kinds = {address: kind for kind, own in found.items() for address in own}

    def masked(self, address: Address, data: bytes) -> bytes:
        """Mask the numbers in what `Mask.blob` made of a blob."""
        if not self._mask.is_numeric or self._mask.text.encode() not in data:
            return data
        try:
            value = loads(data)
        except ValueError:
            return data
        if not self._holds(value):
            return data
        kind = self._kinds.get(address)
        if kind == "free":
            return dumps(self._mask.numbers(value))
        if kind == "extract":
            value[0] = self._mask.numbers(value[0])
        elif kind:
            self._mask_fields(value, "data", "origin", "output")
            for item in value.get("items", ()):
                self._mask_fields(item, *_FREE_IN_ITEMS)
        return dumps(value) if kind else data

    def note_left(self, address: Address, data: bytes) -> None:
        """Count a blob that holds the text as a number, though `masked` has seen it."""
        if self._mask.is_numeric and self._mask.text.encode() in data:
            with suppress(ValueError):
                if self._holds(loads(data)):
                    self.left[_PLACES[self._kinds.get(address)]] += 1

    def _mask_fields(self, record: dict[str, Json], *names: str) -> None:
        record |= {name: self._mask.numbers(record[name]) for name in names if name in record}

    def _holds(self, value: Json) -> bool:
        return dumps(self._mask.numbers(value)) != dumps(value)


def _blobs_of(reader: Reader, payload: Payload) -> Iterator[tuple[_Kind, Address]]:
    fields = vars(payload)
    kinds: dict[str, _Kind] = {"recording": "recording", "extract": "extract", "detail": "detail"}
    kinds |= {"native": "free", "data": "free"}
    yield from ((kind, fields[name]) for name, kind in kinds.items() if fields.get(name))
    for kind, address in named_by(payload):
        if kind == "definition":
            definition = Definition.decode(reader.blob(address))
            cases = (folder.cases for folder in definition.folders.values())
            yield from (("free", each) for each in (*cases, *definition.files.values()) if each)
