"""Releases a preview's judgments in a random order, until each model's change is known."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from math import ceil, fsum
from sys import intern

from openeval.core.chunking import chunked
from openeval.core.errors import InputError
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import SlotKey
from openeval.core.models.cost import dollars
from openeval.core.packed import packed
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.core.scoring.aggregate import Cell, scored
from openeval.core.scoring.statistics.sampled_change import ChangeSample, Pair, SampledChange
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import tallies_of
from openeval.store.session import Session
from openeval.store.work.preview_cells import PART, PreviewCells
from openeval.store.work.rehearsal import select_last_scores, select_previewed
from openeval.store.work.tracker import Finished, Task, Tracker


@dataclass(frozen=True, kw_only=True)
class SampleEstimate(Estimate):
    """The most that a sample can take, and what it is likely to."""

    likely: Estimate

    def __str__(self) -> str:
        if self.likely.calls == self.calls:
            return super().__str__()
        cost = "" if self.usd is None else f", about {dollars(self.usd)}"
        return f"a likely {self.likely} (at most {self.calls:,} calls{cost})"


class PreviewSample:
    """The due judgments of a plan, of which each model gets a prefix of one seeded order.

    An eval that an earlier preview judged keeps its place in the order, and costs nothing there.
    So what was judged before, and why, has no bearing on the result.
    """

    def __init__(self, session: Session, plan: Plan, scope: Scope) -> None:
        assert scope.within
        _require_scores(plan)
        self._within, self.released, self.was_interrupted = scope.within, 0, False
        self._steps = packed(plan.schedule.steps, PART)
        self._open = defaultdict[str, dict[str, list[int]]](dict)
        """By model and eval, the numbers of the steps that have no result yet."""
        for number, item in enumerate(step.item for step in self._steps):
            if item.is_due:
                self._open[item.model].setdefault(intern(item.eval), []).append(number)
        with session.ledger.rehearse(session.operation()) as writer:
            run = plan.run.id
            select_last_scores(writer, plan)
            self._old = _cells(writer, run)
            select_previewed(session, writer, plan, plan.intent.since or plan.position)
            self._new, self._judged = _cells(writer, run), PreviewCells(writer, plan)
            for key in _previewed(writer, run):
                self._open[key.model].setdefault(intern(key.eval), [])
        self._orders: dict[str, list[str]] = {}
        self._samples: dict[str, ChangeSample] = {}
        unscored = []
        for model in sorted(self._old.keys() & self._new.keys()):
            if scope.models and model not in scope.models:
                continue
            old, new, is_due = self._old[model], self._new[model], self._open[model].__contains__
            evals = [*old, *filterfalse(old.__contains__, new)]
            due = list(filter(is_due, evals))
            if 2 * sum(each in old and old[each].is_unresolved for each in due) > len(due):
                unscored.append(model)
                continue
            self._orders[model], pair = sorted(due, key=scope.lot), partial(self._pair, model)
            known = Counter(map(pair, filterfalse(is_due, evals)))
            self._samples[model] = ChangeSample(known, Counter(map(pair, due)), scope.within)
        if unscored:
            notice = (
                f"--within cannot tell how far {', '.join(unscored)} would move: most evals to "
                "judge have no earlier score on these criteria. --sample N judges some of them."
            )
            if not any(self._orders.values()):
                raise InputError(notice)
            session.notify(notice)
        self._goals = {model: sample.goal() for model, sample in self._samples.items()}
        self._taken = dict.fromkeys(self._samples, 0)
        self._advance()

    def estimate(self, whole: Estimate) -> SampleEstimate:
        """Narrow the estimate of the whole rejudge to what the sample may still take."""
        unfinished = {m: each for m, each in self._samples.items() if each.judged < self._goals[m]}
        most = self._share(whole, {model: each.most for model, each in unfinished.items()})
        likely = {model: max(each.likely, self._goals[model]) for model, each in unfinished.items()}
        return SampleEstimate(**vars(most), likely=self._share(whole, likely))

    def take(self) -> list[Task]:
        """Return the tasks that are newly known to be needed, with the models in step."""
        ranked: list[tuple[int, str, str]] = []
        for model, goal in self._goals.items():
            places = range(self._taken[model], min(goal, len(order := self._orders[model])))
            ranked += ((place, order[place], model) for place in places)
            self._taken[model] = goal
        numbers = (
            number for _, name, model in sorted(ranked) for number in self._open[model][name]
        )
        tasks = [Task(number, self._steps[number]) for number in numbers]
        self.released += len(tasks)
        return tasks

    def note(self, results: Sequence[Finished]) -> None:
        """Take in results that are on disk. A judgment that failed leaves its score unresolved."""
        for task, record, error in results:
            if isinstance(record, JudgeRun) and record.state != "interrupted":
                item = task.step.item
                self._open[item.model][item.eval].remove(task.number)
                if record.selectable and not error:
                    self._judged.select(task, record)
        self._advance()

    def leave_rest(self, tracker: Tracker) -> None:
        """List as deferred the tasks that were never done."""
        for task in self._unfinished():
            if not tracker.amended.get(task.number):
                tracker.leave(task, "deferred", f"not in the sample of --within {self._within:g}")

    def changes(self) -> list[SampledChange]:
        """Report each model's change. Where every eval has been judged, it is exact."""
        for model, order in self._orders.items():
            if not any(map(self._open[model].get, order)):
                self._extend(model, len(order))
        return [sample.result(model) for model, sample in self._samples.items()]

    def _advance(self) -> None:
        for model, sample in self._samples.items():
            while sample.judged < self._goals[model] and self._extend(model, self._goals[model]):
                self._goals[model] = sample.goal()

    def _extend(self, model: str, size: int) -> bool:
        """Grow a model's sample through the evals that are wholly judged. Did it reach `size`?"""
        sample, order = self._samples[model], self._orders[model]
        while sample.judged < size and not self._open[model][name := order[sample.judged]]:
            pair = self._pair(model, name)
            sample.add(pair, self._judged.changed.get((name, model), pair[1]))
        return sample.judged >= size

    def _pair(self, model: str, eval_id: str) -> Pair:
        return self._old[model].get(eval_id), self._new[model].get(eval_id)

    def _unfinished(self) -> Iterator[Task]:
        for number, step in enumerate(self._steps):
            if number in self._open[step.item.model].get(step.item.eval, ()):
                yield Task(number, step)

    def _share(self, whole: Estimate, sizes: dict[str, int]) -> Estimate:
        sampled = {model: set(self._orders[model][:size]) for model, size in sizes.items()}
        paid, all_paid = [], 0
        for item in (task.step.item for task in self._unfinished() if task.step.calls):
            all_paid += 1
            if item.eval in sampled.get(item.model, ()):
                paid.append(item.estimate_usd or 0)
        share, usd = len(paid) / max(all_paid, 1), fsum(paid)
        return replace(
            whole,
            usd=None if whole.usd is None and paid else usd,
            known_usd=usd,
            calls=round(whole.calls * share),
            unmeasured_calls=ceil(whole.unmeasured_calls * share),
            live_usd=None,
            batch_usd=None,
        )


