"""Merge another benchmark run, of this store or another, into this one."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from openeval.core.benchmark.evals import Catalog
from openeval.core.chunking import chunked
from openeval.core.errors import InputError, StoreError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.blob_references import Reference, named_by
from openeval.core.events.payloads import DefinitionAdopted, RunMerged, ScoreOverridden
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.packed import packed
from openeval.core.planning.matching import Matcher
from openeval.store.commands._change import Change
from openeval.store.labels.book import LabelBook
from openeval.store.labels.merging import unmerged
from openeval.store.ledger.bundles import restore
from openeval.store.ledger.chain import require_sound_log
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader, override_decisions
from openeval.store.ledger.transfer import Transfer
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import known_faults
from openeval.store.queries.verify import check_store
from openeval.store.session import Session, ensure_run
from openeval.store.work.lapses import lapse_overrides
from openeval.store.work.operation import locked_run


@dataclass(frozen=True)
class Conflict:
    """A score on which people decided differently in the two runs. This run's decision stays."""

    eval_run: str
    criterion: str
    ours: ScoreOverridden
    theirs: ScoreOverridden
    """Each is the last decision there, with its `actor`."""


@dataclass(frozen=True)
class Merge(Change):
    """What a merge changed, and what it could not settle."""

    conflicts: list[Conflict] = field(default_factory=list)


def merge_runs(
    session: Session,
    source: str | os.PathLike[str],
    *,
    source_run: str | None = None,
    reason: str | None = None,
) -> Merge:
    """Fill this run's empty slots from `source`: a run of this store, or another store.

    An empty store becomes an exact copy of the other, with the same head.
    """
    name = os.fspath(source)
    nested = Path(name, "results", "openeval.db")
    if "://" in name or Path(name).is_file() or nested.is_file():
        return _from_store(session, str(nested) if nested.is_file() else name, source_run, reason)
    if source_run:
        raise InputError(f"--source-run names a run of another store, and '{name}' is no store.")
    with session.ledger.read() as reader:
        other = session.require_run(reader, name)
        target = session.require_run(reader)
    if other.id == target.id:
        raise InputError(f"{other.id} cannot be merged into itself. Name the target with --run.")
    if other.merged_into and other.id not in target.sources:
        raise InputError(f"{other.id} was already merged into {other.merged_into}.")
    first, second = sorted([other.id, target.id])
    with (
        session.lock(first),
        session.lock(second),
        session.change() as (writer, target),
    ):
        require_sound_log(writer)
        conflicts = []
        if other.id not in target.sources:
            writer.append(target.id, RunMerged(other.id, writer.put_text(reason)))
            conflicts = _Merge(session, writer, target, writer, other, reason).run()
        return Merge(**vars(Change.made(writer, target.id)), conflicts=conflicts)


def _from_store(
    session: Session, location: str, source_run: str | None, reason: str | None
) -> Merge:
    with closing(Ledger(location)) as ledger, ledger.read() as source:
        other = session.find_run(source, source_run) if source_run else session.own_run(source)
        if other is None:
            raise InputError(f"The store {ledger.backend.name} holds no results.")
        with (
            locked_run(session, needs_files=False),
            session.ledger.write(session.operation()) as writer,
        ):
            if not writer.start:
                restore(source, writer)
                copied = Merge(**vars(Change.made(writer, other.id)))
                return replace(copied, diff=replace(copied.diff, files=[]))
            if problems := check_store(source)[0].problems:
                raise StoreError(f"{ledger.backend.name} fails `verify`: {problems[0].message}")
            target = session.run_to_change(writer)
            if not target.position and (copied_before := writer.run(other.id)):
                target = copied_before
            ensure_run(writer, target)
            transfer = Transfer(source, writer, target, reason)
            transfer.records(other)
            labelling = list(unmerged(LabelBook(writer, target), LabelBook(source, other)))
            transfer.blobs(each for said in labelling for each in named_by(said))
            writer.append(target.id, *labelling)
            conflicts = _Merge(session, writer, target, source, other, reason, transfer).run()
            return Merge(**vars(Change.made(writer, target.id)), conflicts=conflicts)


