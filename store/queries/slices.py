"""Scores over the slots that a filter keeps, and over those that have each value of a key."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, groupby
from typing import TypeAlias

from openeval.core.chunking import chunked
from openeval.core.codec import restore
from openeval.core.events.slots import SlotKey
from openeval.core.scoring.aggregate import (
    Cell,
    EvalScores,
    cell_counts,
    in_categories,
    scorer_of,
)
from openeval.core.scoring.hidden_models import among_all
from openeval.core.scoring.rows import ScoreRow, is_uneven
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED, Scorecard
from openeval.core.scoring.selection import SelectionCounts, SelectionSummary
from openeval.core.scoring.statistics.totals import ModelTotal, SliceTotal, model_total
from openeval.core.scoring.tally import Tally
from openeval.core.slicing.filters import Condition, Key
from openeval.core.slicing.ordering import in_order
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.matching import day_note, match
from openeval.store.queries.scores import (
    known_faults,
    narrowed,
    scorecard_of,
    selections_of,
    with_faults,
)

_Cells: TypeAlias = dict[str, Cell]
"""One eval's cells, by model."""


class Slice:
    """The slots of a benchmark run that meet a filter, scored by the rule of the whole.

    Where only some repetitions of an eval meet it, the eval's score is the mean of those.
    """

    def __init__(
        self,
        facts: RunFacts,
        conditions: Sequence[Condition],
        categories: Sequence[str] = (),
        shows: Callable[[str], bool] | None = None,
    ) -> None:
        """`shows` says which models to keep, where not all are wanted."""
        self.facts, self.categories = facts, categories
        self._score = scorer_of(facts.definition, lambda name, _: facts.rule(name))
        self.places: Sequence[int] = range(len(facts.keys))
        """Those that the filter is applied to: the slots whose evals are in the categories."""
        if categories or facts.definition.categories:
            kept = self._whole
            self.places = [place for place, key in enumerate(facts.keys) if key.eval in kept]
        hidden = {m for m in {key.model for key in facts.keys} if not shows(m)} if shows else ()
        self._hides_models = bool(hidden)
        if hidden:
            self.places = [place for place in self.places if facts.keys[place].model not in hidden]
        self.match = match(facts, conditions, self.places)

    @cached_property
    def _whole(self) -> Mapping[str, EvalScores]:
        evals = self.facts.evals
        if not self.categories:
            return evals
        return {each.eval: each for each in narrowed(list(evals.values()), self.categories)}

    @cached_property
    def evals(self) -> list[EvalScores]:
        """The evals that have a slot here, each scored on just those slots."""
        return self.scores_of(self.match.places)

    @cached_property
    def of_all_models(self) -> "Slice":
        """The same slice without any filter on models. It is this one, if that has none."""
        conditions = self.match.conditions
        others = [each for each in conditions if each.key.family != "model"]
        if len(others) == len(conditions) and not self._hides_models:
            return self
        return Slice(self.facts, others, self.categories)

    def scores_of(self, places: Sequence[int]) -> list[EvalScores]:
        """Score the evals of some slots, on just those slots."""
        if len(places) == len(self.facts.keys):
            return list(self._whole.values())
        return self._parts({"": places})[""]

    def scorecard(self, by: str | Key | None = None) -> Scorecard:
        """Total the slice. `by` is a key, or a breakdown that any scorecard has."""
        card, everyone = self.own_scorecard(by), self.of_all_models
        return card if everyone is self else among_all(card, everyone.own_scorecard(by))

    def own_scorecard(self, by: str | Key | None = None) -> Scorecard:
        """Total the slice as if its models were all that there are."""
        facts, found = self.facts, self.match
        run, head = facts.run.id, facts.reader.head(facts.at)
        plain = by if isinstance(by, str) else None
        card = scorecard_of(run, head, facts.definition, self.evals, plain, self.categories)
        whole = selections_of(facts.reader, run, facts.at)
        faults = [*found.faults, *self._lost_models(card)]
        notes = [*faults, *found.notes, *self._meaning(), *card.notes]
        card = replace(card, where=list(map(str, found.conditions)), notes=notes)
        card = with_faults(card, known_faults(facts.reader, run, facts.at))
        card = card.with_selections(self._selections(whole))
        card = replace(card, faults=[*card.faults, *faults])
        return self._broken_down(card, by) if isinstance(by, Key) else card

    def _meaning(self) -> list[str]:
        if any(each.key.is_outcome for each in self.match.conditions):
            return [
                "The filter chooses runs by how they went, so a score is that of those "
                "runs alone, and not the model's on their evals."
            ]
        return []

    def _lost_models(self, card: Scorecard) -> list[str]:
        """Name, as a fault, the models that a filter on outcomes leaves no run of.

        A model whose every run went wrong must not slip past a gate by vanishing.
        """
        conditions, keys = self.match.conditions, self.facts.keys
        plain = [each for each in conditions if not each.key.is_outcome]
        if len(plain) == len(conditions) or not card.models:
            return []
        models = {keys[place].model for place in match(self.facts, plain, self.places).places}
        lost = sorted(models - {each.model for each in card.models})
        return [f"No run of {', '.join(lost)} matches, so it has no score here."] if lost else []

    def _selections(self, whole: Mapping[str, SelectionSummary]) -> Mapping[str, SelectionSummary]:
        """Count again what the slice's runs hold, as far as any run holds anything."""
        facts, places = self.facts, self.match.places
        if len(places) == len(facts.keys):
            return whole
        counts = defaultdict[str, SelectionCounts](SelectionCounts)
        if any(each.states or each.served_by for each in whole.values()):
            for place, run in facts.records(places):
                counts[facts.keys[place].model].add_run(run.state, run.served_by, 1)
        if any(each.metrics for each in whole.values()):
            for place, metrics in facts.imported_metrics(places):
                counts[facts.keys[place].model].add_metrics(metrics, 1)
        # A clash between judges is a fault of the benchmark, and so of any slice of it.
        found = {model: counts[model].summary() for model in whole}
        return {
            model: replace(
                whole[model],
                states=each.states,
                served_by=each.served_by,
                metrics=each.metrics,
                without_scores={},
            )
            for model, each in found.items()
        }

    def _broken_down(self, card: Scorecard, key: Key) -> Scorecard:
        column, keys = self.facts.column(key), self.facts.keys
        groups = defaultdict[str, list[int]](list)
        for place in self.match.places:
            for name in column[place]:
                groups[name].append(place)
        names = in_order(groups)
        if key.family == "tag":  # The commonest way to fail comes first.
            names = sorted(names, key=lambda n: (n in (MISSING, UNRESOLVED), -len(groups[n])))
        # Where the values are very many, each has few runs, and few of their totals differ.
        parts = (self._parts({n: groups[n] for n in some}) for some in chunked(names, 10_000))
        rows, total = [], lru_cache(4096)(_total)
        for name, evals in chain.from_iterable(each.items() for each in parts):
            cells = cell_counts(evals)
            runs = Counter(keys[place].model for place in groups.pop(name))
            totals = [
                total(each.model, runs[each.model], *cells.get(each.model, Counter()).items())
                for each in card.models
            ]
            uneven = is_uneven(evals, totals)
            rows.append(ScoreRow(name, totals, runs=runs.total(), no_leader_shown=uneven))
        notes = [day_note()] if key.family == "day" else []
        if sum(row.runs or 0 for row in rows) > len(self.match.places):
            notes.append(f"A run whose {key} is a list is in the row of each item.")
        if key.is_outcome:
            notes.append(f"A row's score is that of its own runs, which {key} chose by outcome.")
        notes = list(dict.fromkeys([*card.notes, *notes]))
        return replace(card, by=str(key), rows=rows, notes=notes)

    def _parts(self, groups: Mapping[str, Sequence[int]]) -> dict[str, list[EvalScores]]:
        """Score each group of slots. Only a cell that a group splits is tallied anew."""
        keys, whole = self.facts.keys, self._whole
        found: dict[str, list[EvalScores]] = {name: [] for name in groups}
        split = defaultdict[int, list[_Cells]](list)
        for name, places in groups.items():
            for eval_id, run in groupby(places, lambda place: keys[place].eval):
                part, own = whole[eval_id], list(run)
                if _leaves_some(keys, own, 1):
                    cells: _Cells = {}
                    for model, slots in groupby(own, lambda place: keys[place].model):
                        cells[model] = part.cells[model]
                        if _leaves_some(keys, cell := list(slots), 2):
                            for place in cell:
                                split[place].append(cells)
                    part = EvalScores(eval_id, part.group, part.criteria, cells)
                found[name].append(part)
        self._tally_anew(split)
        return found

    def _tally_anew(self, split: Mapping[int, Sequence[_Cells]]) -> None:
        """Replace a model's cell in each of some parts by that of the slots that the part has."""
        keys, scored = self.facts.keys, self.facts.scored(sorted(split))
        for (eval_id, model), slots in groupby(scored, lambda each: keys[each.place][:2]):
            parts: dict[int, tuple[_Cells, Tally]] = {}
            for place, slot, values, overrides in slots:
                for cells in split[place]:
                    parts.setdefault(id(cells), (cells, Tally()))[1].add(slot, values, overrides, 1)
            for cells, tally in parts.values():
                alone = self._score([(eval_id, {model: tally.encode()})])
                cells[model] = in_categories(alone, self.categories)[0].cells[model]


def _leaves_some(keys: Sequence[SlotKey], places: Sequence[int], fields: int) -> bool:
    """Tell whether other slots share the first so many `fields` of these slots' keys.

    The slots of one eval lie side by side, and among them those of one model.
    """
    first, last = min(places), max(places)
    shared = keys[first][:fields]
    return (
        last - first >= len(places)
        or (first > 0 and keys[first - 1][:fields] == shared)
        or (last + 1 < len(keys) and keys[last + 1][:fields] == shared)
    )


def _total(model: str, runs: int, *cells: tuple[Cell, int]) -> ModelTotal:
    return restore(SliceTotal, vars(model_total(model, Counter(dict(cells)))) | {"runs": runs})
