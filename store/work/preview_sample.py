"""Releases a preview's judgments in a random order, until each model's change is known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil, fsum

from openeval.core.errors import InputError
from openeval.core.events.payloads import JudgeRun, SelectionChanged
from openeval.core.models.cost import dollars
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.core.scoring.aggregate import Cell, EvalScores, scorer_of
from openeval.core.scoring.statistics.sampled_change import ChangeSample, Pair, SampledChange
from openeval.core.scoring.tally import Tally
from openeval.store.db.schema import events
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import eval_scores, override_values, tallies_of
from openeval.store.session import Session
from openeval.store.work.rehearsal import select_last_scores, select_previewed
from openeval.store.work.tracker import Finished, Task, Tracker

_Key = tuple[str, str]
"""An eval and a model."""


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
        self._tasks = defaultdict[_Key, dict[int, Task]](dict)
        """Those that have no result yet, by number."""
        for number, step in enumerate(plan.schedule.steps):
            if step.item.is_due:
                self._tasks[step.item.eval, step.item.model][number] = Task(number, step)
        with session.ledger.rehearse(session.operation()) as writer:
            run = plan.run.id
            select_last_scores(writer, plan)
            old = _cells(eval_scores(writer, run, writer.definition(run)))
            select_previewed(session, writer, plan, plan.intent.since or plan.position)
            self._new = _NewCells(writer, run, self._unfinished())
            due = self._tasks.keys() | _previewed(writer, run)
        new = self._new.cells
        self._pairs: dict[_Key, Pair] = {key: (old.get(key), new.get(key)) for key in old | new}
        self._orders: dict[str, list[_Key]] = {}
        self._samples: dict[str, ChangeSample] = {}
        unscored = []
        for model in sorted({model for _, model in new}.intersection(m for _, m in old)):
            if not scope.models or model in scope.models:
                keys = {key for key in self._pairs if key[1] == model}
                lacking = sum(key in old and old[key].is_unresolved for key in keys & due)
                if 2 * lacking > len(keys & due):
                    unscored.append(model)
                    continue
                self._orders[model] = sorted(keys & due, key=lambda key: scope.lot(key[0]))
                counts = (
                    Counter(map(self._pairs.__getitem__, k)) for k in (keys - due, keys & due)
                )
                known, unknown = counts
                self._samples[model] = ChangeSample(known, unknown, scope.within)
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
        ranked: list[tuple[int, _Key]] = []
        for model, goal in self._goals.items():
            ranked += enumerate(self._orders[model][self._taken[model] : goal], self._taken[model])
            self._taken[model] = goal
        tasks = [task for _, key in sorted(ranked) for task in self._tasks[key].values()]
        self.released += len(tasks)
        return tasks

    def note(self, results: Sequence[Finished]) -> None:
        """Take in results that are on disk. A judgment that failed leaves its score unresolved."""
        for task, record, error in results:
            if isinstance(record, JudgeRun) and record.state != "interrupted":
                item = task.step.item
                del self._tasks[item.eval, item.model][task.number]
                if record.selectable and not error:
                    self._new.select(task, record)
        self._advance()

    def leave_rest(self, tracker: Tracker) -> None:
        """List as deferred the tasks that were never done."""
        for task in self._unfinished():
            if not tracker.amended.get(task.number):
                tracker.leave(task, "deferred", f"not in the sample of --within {self._within:g}")

    def changes(self) -> list[SampledChange]:
        """Report each model's change. Where every eval has been judged, it is exact."""
        for model, order in self._orders.items():
            if not any(self._tasks[key] for key in order):
                self._extend(model, len(order))
        return [sample.result(model) for model, sample in self._samples.items()]

    def _advance(self) -> None:
        for model, sample in self._samples.items():
            while sample.judged < self._goals[model] and self._extend(model, self._goals[model]):
                self._goals[model] = sample.goal()

    def _extend(self, model: str, size: int) -> bool:
        """Grow a model's sample through the evals that are wholly judged. Did it reach `size`?"""
        sample, order = self._samples[model], self._orders[model]
        while sample.judged < size and not self._tasks[key := order[sample.judged]]:
            sample.add(self._pairs[key], self._new.cells.get(key))
        return sample.judged >= size

    def _unfinished(self) -> list[Task]:
        return [task for tasks in self._tasks.values() for task in tasks.values()]

    def _share(self, whole: Estimate, sizes: dict[str, int]) -> Estimate:
        keys = (key for model, size in sizes.items() for key in self._orders[model][:size])
        paid = [t.step for key in keys for t in self._tasks[key].values() if t.step.calls]
        share = len(paid) / max(sum(bool(task.step.calls) for task in self._unfinished()), 1)
        usd = fsum(step.item.estimate_usd or 0 for step in paid)
        return replace(
            whole,
            usd=None if whole.usd is None and paid else usd,
            known_usd=usd,
            calls=round(whole.calls * share),
            unmeasured_calls=ceil(whole.unmeasured_calls * share),
            live_usd=None,
            batch_usd=None,
        )


class _NewCells:
    """The cells under the new definition, kept up as if each judgment were selected."""

    def __init__(self, rehearsal: Writer, run: str, tasks: Sequence[Task]) -> None:
        self._score = scorer_of(rehearsal.definition(run))
        self._tallies = {name: dict(each) for name, each in tallies_of(rehearsal, run, None)}
        self.cells = _cells(self._score(self._tallies.items()))
        self._slots = rehearsal.slots(run, {task.step.item.slot for task in tasks})
        selected = {each for slot in self._slots.values() for each in slot.judgments.values()}
        self._values = {name: each.scores for name, each in rehearsal.judge_runs(selected).items()}
        self._overrides = override_values(rehearsal.overrides(run))

    def select(self, task: Task, made: JudgeRun) -> None:
        key = task.step.item.slot
        before, tallies = self._slots[key], self._tallies[key.eval]
        self._slots[key], self._values[made.id] = before.judged(made.judge, made.id), made.scores
        tally = Tally.decode(tallies[key.model])
        for slot, sign in ((before, -1), (self._slots[key], 1)):
            tally.add(slot, self._values, self._overrides.get(made.eval_run, {}), sign)
        tallies[key.model] = tally.encode()
        self.cells.update(_cells(self._score([(key.eval, tallies)])))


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


def _cells(evals: Iterable[EvalScores]) -> dict[_Key, Cell]:
    return {(each.eval, model): cell for each in evals for model, cell in each.cells.items()}


def _previewed(rehearsal: Writer, run: str) -> set[_Key]:
    """Return where a rehearsal has selected the judgment of an earlier preview."""
    made = rehearsal.events(events.c.position > rehearsal.start)
    changes = [each.payload for each in made if isinstance(each.payload, SelectionChanged)]
    after = dict(outcome for change in changes for outcome in change.outcomes())
    before = rehearsal.slots(run, after, rehearsal.start)
    kept = {each for slot in before.values() for each in slot.judgments.values()}
    new = {j: key for key, slot in after.items() for j in slot.judgments.values() if j not in kept}
    previews = (each for each in rehearsal.judge_runs(new).values() if each.purpose == "preview")
    return {(new[each.id].eval, new[each.id].model) for each in previews}
