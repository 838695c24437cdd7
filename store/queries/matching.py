"""Finds the runs that match a filter. Every command and screen that takes one comes here."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.scoring.scorecard import MISSING, filter_notes
from openeval.core.slicing.conditions import (
    VERSION_OR_NUMBER,
    absent_value,
    answers,
    differs_as_version,
    other_spellings,
)
from openeval.core.slicing.filters import Condition, Where, parse_filter
from openeval.core.slicing.values import name_of, number_in
from openeval.store.ledger.reader import Reader
from openeval.store.queries.facts import RunFacts

NO_MATCH = "No run matches."


@dataclass(frozen=True)
class Match:
    """The places of some `RunFacts` that meet a filter, and what a reader must know of the rest."""

    conditions: Sequence[Condition]
    places: list[int]
    notes: list[str]
    """Counts of the runs that were left out, or kept, for want of a value."""
    doubts: list[str]
    """Counts of the runs that were left out as unresolved, and may yet match, and ambiguities."""
    absent: dict[Condition, str]
    """The conditions whose value nothing has, each with a sentence that says so."""

    @property
    def faults(self) -> list[str]:
        """Why the places may not be those that were meant. While there is one, no gate passes."""
        is_empty = bool(self.conditions) and not self.places
        return [*self.absent.values(), *self.doubts] or [NO_MATCH] * is_empty

    @property
    def remarks(self) -> list[str]:
        """All that must be shown with a result: the filter itself, then its notes and faults."""
        return [*filter_notes(self.conditions), *self.notes, *self.faults]


@dataclass(frozen=True)
class MatchingRuns:
    """The eval runs that meet a filter."""

    eval_runs: list[str]
    """Their ids, by eval, model and repetition."""
    where: list[str]
    """The filter's conditions, as results name them."""
    remarks: list[str]
    """Sentences to show with any result. The first names the filter."""


def matching_runs(
    reader: Reader, run: BenchmarkRun, at: int, where: Where, selected: bool = False
) -> MatchingRuns:
    """Return the eval runs that meet a filter at a position. An empty filter keeps them all.

    `selected` keeps only those that count; the others have no scores or tags. Raises `InputError`,
    with a suggestion, for a condition that is malformed or whose key nothing has.
    """
    conditions = parse_filter(where)
    facts = RunFacts(reader, run, at, with_unselected=not selected)
    found = match(facts, conditions)
    places = sorted(found.places, key=facts.keys.__getitem__)
    ids = [name for place in places if (name := facts.eval_runs[place])]
    return MatchingRuns(ids, list(map(str, conditions)), found.remarks)


def match(
    facts: RunFacts, conditions: Sequence[Condition], among: Sequence[int] | None = None
) -> Match:
    """Return the places that meet every condition, of all or `among` some."""
    places = range(len(facts.keys)) if among is None else among
    notes, doubts, absent, answered = list[str](), list[str](), {}, []
    for condition in conditions:
        is_free = condition.key.family in ("data", "tag")
        if is_free and facts.reader.masked(condition.value) != condition.value:
            raise InputError(f"The condition on {condition.key} holds one of your secrets.")
        column = facts.column(condition.key)
        distinct = set(column)
        names = {name for each in distinct for name in each}
        if condition.key.family == "tag" and (tag := facts.tags.declared.get(condition.key.name)):
            names.update(map(name_of, tag.values))
        if said := absent_value(condition, names):
            absent[condition] = said
        doubts += _ambiguity(facts, condition, names)
        has_texts = partial(facts.has_texts, condition.key)
        answer = answers(condition, distinct, has_texts)
        if differs_as_version(condition, names) and has_texts():
            notes.append(f"{condition.key} was compared as numbers. {VERSION_OR_NUMBER}")
        possible = {each for each in distinct if answer[each] != "no"}
        places = [place for place in places if column[place] in possible]
        answered.append((condition, column, answer))
    # Only a run that no other condition rules out is counted as left out by this one.
    sure = places
    for condition, column, answer in answered:
        counts = Counter(answer[column[place]] for place in places)
        if n := counts["unresolved"]:
            doubts.append(
                f"{_runs(n)} left out, as {condition.key} is unresolved there and may yet match. "
                f"To list them, use {condition.key}=(unresolved)."
            )
        if n := counts["incomparable"]:
            # A metric that was not measured had some value, so its run may belong here.
            told = doubts if condition.key.family == "metric" else notes
            told.append(f"{_runs(n)} left out, with no value of {condition.key} to compare.")
        if counts["yes"] < len(places):
            sure = [place for place in sure if answer[column[place]] == "yes"]
    for condition, column, _ in answered:
        if condition.operator == "!=" and (n := sum(column[p] == (MISSING,) for p in sure)):
            notes.append(f"{_runs(n)} kept, with no {condition.key} at all.")
    if any(each.key.family == "day" for each in conditions):
        notes.append(day_note())
    return Match(conditions, list(sure), notes, doubts, absent)


def _ambiguity(facts: RunFacts, condition: Condition, names: Collection[str]) -> list[str]:
    """Texts that spell one number may be different things, such as two versions."""
    others = other_spellings(condition, names)
    number = number_in(others[0]) if others else None
    if number is None or (len(others) == 1 and facts.has_number(condition.key, number)):
        return []
    texts = " and ".join(f"'{each}'" for each in others[:3])
    return [
        f"{condition} is ambiguous: nothing has that text, so it was taken for {texts}, which is "
        "the same number. Write the value as it is spelt there."
    ]


def day_note() -> str:
    """Say which day a run belongs to."""
    return f"A run's day is when it started, in local time ({datetime.now().astimezone():%Z})."


def _runs(count: int) -> str:
    return "1 run is" if count == 1 else f"{count:,} runs are"
