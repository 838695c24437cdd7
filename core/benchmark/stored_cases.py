"""An eval's stored cases, each decoded only when it is asked for."""

import re
from collections.abc import Iterator, Mapping
from json import JSONDecoder

from openeval.core.benchmark.rows import CaseRow
from openeval.core.codec import loads

_KEY = re.compile(rb'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')


class StoredCases(Mapping[str, CaseRow]):
    """The rows of a blob of cases, by id. Decoded all at once, they take five times its size."""

    def __init__(self, blob: bytes) -> None:
        # What stands before the object tells `loads` how its parts were written.
        self._blob, self._lead = blob, blob[: blob.index(b"{")]
        self._spans: dict[str, int] = {}
        """Where each row starts and ends, as the halves of one number."""
        # As Latin-1, the text has the offsets of the bytes.
        text, skip, end = blob.decode("latin-1"), JSONDecoder().raw_decode, 0
        while key := _KEY.match(blob, end):
            end = skip(text, key.end())[1]
            self._spans[loads(self._lead + key[1])] = key.end() << 32 | end

    def __getitem__(self, case: str) -> CaseRow:
        start, end = divmod(self._spans[case], 1 << 32)
        row: CaseRow = loads(self._lead + self._blob[start:end])
        return row

    def __contains__(self, case: object) -> bool:
        return case in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)
