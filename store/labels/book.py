"""The draws and labels of a benchmark run, and the recordings that they are about."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, product, starmap
from typing import NamedTuple

from sqlalchemy import select

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.draws import Draw, decode_populations
from openeval.core.calibration.labels import Label
from openeval.core.calibration.senses import Senses
from openeval.core.calibration.wordings import wordings
from openeval.core.codec import loads
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, SampleDrawn
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.history import with_originals
from openeval.store.db.schema import eval_runs
from openeval.store.labels.look_alikes import LookAlikes
from openeval.store.labels.senses import senses_at
from openeval.store.ledger.reader import Reader
from openeval.store.projections.labels import decode_label
from openeval.store.projections.reader import RunHistory

_FEW_EVALS = 300


class Repetition(NamedTuple):
    """A slot that counts, and its eval run if that can be labelled."""

    slot: Slot
    run: EvalRun | None


class LabelBook:
    """Reads what a benchmark run, and those merged into it, held at one position."""

    def __init__(self, reader: Reader, run: BenchmarkRun, at: int | None = None) -> None:
        self.reader, self.run, self.at = reader, reader.run(run.id, at) or run, at
        self._text = cache(reader.text)
        self.look_alikes = LookAlikes(reader, run.id)
        self.senses_at = senses_at(reader, run.id)
        self._senses = cache(lambda catalog: Senses(catalog.definition, reader.blob))
        self.lapsed: set[str] = set()
        """The criteria of which `labels_of` has left labels out, since they have been reversed."""

    @cached_property
    def definition(self) -> Definition:
        """The definition that was adopted at this position."""
        return self.reader.definition(self.run.id, self.at)

    @cached_property
    def catalog(self) -> Catalog:
        """The evals of that definition."""
        return Catalog(self.definition, self.reader.blob)

    @cached_property
    def draw_events(self) -> dict[int, SampleDrawn]:
        """Each draw's last event by its position, oldest first."""
        states = (self.reader.timeline(each, "draw").items(self.at) for each in self.run.family)
        stored = sorted((loads(at), name) for name, at in chain.from_iterable(states))
        events = map(self.reader.event, sorted({name: at for at, name in stored}.values()))
        return {e.position: e.payload for e in events if isinstance(e.payload, SampleDrawn)}

    @cached_property
    def first_draws(self) -> dict[int, Draw]:
        """Each draw by the position at which it was first made, oldest first."""
        timelines = [self.reader.timeline(each, "draw") for each in self.run.family]
        first = {min(s.since for t in timelines for s in t.history(d.id)): d for d in self.draws}
        return dict(sorted(first.items()))

    @cached_property
    def draws(self) -> list[Draw]:
        """The draws, oldest first."""
        populations = cache(lambda address: decode_populations(self.reader.blob(address)))
        return [
            Draw(each.id, position, each.size, each.seed, populations(each.manifest), each.criteria)
            for position, each in self.draw_events.items()
        ]

    @cached_property
    def labels(self) -> dict[str, dict[tuple[str, str], Label]]:
        """By eval run, each criterion and actor's last word, even if that took a label back."""
        return self._read_labels([""])

    def narrow_to(self, runs: Collection[EvalRun]) -> None:
        """Read only these runs' labels from now on, if they are few enough for that to pay."""
        if len(runs) <= _FEW_EVALS:
            names = {each.id for run in runs for each in self.with_originals(run)}
            imported = {run.slot for run in runs if not run.setup}
            attempts = RunHistory(self.reader, self.run).attempts(imported).values()
            names |= {each.id for each in chain.from_iterable(attempts)}
            self.labels = self._read_labels([f"{name}\t" for name in names])
            vars(self).pop("_labelled_imports", None)

    @cached_property
    def _labelled_imports(self) -> dict[SlotKey, list[EvalRun]]:
        found: dict[SlotKey, list[EvalRun]] = {}
        for run in self.reader.eval_runs(self.labels).values():
            if not run.setup:
                found.setdefault(run.slot, []).append(run)
        return found

    def _read_labels(self, prefixes: list[str]) -> dict[str, dict[tuple[str, str], Label]]:
        found: dict[str, dict[tuple[str, str], Label]] = {}
        for member, prefix in product(self.run.family, prefixes):
            states = self.reader.timeline(member, "label").items(self.at, prefix)
            for eval_run, label in starmap(decode_label, states):
                known = found.setdefault(eval_run, {})
                if label.key not in known or known[label.key].time < label.time:
                    known[label.key] = label
        return found

    def labels_of(self, run: EvalRun, under: Catalog | None = None) -> list[Label]:
        """List the labels in force on a recording, under its eval's earlier names too.

        They include those that it got with other data, if the labeller was shown the same.
        Those of a case's own criteria take the ids that their texts have `under` a catalog,
        and are left out where it lacks the text. So are those of a criterion that it reverses.
        """
        given = [x for e in self.with_originals(run) for x in self.labels.get(e.id, {}).values()]
        for other in () if run.setup else self._labelled_imports.get(run.slot, ()):
            theirs = self.labels[other.id].values()
            given += (x for x in theirs if self.look_alikes.are_alike(other, run, x.position))
        own = wordings(under or self.catalog, run.eval) if given else {}
        ids: dict[str | None, str] = {wording: name for name, wording in own.items()}
        found: dict[tuple[str, str], Label] = {}
        for label in sorted(given, key=lambda each: each.time):
            if name := label.wording and ids.get(self._text(label.wording)):
                found[name, label.actor] = replace(label, criterion=name)
            elif not label.wording and label.criterion not in own:
                found[label.key] = label
        kept = []
        for label in (each for each in found.values() if each.value is not None):
            about = run.eval, label.criterion
            sense = label.sense or self.senses_at(label.position).of(*about)
            if self._senses(under or self.catalog).reverses(sense, *about):
                self.lapsed.add(label.criterion)
            else:
                kept.append(label)
        return kept

    def with_originals(self, run: EvalRun) -> Iterator[EvalRun]:
        """Yield an eval run, and then those that it was copied from when its eval was renamed."""
        yield run
        yield from with_originals(run.copy_of, self.reader.eval_runs)

    def recorded_since(self, position: int) -> list[EvalRun]:
        """List the eval runs that came after a position, in the log's order."""
        query = select(eval_runs.c.id).order_by(eval_runs.c.position)
        query = query.where(eval_runs.c.run.in_(self.run.family), eval_runs.c.position > position)
        if self.at is not None:
            query = query.where(eval_runs.c.position <= self.at)
        names = list(self.reader.db.scalars(query))
        runs = self.reader.eval_runs(names)
        return [runs[name] for name in names]

    def repetitions(self, evals: Collection[str]) -> dict[tuple[str, str], list[Repetition]]:
        """Return the repetitions of some evals, by eval and model."""
        wanted = set(evals)
        prefixes = [[name] for name in sorted(wanted)] if len(wanted) <= _FEW_EVALS else [[]]
        stored = (self.reader.all_slots(self.run.id, self.at, each) for each in prefixes)
        slots = {k: s for k, s in chain.from_iterable(stored) if s.active and k.eval in wanted}
        runs = self.reader.eval_runs(each.eval_run for each in slots.values() if each.eval_run)
        found: dict[tuple[str, str], list[Repetition]] = {}
        for key, slot in slots.items():
            run = runs.get(slot.eval_run or "")
            repetition = Repetition(slot, run if run and run.has_evidence else None)
            found.setdefault((key.eval, key.model), []).append(repetition)
        return found
