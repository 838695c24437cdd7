"""What each run has under each key of a filter. One key is read for all the runs at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from itertools import chain
from sys import intern
from typing import NamedTuple, TypeAlias, cast

from sqlalchemy import select

from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.templates import unpacked, value_at
from openeval.core.chunking import chunked
from openeval.core.codec import Json, compact, dumps, loads, restore
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, read_payload
from openeval.core.events.scores import Score
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.packed import packed
from openeval.core.scoring.aggregate import Cell, EvalScores
from openeval.core.scoring.effective import CountingRule, effective_scores, rule_of
from openeval.core.scoring.tally import Values
from openeval.core.slicing.filters import Key
from openeval.core.slicing.values import Names, Unknown, name_of, names_of, number_in, paths_in
from openeval.store.db.schema import eval_runs, events
from openeval.store.ledger.extracts import Source, case_data, metrics
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import recorded
from openeval.store.queries.scores import eval_scores, override_values, tallies_of
from openeval.store.queries.tags import RunTags

_ABSENT = object()
_NOT_YET = Unknown.VALUE
_UNSELECTED = dumps(compact(Slot(active=False)))
_SAMPLE, _MOST_OFFERED, _SOURCES_AT_ONCE = 300, 100, 10_000
_Listed: TypeAlias = tuple[SlotKey, str | None, bytes]
"""A slot's key, an eval run, and the stored slot."""


class UnknownKey(InputError):
    """No run has anything under a key's name, so it is most likely mistyped."""


class ScoredSlot(NamedTuple):
    """A slot with all that its scores are made of."""

    place: int
    slot: Slot
    values: dict[str, Values]
    """By judge run. It may hold those of other slots too."""
    overrides: Values


