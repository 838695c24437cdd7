"""Workers share no disk with the coordinator, so they ask it for blobs, through the scheduler."""

import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from itertools import pairwise
from typing import Any

from zict import LRU

from openeval import OpenEvalError, StopRun
from openeval.plugins.executors.dask.asking import question
from openeval.unstable import Address, ReadBlob

_CACHE_BYTES = 256 << 20
_ANSWER_BYTES = 4 << 20
_ADDRESSES_A_REQUEST = 200
_MOST_EXPECTED = 200_000
_IN_A_SNAPSHOT = re.compile(rb'"sha256":"([0-9a-f]{64})"')
_ASK_AGAIN_S = 10

Answer = dict[Address, bytes] | OpenEvalError


class RemoteBlobs:
    """The worker's end. It waits for as long as `wanted` says that a job still needs an answer."""

    def __init__(self, worker: Any, operation: str, wanted: Callable[[], bool]) -> None:
        self._worker, self._operation, self._wanted = worker, operation, wanted
        self._cache: LRU[Address, bytes] = LRU(_CACHE_BYTES, {}, weight=lambda _, data: len(data))
        self._next: dict[Address, Address] = {}
        self._lock = threading.RLock()

    def expect(self, addresses: Iterable[Address]) -> None:
        """Note blobs that may be read in this order. A trip for each of many would take minutes."""
        with self._lock:
            if len(self._next) > _MOST_EXPECTED:
                self._next.clear()
            self._next.update(pairwise(dict.fromkeys(addresses)))

    def read(self, address: Address) -> bytes:
        with self._lock:
            if (data := self._cache.get(address)) is not None:
                return data
            ahead = [address]
            while len(ahead) < _ADDRESSES_A_REQUEST and ahead[-1] in self._next:
                ahead.append(self._next[ahead[-1]])
            missing = [each for each in dict.fromkeys(ahead) if each not in self._cache]
        found = self._fetch(missing)
        with self._lock:
            self._cache.update(found)
            self.expect(each.decode() for each in _IN_A_SNAPSHOT.findall(found[address]))
        return found[address]

    def _fetch(self, addresses: list[Address]) -> dict[Address, bytes]:
        with question(self._worker, self._operation, "blobs", addresses) as (send, pending):
            while not pending.done():
                if not self._wanted():
                    raise StopRun("The coordinator has gone.")
                send()
                wait([pending], _ASK_AGAIN_S)
        found: Answer = pending.result()
        if isinstance(found, OpenEvalError):
            raise found
        return found


async def read_some(read_blob: ReadBlob, addresses: list[Address]) -> Answer:
    """The coordinator's end. It gives the first blob that was asked for, and others that fit."""
    found: dict[Address, bytes] = {}
    room = _ANSWER_BYTES
    for address in addresses:
        try:
            found[address] = read_blob(address)
        except OpenEvalError as error:
            return found or error
        if (room := room - len(found[address])) <= 0:
            break
    return found