def _require_scores(plan: Plan) -> None:
    """Refuse a sample of judges that only tag, since no score could move."""
    items = (step.item for step in plan.schedule.steps if step.item.judge)
    wanted = (item for item in items if item.is_due or item.action == "reuse")
    judges = (plan.catalog.eval(item.eval).judges[item.judge or ""] for item in wanted)
    if {each.only_tags for each in judges} == {True}:
        raise InputError(
            "--within estimates how far a score would move, and only tags are due. "
            "--sample N previews them on N evals."
        )


def _cells(reader: Reader, run: str) -> dict[str, dict[str, Cell]]:
    """Return a run's cells by model and eval."""
    cells = defaultdict[str, dict[str, Cell]](dict)
    for each in scored(reader.definition(run), tallies_of(reader, run, None)):
        for model, cell in each.cells.items():
            cells[model][intern(each.eval)] = cell
    return cells


def _previewed(rehearsal: Writer, run: str) -> Iterator[SlotKey]:
    """Yield the slots in which a rehearsal has selected the judgment of an earlier preview."""
    for changes in chunked(rehearsal.changed_slots(run, rehearsal.start)):
        new = {
            judgment: key
            for key, before, after in changes
            for judgment in (after.judgments.values() if after else ())
            if not before or judgment not in before.judgments.values()
        }
        made = rehearsal.judge_runs(new).values()
        yield from (new[each.id] for each in made if each.purpose == "preview")