class RunFacts:
    """The slots that count in a benchmark run at a position, and what they have under each key.

    A *place* is an index into `keys`, `eval_runs` and each `column`.
    """

    def __init__(
        self,
        reader: Reader,
        run: BenchmarkRun,
        at: int,
        with_unselected: bool = False,
        catalog: Catalog | None = None,
    ) -> None:
        """`with_unselected` lists every eval run instead, and so no slot that is still empty.

        A `catalog` gives the cases, in place of those that the run had adopted.
        """
        self.reader, self.run, self.at = reader, run, at
        self.definition = reader.definition(run.id, at)
        self.tags = RunTags(reader, run.id, at, self.definition)
        self._catalog = catalog or Catalog(self.definition, reader.blob)
        self.keys: list[SlotKey] = []
        self.eval_runs: list[str | None] = []
        self._columns: dict[Key, list[Names]] = {}
        self._slots = packed(self._list(self._every_run() if with_unselected else self._counting()))

    def _list(self, found: Iterable[_Listed]) -> Iterator[bytes]:
        """Fill `keys` and `eval_runs`, and pass on the stored slots."""
        last = ""
        for (name, model, repetition), eval_run, stored in found:
            last = last if name == last else name  # An eval's slots share one string.
            self.keys.append(SlotKey(last, intern(model), repetition))
            self.eval_runs.append(eval_run)
            yield stored

    def _counting(self) -> Iterator[_Listed]:
        for key, stored in self.reader.timeline(self.run.id, "slot").items(self.at):
            if (slot := loads(stored)).get("active", True):
                yield SlotKey.parse(key), slot.get("eval_run"), stored

    def _every_run(self) -> Iterator[_Listed]:
        timeline = self.reader.timeline(self.run.id, "slot")
        for some in chunked(recorded(self.reader, self.run, self.at)):
            stored = timeline.get({key.text for key, _, _ in some}, self.at).values()
            slots = ((loads(each), each) for each in stored)
            selecting = {s.get("eval_run"): each for s, each in slots if s.get("active", True)}
            yield from ((key, name, selecting.get(name, _UNSELECTED)) for key, _, name in some)

    def slot(self, place: int) -> Slot:
        """Return the slot at a place. That of a run which is not selected is empty and inactive."""
        return restore(Slot, loads(self._slots[place]))

    def column(self, key: Key) -> list[Names]:
        """Return what each place has under a key. Raises `UnknownKey`, with a suggestion."""
        if key not in self._columns:
            read: dict[str, Callable[[], Iterable[Json]]] = {
                "data": lambda: self._data(key),
                "tag": lambda: self._tags(key),
                "score": lambda: self._scores(key),
                "metric": lambda: self._metrics(key),
                "state": lambda: self._of_runs(lambda run: run.state),
                "day": lambda: self._of_runs(lambda run: _day(run.started_at)),
            }
            if key.family in read:
                self._columns[key] = names_of(read[key.family]())
            else:
                self._columns[key] = [(getattr(each, key.family),) for each in self.keys]
        return self._columns[key]

    @cached_property
    def evals(self) -> dict[str, EvalScores]:
        """The scores of each eval over all its slots, by id."""
        found = eval_scores(self.reader, self.run.id, self.definition, self.at)
        return {each.eval: each for each in found}

    def forget_scores(self) -> None:
        """Free `evals` and `rule`, for a caller that goes on to need only the columns."""
        for name in ("evals", "rule"):
            vars(self).pop(name, None)

    @cached_property
    def rule(self) -> Callable[[str], CountingRule]:
        """Gives an eval's rule. It follows from all the eval's slots, so no filter changes it."""
        rule_for, stored = rule_of(self.definition), tallies_of(self.reader, self.run.id, self.at)
        rules = {name: rule_for(name, frozenset(each.values())) for name, each in stored}
        return rules.__getitem__

    def scored(self, places: Iterable[int]) -> Iterator[ScoredSlot]:
        """Stream some slots, with their judgments' scores and their overrides."""
        overrides = override_values(self.reader.overrides(self.run.id, at=self.at))
        for some in chunked(places):
            slots = list(map(self.slot, some))
            judged = self.reader.judge_runs(run for s in slots for run in s.judgments.values())
            values = {name: run.scores for name, run in judged.items()}
            for place, slot in zip(some, slots, strict=True):
                yield ScoredSlot(place, slot, values, overrides.get(slot.eval_run or "", {}))

    def records(self, places: Iterable[int]) -> Iterator[tuple[int, EvalRun]]:
        """Stream the eval runs at those of some places that have one."""
        wanted = {name: place for place in places if (name := self.eval_runs[place])}
        if len(wanted) > max(len(self.keys) // 4, _SAMPLE):  # A scan beats so many seeks.
            query = select(eval_runs.c.id, events.c.version, events.c.payload)
            query = query.join_from(eval_runs, events, eval_runs.c.position == events.c.position)
            found = self.reader.db.execute(query.where(eval_runs.c.run == self.run.id))
            for name, version, stored in chain.from_iterable(found.partitions(2000)):
                if (place := wanted.pop(name, None)) is not None:
                    yield place, cast(EvalRun, read_payload(EvalRun.TYPE, version, stored))
        for run in self.reader.records(eval_runs.c.id, wanted):
            yield wanted[run.id], run

    def _sources(self, places: Iterable[int], for_data: bool = False) -> Iterator[Source]:
        for place, run in self.records(places):
            if for_data and run.setup:  # Only an imported recording holds data.
                yield Source(place, None, None, 0)
            else:
                yield Source(place, run.recording, run.extract, run.extract_row)

    def _of_runs(self, read: Callable[[EvalRun], Json]) -> list[Json]:
        found: list[Json] = [_NOT_YET] * len(self.keys)
        for place, run in self.records(range(len(found))):
            found[place] = read(run)
        return found

    def cases(self, places: Sequence[int], path: str | None = None) -> Iterator[tuple[int, Json]]:
        """Stream the case at each place, in any order: the files' row, else the recording's data.

        With `path`, a case may lack what lies outside it. One that only a missing recording could
        tell is left out.
        """
        others = []
        has_rows = any(folder.cases for folder in self._catalog.definition.folders.values())
        for place in places:
            if has_rows and (row := self._catalog.row(self.keys[place].eval)):
                yield place, row
            elif not self.eval_runs[place] and self.slot(place).planned:
                yield place, {}
            else:
                others.append(place)
        for some in chunked(self._sources(others, for_data=True), _SOURCES_AT_ONCE):
            yield from case_data(self.reader, some, path)

    def _data(self, key: Key) -> list[Json]:
        found: list[Json] = [_NOT_YET] * len(self.keys)
        for place, case in self.cases(range(len(found)), key.name):
            found[place] = value_at(case, key.name, _ABSENT)
        self._require(key, found, self._data_paths)
        if empty := [place for place, value in enumerate(found) if value is _NOT_YET]:
            self._fill_from_others(found, empty)
        return self.reader.masked([None if value is _ABSENT else value for value in found])

    def has_number(self, key: Key, number: Decimal) -> bool:
        """Tell whether any run has a number under a key as a number, and not as a text."""
        if key.family != "data":
            return key.family in ("score", "metric")
        items = self._items(key)
        return any(type(n) in (int, float) and number_in(name_of(n)) == number for n in items)

    def has_texts(self, key: Key) -> bool:
        """Tell whether any run has a text under a column of the cases, or as a tag."""
        return any(isinstance(each, str) for each in self._items(key))

    def _items(self, key: Key) -> Iterator[Json]:
        values = map(unpacked, self._tags(key) if key.family == "tag" else self._data(key))
        return chain.from_iterable(each if type(each) is list else [each] for each in values)

    def _fill_from_others(self, found: list[Json], empty: Sequence[int]) -> None:
        """Give an imported slot without a recording the value on which its eval's others agree."""
        others: dict[str, list[Json]] = {self.keys[place].eval: [] for place in empty}
        for key, value in zip(self.keys, found, strict=True):
            if value is not _NOT_YET and key.eval in others:
                others[key.eval].append(value)
        for place in empty:
            values = others[self.keys[place].eval]
            if values and values.count(values[0]) == len(values):
                found[place] = values[0]

    def _data_paths(self) -> set[str]:
        """Return the paths into the cases, going by a sample from all over the run."""
        return {path for _, case in self.cases(self._sample) for path in paths_in(case)}

    def useful_keys(self) -> list[Key]:
        """List keys to slice by: tags, then the data's paths with a few values, then the rest."""
        cases = [case for _, case in self.cases(self._sample)]
        paths = sorted({path for case in cases[:20] for path in paths_in(case)})[:_MOST_OFFERED]
        kinds = {path: len(set(names_of(value_at(each, path) for each in cases))) for path in paths}
        paths.sort(key=lambda path: (kinds[path] == 1, kinds[path]))
        return [
            *(Key("tag", name) for name in self.tags.names()),
            *(Key("data", path) for path in paths),
            *(Key("day"), Key("state")),
            *(Key("score", name) for name in sorted(self.criteria())[:_MOST_OFFERED]),
        ]

    @property
    def _sample(self) -> range:
        return range(0, len(self.keys), len(self.keys) // _SAMPLE + 1)

    def _tags(self, key: Key) -> list[Json]:
        found: list[Json] = []
        for some in chunked(range(len(self.keys))):
            slots = {place: self.slot(place) for place in some}
            # Of the eval runs that share a key, at most one is selected.
            tags = self.tags.of({self.keys[p]: slot for p, slot in slots.items() if slot.active})
            for place, slot in slots.items():
                own = tags[self.keys[place]] if slot.active else {}
                found.append((own[key.name] or _NOT_YET) if key.name in own else None)
        if not any(found) and key.name not in (known := set(self.tags.names())):
            self._require(key, (), lambda: known)
        return found

    def _scores(self, key: Key) -> list[Json]:
        found: list[Json] = [None] * len(self.keys)
        undecided = []
        of_cell = cache(lambda cell: _sole_score(cell, key.name))
        for place, stored in enumerate(self._slots):
            name, model, _ = self.keys[place]
            if stored != _UNSELECTED and (scores := self.evals.get(name)):
                found[place] = of_cell(scores.cells[model])
                if found[place] is _ABSENT:
                    undecided.append(place)
        for place, slot, values, overrides in self.scored(undecided):
            rule = self.rule(self.keys[place].eval)
            if criterion := rule.criteria.get(key.name):
                score = effective_scores(rule, slot, values, overrides).get(key.name)
                found[place] = _score_value(criterion.counted(score.value) if score else None)
            else:
                found[place] = None if rule.undeclared.issubset(slot.judgments) else _NOT_YET
        if key.name not in (known := self.criteria()):
            self._require(key, (), lambda: known)
        return found

    def criteria(self) -> set[str]:
        """Return the ids of the criteria that count in any eval."""
        distinct = {id(each.criteria): each.criteria for each in self.evals.values()}
        return {criterion.id for criteria in distinct.values() for criterion in criteria}

    def _metrics(self, key: Key) -> list[Json]:
        found: list[Json] = [_NOT_YET] * len(self.keys)
        for some in chunked(self._sources(range(len(found))), _SOURCES_AT_ONCE):
            for place, known in metrics(self.reader, some, key.name):
                found[place] = known.get(key.name, _ABSENT)
        if all(value is _ABSENT or value is _NOT_YET for value in found):
            for place, known in self.imported_metrics(range(len(found))):
                found[place] = known.get(key.name.removeprefix(f"{IMPORTED}."), _ABSENT)
        self._require(key, found, self._metric_names)
        # A tool that a run never called has no entry. Any other figure that it lacks is unknown.
        is_count = key.name.startswith("tools.by_name.") and not key.name.endswith("error_rate")
        return [(0 if is_count else None) if value is _ABSENT else value for value in found]

    def imported_metrics(self, places: Iterable[int]) -> Iterator[tuple[int, dict[str, float]]]:
        """Stream the numbers, other than scores, of the slots' imported judgments."""
        judged = {self.slot(place).judgments.get(IMPORTED, ""): place for place in places}
        for some in chunked(judged):
            yield from ((judged[r.id], r.metrics) for r in self.reader.judge_runs(some).values())

    def _metric_names(self) -> set[str]:
        places = self._sample
        found = (*metrics(self.reader, self._sources(places)), *self.imported_metrics(places))
        return {name for _, known in found for name in known}

    def _require(self, key: Key, found: Iterable[Json], names: Callable[[], set[str]]) -> None:
        if self.keys and all(value is _ABSENT or value is _NOT_YET for value in found):
            known = names()
            ending = sorted(name for name in known if name.endswith(f".{key.name}"))
            hint = suggestion(key.name, ending or known)
            hint = hint.replace("Did you mean '", f"Did you mean '{key.family}.")
            raise UnknownKey(f"Nothing has the key {key}. {hint}")


def _sole_score(cell: Cell, criterion: str) -> Json:
    """Return the score that all a cell's slots have, or `_ABSENT` if only each slot can tell."""
    if cell.unscored:
        return _ABSENT
    part = next((each for each in cell.components if each.criterion.id == criterion), None)
    if part is None:
        return None
    is_even = not part.scored or (not part.partial and part.passed in (0, part.scored))
    is_alike = not part.not_applicable and part.scored in (0, part.expected) and is_even
    is_sole = part.expected + part.not_applicable == 1
    return _score_value(part.value) if is_sole or is_alike else _ABSENT


def _score_value(score: Score) -> Json:
    """Return a score as a filter sees it, rounded to fewer places than a tally's 15."""
    return _NOT_YET if score is None else score if isinstance(score, str) else round(score, 12)


def _day(started_at: int | None) -> str | None:
    """Days are local, as those of `--as-of` are."""
    if started_at:
        with suppress(ValueError, OverflowError, OSError):
            return date.fromtimestamp(started_at // 10**6).isoformat()
    return None
