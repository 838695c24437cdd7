"""Checks judge runs against their stored reasons, and each citation against its recording."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import TypeAlias

from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, compact, decode_text, restore
from openeval.core.errors import OpenEvalError, StoreError
from openeval.core.events.payloads import JudgeRun
from openeval.core.judging.judgment import JudgeDetail, Judgment
from openeval.core.recording.citations import Citation, misplaced
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Recording
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.ledger.reachable_blobs import ReachableBlobs
from openeval.store.ledger.reader import Reader

_Cited: TypeAlias = tuple[Address, int, str, Json]
"""A recording, the position that cites it, the judge run and criterion, and a compact citation."""


class JudgmentChecks:
    """Finds the faults of judge runs. A blob that cannot be read is left to the check of blobs."""

    def __init__(self, reader: Reader, blobs: ReachableBlobs, scratch: Scratch) -> None:
        self._scratch = scratch
        self._cited: Spool[_Cited] = scratch.spool(itemgetter(0))
        self._reader, self._read = reader, blobs.read
        self._tag_value = lru_cache(1024)(lambda at: at and decode_text(reader.blob(at)))
        self.citations = 0
        """How many it has checked."""

    def faults(self, runs: Sequence[tuple[int, JudgeRun]]) -> Iterator[tuple[int, str]]:
        """Yield a position and a message for each fault of some runs, each after its position.

        Their citations wait for `cited`, so that a recording is read once however often judged.
        """
        stored = self._read({run.detail for _, run in runs if run.detail})
        details = {address: JudgeDetail.decode(blob).judgment for address, blob in stored if blob}
        for position, run in runs:
            if (judgment := details.get(run.detail or "")) is None:
                continue
            if judgment.values != run.scores:
                yield position, f"{run.id} and its reasons give different scores."
            if self._tags_differ(judgment, run):
                yield position, f"{run.id} and its reasons give different tags."
            for criterion, evidence in judgment.citations():
                for each in evidence:
                    if each.recording:
                        name = f"{run.id}, '{criterion}'"
                        self._cited.append((each.recording, position, name, compact(each)))

    def cited(self) -> Iterator[dict[Address, list[_Cited]]]:
        """Yield the citations that wait, by recording, a few recordings at a time."""
        for (some,) in self._scratch.batches(self._cited):
            found: dict[Address, list[_Cited]] = {}
            for each in some:
                found.setdefault(each[0], []).append(each)
            # Few enough that their blobs are still kept when they are asked for again.
            yield from map(dict, chunked(found.items(), 100))

    def citation_faults(self, cited: dict[Address, list[_Cited]]) -> Iterator[tuple[int, str]]:
        """Yield the faults of one part of `cited`, as `faults` does."""
        for address, recording in self._read(cited):
            if recording:
                evidence = Evidence(Recording.decode(recording), address, self._reader.blob)
                yield from self._misplaced(cited[address], evidence)

    def _tags_differ(self, judgment: Judgment, run: JudgeRun) -> bool:
        if not judgment.tags and not run.tags:
            return False
        try:
            values = {name: self._tag_value(address) for name, address in run.tags.items()}
        except StoreError:
            return False
        return values != {name: tag.value for name, tag in judgment.tags.items()}

    def _misplaced(self, cited: list[_Cited], evidence: Evidence) -> Iterator[tuple[int, str]]:
        for _, position, name, citation in cited:
            self.citations += 1
            try:
                fault = misplaced(restore(Citation, citation), evidence)
            except (OpenEvalError, OSError) as error:
                fault = str(error)
            if fault:
                yield position, f"{name}: {fault}"
