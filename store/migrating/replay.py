"""Replays a source's definitions, snapshots and selection onto a benchmark run."""

from collections.abc import Mapping
from dataclasses import replace

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.events.payloads import DefinitionAdopted, SnapshotNamed
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.extensions.registry import Registry
from openeval.core.importing.migration import SourceMoment
from openeval.core.planning.matching import Matcher
from openeval.store.ledger.writer import Writer

_KEPT = "Changed here since the last migration, and not at the source."


class HistoryReplay:
    """Appends a source's history. `last` is the position of the run's previous migration."""

    def __init__(self, writer: Writer, run: str, registry: Registry, last: int | None) -> None:
        self._writer, self._run, self._registry, self._last = writer, run, registry, last
        self._before = writer.head().position

    def replay(self, moment: SourceMoment) -> None:
        """Append a past moment, unless an earlier migration has."""
        writer, key = self._writer, f"{self._run}:{moment.key}"
        if writer.keyed(key):
            return
        if moment.snapshot is None:
            self._adopt(writer.put(moment.definition.encode()), key)
        else:
            self.apply(moment)
            writer.append(self._run, SnapshotNamed(moment.snapshot, native=moment.native), key=key)

    def apply(self, moment: SourceMoment) -> None:
        """Adopt a moment's definition, and select its slots."""
        self._adopt(self._writer.put(moment.definition.encode()))
        slots = self._with_stale(moment.definition, moment.slots or {})
        now = self._writer.slots(self._run)
        others = {key: replace(slot, active=False) for key, slot in now.items() if key not in slots}
        self._select(slots | others)
        lapsed = {key: replace(slots[key], judgments={}, stale=[]) for key in moment.lapsed}
        self._select(lapsed, moment.lapse_reason)

    def restore_own_changes(self) -> None:
        """Bring back what was changed here since the last migration, and not at the source."""
        if self._last is None:
            return
        writer, points = self._writer, (self._last, self._before, None)
        then, ours, theirs = (writer.run(self._run, at) for at in points)
        if then and ours and theirs and then.definition == theirs.definition and ours.definition:
            self._adopt(ours.definition, over=ours.over)
        was, own, now = (writer.slots(self._run, at=at) for at in points)
        untouched = {
            key: slot
            for key, slot in own.items()
            if now[key] == was.get(key, replace(slot, active=False))
        }
        self._select(untouched, _KEPT)

    def _adopt(self, address: Address, key: str | None = None, over: Address | None = None) -> None:
        run = self._writer.run(self._run)
        if key or (run and (run.definition, run.over) != (address, over)):
            self._writer.append(self._run, DefinitionAdopted(address, over), key=key)

    def _select(self, slots: Mapping[SlotKey, Slot], reason: str | None = None) -> None:
        for batch in chunked(slots, 2000):
            now = self._writer.slots(self._run, batch)
            changed = ((key, slots[key]) for key in batch if slots[key] != now.get(key))
            self._writer.select(self._run, "migrated", changed, reason)

    def _with_stale(
        self, definition: Definition, slots: Mapping[SlotKey, Slot]
    ) -> dict[SlotKey, Slot]:
        marked, blob = dict(slots), self._writer.blob
        matcher = Matcher(Catalog(definition, blob), blob, self._registry)
        for batch in chunked(key for key, slot in slots.items() if slot.active and slot.judgments):
            runs = self._writer.judge_runs(r for k in batch for r in slots[k].judgments.values())
            for key in batch:
                of, judged = matcher.catalog.eval(key.eval), slots[key].judgments
                stale = [
                    j for j, run in judged.items() if matcher.judgment_change(runs[run], of, j)
                ]
                marked[key] = replace(slots[key], stale=stale)
        return marked