class _Merge:
    """Gives a run the models, selections and overrides of another, whose records it has."""

    def __init__(
        self,
        session: Session,
        writer: Writer,
        target: BenchmarkRun,
        source: Reader,
        other: BenchmarkRun,
        reason: str | None,
        transfer: Transfer | None = None,
    ) -> None:
        self._session, self._writer, self._target = session, writer, target
        self._source, self._other, self._reason, self._transfer = source, other, reason, transfer

    def _bring(self, *references: Reference) -> None:
        if self._transfer:
            self._transfer.blobs(references)

    def run(self) -> list[Conflict]:
        writer, target = self._writer, self._target.id
        self._adopt_models()
        catalog = Catalog(writer.definition(target), writer.blob)
        adopted = writer.adopted(self._target)
        self._matcher = Matcher(catalog, writer.blob, self._session.registry, adopted=adopted)
        offered = (
            (key, slot)
            for key, slot in self._source.all_slots(self._other.id)
            if slot.active and key.model not in self._target.removed_models
        )
        changed = packed(each for some in chunked(offered) for each in self._changed(dict(some)))
        writer.select(target, "merged", changed, self._reason)
        conflicts = self._copy_overrides()
        lapse_overrides(writer, target)
        for fault in known_faults(self._source, self._other.id, None):
            self._session.warn(f"{self._other.id} passes no gate, and may lack results: {fault}")
        return conflicts

    def _adopt_models(self) -> None:
        """Add the source's other models and criteria to the target's definition."""
        writer, target, other = self._writer, self._target, self._other
        ours, theirs = writer.definition(target.id), self._source.definition(other.id)
        known = ours.models.keys() | target.removed_models
        added = {model: setup for model, setup in theirs.models.items() if model not in known}
        evaluated = theirs.evaluated | ours.evaluated
        if other.definition and not target.definition:
            self._bring(("definition", other.definition))
            address = other.definition
        elif added or evaluated != ours.evaluated:
            self._bring(*(("setup", setup) for setup in added.values()))
            merged = replace(ours, models=ours.models | added, evaluated=evaluated)
            address = writer.put(merged.encode())
        else:
            return
        writer.append(
            target.id,
            DefinitionAdopted(address, target.over, writer.put_text(self._reason), "merged"),
        )

    def _changed(self, theirs: dict[SlotKey, Slot]) -> Iterator[tuple[SlotKey, Slot]]:
        """Yield what becomes of those of our slots that gain from some of theirs."""
        writer = self._writer
        ours = writer.slots(self._target.id, theirs)
        self._eval_runs = writer.eval_runs(s.eval_run for s in theirs.values() if s.eval_run)
        self._judge_runs = writer.judge_runs(
            run for slot in theirs.values() for run in slot.judgments.values()
        )
        for key, slot in theirs.items():
            if (filled := self._filled(key, ours.get(key), slot)) != ours.get(key):
                yield key, filled

    def _filled(self, key: SlotKey, ours: Slot | None, theirs: Slot) -> Slot:
        """Fill a slot with what is current here, so that a number does not mix versions."""
        slot = ours or Slot(group=theirs.group, planned=theirs.planned)
        of, run = self._matcher.catalog.eval(key.eval), self._eval_runs.get(theirs.eval_run or "")
        if run and slot.eval_run is None and not self._matcher.recording_change(run, of):
            slot = replace(slot.recorded(run.id), active=True, retries=theirs.retries)
        for judge, name in theirs.judgments.items() if slot.eval_run == theirs.eval_run else ():
            made = None if judge in slot.judgments else self._judge_runs.get(name)
            if made and not (of.judges and self._matcher.judgment_change(made, of, judge)):
                slot = slot.judged(judge, name)
        return slot

    def _copy_overrides(self) -> list[Conflict]:
        """Where a person here has already decided a score, or lifted that, it stays so."""
        writer, target = self._writer, self._target.id
        decided, conflicts = override_decisions(writer, target), []
        for key, theirs in override_decisions(self._source, self._other.id).items():
            if ours := decided.get(key):
                if (ours.lifted, ours.value) != (theirs.lifted, theirs.value):
                    conflicts.append(Conflict(*key, ours, theirs))
            elif not theirs.lifted:
                self._bring(*named_by(theirs))
                writer.append(target, theirs)
        return conflicts
