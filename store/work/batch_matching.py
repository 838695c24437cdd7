"""Finds a step's requests in batches, also where they were sent under another name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from openeval.core.benchmark.evals import Catalog
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.core.planning.batching import Sent
from openeval.core.planning.history import History, with_originals
from openeval.core.planning.matching import Matcher
from openeval.core.planning.steps import Part, Step
from openeval.store.batching.index import RequestIndex
from openeval.store.batching.replay import digest


class SentWork:
    """Matches one plan's steps with what batches hold, or have brought and nothing has used.

    `earlier` are the catalogs under which those batches were sent.
    """

    def __init__(
        self, index: RequestIndex, matcher: Matcher, history: History, earlier: Sequence[Catalog]
    ) -> None:
        self._index, self._matcher, self._history = index, matcher, history
        self._catalog, self._earlier = matcher.catalog, earlier
        self._copies: dict[str, EvalRun] = {}
        self._elsewhere: dict[tuple[SlotKey, str | None, str | None], Sent] = {}

    def matched(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Pass a plan's parts on, each after noting which of its steps were sent otherwise."""
        for part in parts:
            if self._index.places:
                self._copies = {each.id: each for each in part.copies if isinstance(each, EvalRun)}
                for step in (each for each in part.steps if each.item.is_due and each.calls):
                    if self.of(step).version not in self._index.standings:
                        self._match(step)
            yield part

    def of(self, step: Step) -> Sent:
        """Say under which names a step's requests go."""
        item, of = step.item, self._catalog.eval(step.item.eval)
        if sent := self._elsewhere.get((item.slot, item.eval_run, item.judge)):
            return sent
        if item.judge:
            return _judging(
                item.slot, item.eval_run, item.judge, step.judges[item.judge].spec, of.row
            )
        return _recording(self._catalog, item.slot)

    def _match(self, step: Step) -> None:
        item, standings = step.item, self._index.standings
        if item.judge:
            found = next((s for s in self._judgings(step) if s.version in standings), None)
        else:
            # Evals with equal prompts are separate samples, so each request serves one.
            spare = self._spare.get(_inputs(self._catalog, item.slot))
            found = spare.pop() if spare else None
        if found:
            self._elsewhere[item.slot, item.eval_run, item.judge] = found

    def _judgings(self, step: Step) -> Iterator[Sent]:
        """Yield the other names under which the same judge may have been asked the same."""
        item, matcher, history = step.item, self._matcher, self._history
        assert item.judge and item.eval_run
        of, spec = self._catalog.eval(item.eval), step.judges[item.judge].spec
        for run in with_originals(item.eval_run, self._eval_runs):
            yield _judging(run.slot, run.id, item.judge, spec, of.row)
            for then in (each.eval(run.eval) for each in self._earlier):
                for name, judge in then.judges.items():
                    if matcher.asks_the_same(then, judge.spec, of, spec):
                        yield _judging(run.slot, run.id, name, judge.spec, then.row)
        if _place(item.slot, item.judge) not in self._index.places:
            return
        # An imported run may have come back with other data.
        attempts = history.attempts([item.slot]).get(item.slot, ())
        runs = {run.id: run for run in attempts if run.id not in history.redacted()}
        if new := runs.get(item.eval_run):
            for old in runs.values():
                sent = _judging(item.slot, old.id, item.judge, spec, of.row)
                is_sent = sent.version in self._index.standings
                if is_sent and matcher.looks_alike(old, new, of, item.judge):
                    yield sent

    def _eval_runs(self, ids: list[str]) -> dict[str, EvalRun]:
        """Find eval runs among the plan's own copies, and else in the store."""
        planned = {each: self._copies[each] for each in ids if each in self._copies}
        return self._history.eval_runs(each for each in ids if each not in planned) | planned

    @cached_property
    def _spare(self) -> dict[tuple[object, ...], list[Sent]]:
        """By their inputs, the candidates' requests that their own slots no longer ask for."""
        found = defaultdict[tuple[object, ...], dict[Sent, None]](dict)
        for key, _ in self._history.all_slots():
            for then in self._earlier if _place(key, None) in self._index.places else ():
                sent, inputs = _recording(then, key), _inputs(then, key)
                if sent.version in self._index.standings and inputs != _inputs(self._catalog, key):
                    found[inputs][sent] = None
        return {inputs: list(reversed(each)) for inputs, each in found.items()}


def _inputs(catalog: Catalog, key: SlotKey) -> tuple[object, ...]:
    return key.model, key.repetition, *catalog.version(catalog.eval(key.eval), key.model)


def _place(key: SlotKey, judge: str | None) -> str:
    return digest([*key, judge])[:16]


def _recording(catalog: Catalog, key: SlotKey) -> Sent:
    version = catalog.version(catalog.eval(key.eval), key.model)
    return Sent(place := _place(key, None), digest([place, version])[:16])


def _judging(key: SlotKey, eval_run: str | None, judge: str, spec: str, row: object) -> Sent:
    return Sent(place := _place(key, judge), digest([place, [eval_run, spec, row]])[:16], eval_run)
