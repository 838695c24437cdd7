"""Writes and reads the extracts of recordings, which hold what filters need of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, loads, restore
from openeval.core.events.payloads import EvalRun, Payload
from openeval.core.recording.extract import Extract
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer

Record = TypeVar("Record", bound=Payload)

_RUNS_AN_EXTRACT = 500
_RECORDINGS_AT_ONCE = 20


class Source(NamedTuple):
    """Where one eval run's data and metrics are, under a number that the caller gives it."""

    number: int
    recording: Address | None
    extract: Address | None
    row: int


def with_extracts(
    writer: Writer, records: Iterable[Record], summaries: Mapping[Address, bytes] | None = None
) -> Iterator[Record]:
    """Yield records to append. Each eval run among them has gained a row in a stored extract.

    A recording that has one of the `summaries` is not read.
    """
    writer.flush()
    for some in chunked(records, _RUNS_AN_EXTRACT):
        extract = Extract()
        wanted = [each.recording for each in some if isinstance(each, EvalRun) and each.recording]
        rows = {at: extract.add(data) for at, data in _recordings(writer, wanted, summaries or {})}
        address = writer.put(extract.encode()) if rows else None
        for each in some:
            if isinstance(each, EvalRun) and each.recording:
                named = {"extract": address, "extract_row": rows[each.recording]}
                each = restore(type(each), vars(each) | named)
            yield each


def case_data(
    reader: Reader, sources: Iterable[Source], path: str | None = None
) -> Iterator[tuple[int, dict[str, Json]]]:
    """Stream imported runs' case data, in any order. What lies outside `path` may be absent."""
    for extract, some in _by_extract(reader, sources):
        if extract and extract.has_data(path):
            yield from ((each.number, extract.data[each.row]) for each in some)
        else:
            for number, recording in _each_recording(reader, some):
                yield number, loads(recording).get("data", {})


def metrics(
    reader: Reader, sources: Iterable[Source], name: str | None = None
) -> Iterator[tuple[int, dict[str, Json]]]:
    """Stream runs' known metrics by dotted path, in any order. With `name`, only that one."""
    for extract, some in _by_extract(reader, sources):
        if extract:
            yield from ((each.number, extract.metrics_of(each.row, name)) for each in some)
        else:
            for number, recording in _each_recording(reader, some):
                alone = Extract()
                yield number, alone.metrics_of(alone.add(recording), name)


def _by_extract(
    reader: Reader, sources: Iterable[Source]
) -> Iterator[tuple[Extract | None, list[Source]]]:
    """A migrated run has no extract, nor has one of the first release. Its recording serves."""
    groups: dict[Address | None, list[Source]] = {}
    for each in sources:
        groups.setdefault(each.extract, []).append(each)
    for addresses in chunked(groups, _RECORDINGS_AT_ONCE):
        found = reader.blobs.find(set(filter(None, addresses)))
        for at in addresses:
            yield Extract.decode(found[at]) if at in found else None, groups[at]


def _each_recording(reader: Reader, sources: Sequence[Source]) -> Iterator[tuple[int, bytes]]:
    for some in chunked(sources, _RECORDINGS_AT_ONCE):
        found = reader.blobs.many(each.recording for each in some if each.recording)
        yield from ((each.number, found.get(each.recording or "", b"{}")) for each in some)


def _recordings(
    reader: Reader, addresses: Sequence[Address], summaries: Mapping[Address, bytes]
) -> Iterator[tuple[Address, bytes]]:
    for some in chunked(dict.fromkeys(addresses), _RECORDINGS_AT_ONCE):
        found = reader.blobs.many(at for at in some if at not in summaries)
        yield from ((at, summaries.get(at) or found[at]) for at in some)
