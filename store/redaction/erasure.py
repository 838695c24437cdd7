"""Masks a text in every blob, and mends the citations that quote it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from posixpath import dirname

from sqlalchemy import select

from openeval.core.benchmark.cases import is_binary
from openeval.core.benchmark.definition import Definition
from openeval.core.chunking import chunked
from openeval.core.codec import Address, address_of
from openeval.core.errors import InputError, StoreError
from openeval.core.events.blob_references import Reference, named_by, named_in
from openeval.core.events.payloads import DefinitionAdopted, EvalRun, JudgeRun
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.packed import packed
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Recording
from openeval.core.recording.redaction import Mask
from openeval.store.db.schema import blobs, events
from openeval.store.ledger.blob_streams import each_blob
from openeval.store.ledger.reachable_blobs import ReachableBlobs
from openeval.store.ledger.replay import log_in_batches
from openeval.store.ledger.writer import Writer
from openeval.store.redaction.numbers import Numbers
from openeval.store.redaction.originals import masked_originals

_ERASED = b"These cases held text that was redacted.\n"


class Erasure:
    """One redaction, inside a write transaction."""

    def __init__(self, writer: Writer, mask: Mask) -> None:
        self._writer, self._mask = writer, mask
        self._replaced: dict[Address, Address] = {}
        self._superseded: set[Address] = set()
        self._with_files: set[Address] = set()
        self._masked_before = writer.blobs.redacted()
        self.numbers = Numbers(writer, mask)

    def run(self) -> tuple[dict[Address, Address], list[str]]:
        """Mask the text, and return each blob's new address and the eval runs that lost text."""
        writer = self._writer
        for row in chain.from_iterable(writer.pages()):
            if self._mask.blob(row.payload) != row.payload or self._mask.text in row.actor:
                raise InputError(
                    f"The text is part of an id or name in event {row.position}, and events cannot "
                    "change. Nothing was redacted."
                )
        stored = writer.db.scalars(select(blobs.c.address), execution_options={"yield_per": 2000})
        addresses = packed(address.hex() for address in stored)
        self._mask_originals()
        holding = []
        for address, data in writer.blobs.scan():
            if data is None:
                raise StoreError(f"The blob {address} is damaged, so it cannot be searched.")
            if b'"workspace":' in data:
                self._with_files.add(address)
            if address not in self._replaced:
                self.numbers.note_left(address, new := self._without_text(address, data))
                if new != data:
                    holding.append(address)
        for address, data in each_blob(writer, holding):
            self._replace(address, data, self._without_text(address, data))
        if not self._replaced:
            return {}, []
        self._erase_packed_cases()
        eval_runs = list(self._follow_records())
        self._delete(addresses)
        return self._replaced, eval_runs

    def _without_text(self, address: Address, data: bytes) -> bytes:
        return self.numbers.masked(address, self._mask.blob(data))

    def _mask_originals(self) -> None:
        """Mask the text in migrated files, whose parts or pages may split it."""
        writer = self._writer
        maps = {
            getattr(e.payload, "files", None) for batch in log_in_batches(writer) for e in batch
        }
        for files in filter(None, maps):
            for address, new in masked_originals(
                writer.json(files), self._masked, self._mask
            ).items():
                self._replace(address, writer.blob(address), new)

    def _erase_packed_cases(self) -> None:
        """Erase whole a Parquet file or workbook whose rows lost text, since no scan sees in."""
        writer = self._writer
        for event in writer.events(events.c.type == DefinitionAdopted.TYPE):
            for version in filter(None, map(vars(event.payload).get, ("definition", "over"))):
                definition = Definition.decode(writer.blob(version))
                for name, folder in definition.folders.items():
                    now = writer.blobs.current([folder.cases]) if folder.cases else ()
                    if self._replaced.keys().isdisjoint(now):
                        continue
                    for path, address in definition.files.items():
                        is_own = path == folder.cases_file or dirname(path) == f"evals/{name}"
                        if is_own and is_binary(path):
                            self._replace(address, writer.blob(address), _ERASED)

    def _replace(self, address: Address, old: bytes, new: bytes) -> None:
        # `old` may itself be the outcome of an earlier redaction of `address`.
        if new != old:
            self._replaced[address_of(old)] = self._writer.put(new)

    def _masked(self, address: Address) -> bytes:
        (current,) = self._writer.blobs.current([address]) if self._masked_before else [address]
        return self._writer.blob(self._replaced.get(current, current))

    def _follow_records(self) -> Iterator[str]:
        """Yield the eval runs that lost text, and mend the judgments that quote them."""
        writer, touched = self._writer, set[str]()
        requoted: set[Address] = set()
        for batch in log_in_batches(writer):
            for payload in (event.payload for event in batch):
                for reference in named_by(payload):
                    self._check_form(reference)
                if (
                    isinstance(payload, EvalRun)
                    and payload.recording
                    and self._lost_text(payload.recording)
                ):
                    touched.add(payload.id)
                    yield payload.id
                elif isinstance(payload, JudgeRun) and payload.detail:
                    # A calibration may quote a control, and an early check its checkpoint.
                    may_quote = payload.eval_run in touched or payload.purpose == "calibration"
                    if (may_quote or payload.checks) and payload.detail not in requoted:
                        requoted.add(payload.detail)
                        self._requote(payload.detail)

    def _lost_text(self, recording: Address) -> bool:
        if recording not in self._with_files and recording not in self._masked_before:
            return recording in self._replaced
        found = [
            each.address
            for each in ReachableBlobs(self._writer).walk([(("recording", recording), 0)])
        ]
        return any(address in self._replaced for address in self._writer.blobs.current(found))

    def _check_form(self, reference: Reference) -> None:
        """Refuse a text that is part of an id or of our records' own form, like `response`."""
        kind, address = reference
        decode: dict[str, Callable[[bytes], object]] = {
            "recording": Recording.decode,
            "detail": JudgeDetail.decode,
            "definition": Definition.decode,
        }
        if kind in decode and address in self._replaced:
            old, new = self._writer.blob(address), self._masked(address)
            try:
                decode[kind](new)
                intact = list(named_in(kind, old)) == list(named_in(kind, new))
            except (KeyError, TypeError):
                intact = False
            if not intact or (kind == "definition" and _ids(old) != _ids(new)):
                raise InputError(
                    "The text is part of an id, or of the records' own form. Nothing was redacted."
                )

    def _requote(self, address: Address) -> None:
        old = self._writer.blob(address)
        detail, pieces = JudgeDetail.decode(old), list[str]()
        citations = dict(detail.judgment.citations())
        for evidence in citations.values():
            for index, cited in enumerate(evidence):
                if cited.recording:
                    masked = Evidence(
                        Recording.decode(self._masked(cited.recording)), None, self._masked
                    )
                    evidence[index], quoted = self._mask.citation(
                        cited, self._writer.evidence(cited.recording), masked
                    )
                    pieces += quoted
        # A quoted piece of the text is also in the judge's reasons and raw replies.
        new = detail.encode()
        for mask in (self._mask, *map(Mask, pieces)):
            new = mask.blob(new)
        mended = JudgeDetail.decode(self.numbers.masked(address_of(old), new))
        for name, tag in detail.judgment.tags.items():
            # Other runs share a value's blob, which loses the whole text and no mere piece of it.
            value = tag.value and self._mask.string(tag.value)
            mended.judgment.tags[name] = replace(mended.judgment.tags[name], value=value)
        for name, evidence in mended.judgment.citations():
            pairs = zip(evidence, citations[name], strict=True)
            evidence[:] = [
                replace(m, quote=c.quote, text=c.text) if c.span else m for m, c in pairs
            ]
        if mended != JudgeDetail.decode(old):
            self._superseded.add(self._replaced.get(address_of(old), ""))
            self._replace(address, old, mended.encode())

    def _delete(self, before: Iterable[Address]) -> None:
        writer = self._writer
        writer.flush()
        # A first masking that was then requoted may still hold a piece of the text.
        unused = self._superseded.difference([""], self._replaced.values(), before)
        doomed = [bytes.fromhex(address) for address in {*self._replaced, *unused}]
        for batch in chunked(doomed):
            dependent = writer.db.scalars(
                select(blobs.c.address).where(blobs.c.base.in_(batch))
            ).all()
            for some in chunked(set(dependent).difference(doomed), 20):
                contents = writer.blobs.many(address.hex() for address in some)
                writer.db.execute(blobs.delete().where(blobs.c.address.in_(some)))
                writer.blobs.put(writer.backend, contents, {}, alone=True)
        for batch in chunked(doomed):
            writer.db.execute(blobs.delete().where(blobs.c.address.in_(batch)))


def _ids(definition: bytes) -> list[object]:
    found = Definition.decode(definition)
    criteria = [criterion.id for name in found.folders for criterion in found.criteria((name,))]
    cases = (each for folder in found.folders.values() for each in folder.case_criteria.items())
    own = [(case, criterion.id) for case, listed in cases for criterion in listed]
    tags = [tag.id for judge in found.all_judges() for tag in judge.tags]
    return [*found.folders, *found.models, *criteria, *own, *tags]
