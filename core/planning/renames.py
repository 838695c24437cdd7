"""Finds the paid results of evals that have since been renamed, so that none is bought again."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain

from openeval.core.benchmark.evals import Eval
from openeval.core.chunking import chunked
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import SlotKey
from openeval.core.planning.carried import carried_judgment, copy_for
from openeval.core.planning.history import History, last_selected, with_originals
from openeval.core.planning.matching import Matcher

_MOST_TWINS = 20
"""A log may hold one recording thousands of times, and to try each for each would be quadratic."""


_Sample = tuple[str | None, int | None]


def _sample(run: EvalRun) -> _Sample:
    """Return what only its copies share with a run. A batch's equal answers share a recording."""
    return run.recording, run.started_at


class Renames:
    """Makes copies, for a slot, of results that their own slots have no more use for."""

    def __init__(
        self, matcher: Matcher, history: History, is_wanted: Callable[[SlotKey], bool]
    ) -> None:
        self._matcher, self._history, self._is_wanted = matcher, history, is_wanted
        self._taken: set[_Sample] = set()
        self._last_held = lru_cache(1024)(history.last_held)

    def recording(self, key: SlotKey, of: Eval) -> EvalRun | None:
        """Copy a spare recording of the same model, repetition and inputs, if there is one."""
        # Evals with equal prompts are separate samples, so each recording serves one.
        if not (spare := [e for e in self._spare(key, of) if _sample(e) not in self._taken]):
            return None
        case, counting = key.eval.rpartition("/")[2], self._counting(spare)
        home = max(spare, key=lambda e: (e.eval.rpartition("/")[2] == case, e.id in counting)).slot
        return self._copy(self._latest(self._last_in(home, spare), spare, counting), key)

    def successor(self, own: EvalRun, of: Eval, is_retired: bool) -> EvalRun | None:
        """Copy what a slot's own run became under later names, if those have no more use for it.

        The latest name has the retries, verdicts and overrides that stand. `is_retired` says that
        the slot still selects `own`, and comes back into the benchmark.
        """
        spare = self._spare(own.slot, of)
        if not any(each.copy_of == own.id for each in spare):
            return None
        held = {_sample(each) for each in self._history.attempts([own.slot])[own.slot]}
        spare = [e for e in spare if _sample(e) in held or _sample(e) not in self._taken]
        run = self._latest(own, spare, self._counting(spare))
        is_later = is_retired or self._held_at(run) > self._held_at(own)
        return self._copy(run, own.slot) if is_later and run is not own else None

    def _spare(self, key: SlotKey, of: Eval) -> list[EvalRun]:
        """List the runs that would serve a slot, and that their own slots no longer can use."""
        prompt = self._matcher.catalog.version(of, key.model)[2] if self._by_prompt else None
        ids = self._by_prompt.get((key.model, key.repetition, prompt))
        runs = self._history.eval_runs(ids).values() if ids else ()
        return [run for run in runs if not self._matcher.recording_change(run, of)]

    def _counting(self, runs: list[EvalRun]) -> set[str | None]:
        """Return the runs that count in the slots of some runs, until this plan is adopted."""
        slots = self._history.slots({run.slot for run in runs})
        return {slot.eval_run for slot in slots.values() if slot.active}

    def _latest(self, run: EvalRun, spare: list[EvalRun], counting: set[str | None]) -> EvalRun:
        """Follow a run through its renames, to what the last of those slots selected."""
        passed = set()
        while run.id not in counting and run.id not in passed:
            passed.add(run.id)
            if copies := [each for each in spare if each.copy_of == run.id]:
                run = self._last_in(max(copies, key=self._held_at).slot, spare)
        return run

    def _last_in(self, home: SlotKey, runs: list[EvalRun]) -> EvalRun:
        return last_selected(self._history, home, [run for run in runs if run.slot == home])

    def _held_at(self, run: EvalRun) -> int:
        return self._last_held(run.slot).get(run.id, 0)

    def _copy(self, run: EvalRun, key: SlotKey) -> EvalRun:
        self._taken.add(_sample(run))
        name = derived_id("eval", run.id, key.eval)
        return replace(run, id=name, eval=key.eval, cost_usd=0, replaces=None, copy_of=run.id)

    def judgment(self, run: EvalRun, of: Eval, judge: str) -> JudgeRun | None:
        """Copy a current judgment that the same recording got under another name, if any.

        Failing that, copy one from when an imported run had other data, which the judge never read.
        """
        twins = (self._by_recording if run.setup else self._imported[0]).get(run.recording, [])
        twins = twins if run.setup else twins[-_MOST_TWINS:]
        ids = [each for each in twins if each != run.id]
        same = self._history.eval_runs(ids) if ids else {}
        same |= {each.id: each for each in with_originals(run.copy_of, self._history.eval_runs)}
        alike = [*same.values(), *self._with_other_data(run, of, judge)]
        alike = [twin for twin in alike if run.setup or twin.state == run.state]
        made = self._history.judgments(twin.id for twin in alike) if alike else {}
        found: list[tuple[EvalRun, JudgeRun]] = []
        for twin in alike:
            # A judgment that looked at any of its run's names is current only under its eval's id.
            named = of if twin.model == run.model else of._replace(id="")
            done = (each for each in reversed(made.get(twin.id, ())) if each.selectable)
            found += ((twin, each) for each in self._matcher.current_judgments(done, named, judge))

        def rank(pair: tuple[EvalRun, JudgeRun]) -> tuple[bool, int]:
            twin, judgment = pair
            is_own = twin.id == run.copy_of if run.copy_of else twin.slot == run.slot
            return is_own, self._last_held(twin.slot).get(judgment.id, 0) if found[1:] else 0

        return copy_for(run, judge, max(found, key=rank)[1]) if found else None

    def carried(self, run: EvalRun, of: Eval, judge: str) -> JudgeRun | None:
        """Copy the judgment that an imported run's slot last selected, under other data."""
        if run.setup or not of.judges[judge].model:
            return None
        has_others = any(each != run.id for each in self._imported[1].get(run.slot, ()))
        return (
            carried_judgment(self._matcher, self._history, run, of, judge) if has_others else None
        )

    def _with_other_data(self, run: EvalRun, of: Eval, judge: str) -> Iterator[EvalRun]:
        earlier = [] if run.setup else self._imported[1].get(run.slot, [])[-_MOST_TWINS:]
        if ids := [each for each in reversed(earlier) if each != run.id]:
            for old in self._history.eval_runs(ids).values():
                if self._matcher.looks_alike(old, run, of, judge):
                    yield old

    @cached_property
    def _by_prompt(self) -> dict[tuple[str, int, str | None], list[str]]:
        spare, catalog = defaultdict(list), self._matcher.catalog
        for run in self._recorded(lambda key: True):
            is_retired = not self._is_wanted(run.slot)
            if is_retired or self._matcher.recording_change(run, catalog.eval(run.eval)):
                spare[run.model, run.repetition, run.prompt].append(run.id)
            else:
                self._taken.add(_sample(run))
        return spare

    @cached_property
    def _by_recording(self) -> dict[str | None, list[str]]:
        retired = defaultdict(list)
        for run in self._recorded(lambda key: not self._is_wanted(key)):
            retired[run.recording].append(run.id)
        return retired

    @cached_property
    def _imported(self) -> tuple[dict[str | None, list[str]], dict[SlotKey, list[str]]]:
        """The imported runs that a model has judged, by their recordings and by their slots."""
        judged, in_slot, history = defaultdict(list), defaultdict(list), self._history
        for batch in chunked(key for key, _ in history.all_slots()):
            attempts = chain.from_iterable(history.attempts(batch).values())
            runs = {r.id: r for r in attempts if not r.setup and r.id not in history.redacted()}
            for id, made in history.judgments(runs).items():
                if any(each.model and each.selectable for each in made):
                    judged[runs[id].recording].append(id)
                    in_slot[runs[id].slot].append(id)
        return judged, in_slot

    def _recorded(self, keep: Callable[[SlotKey], bool]) -> Iterator[EvalRun]:
        keys = (key for key, slot in self._history.all_slots() if slot.planned and keep(key))
        for batch in chunked(keys):
            for runs in self._history.attempts(batch).values():
                sound = (run for run in runs if run.setup and run.has_evidence)
                yield from (run for run in sound if run.id not in self._history.redacted())
