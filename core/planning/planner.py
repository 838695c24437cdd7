"""Compares what the files ask for with what the ledger holds, slot by slot and judge by judge."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.planning.fingerprints import Fingerprints, limit_change
from openeval.core.planning.scope import Scope

MAX_FAILURES = 3
MAX_SLOTS = 5_000_000
ACTIONS = ("candidate", "judge", "reuse", "failed", "deferred")
HELD = "a revert set the files aside; write its version back with `openeval checkout`, or edit them"

Run = TypeVar("Run", bound=EvalRun | JudgeRun)


class History(Protocol):
    """Lists are in the order of the log."""

    def eval_runs(self, ids: Collection[str]) -> dict[str, EvalRun]: ...

    def judge_runs(self, ids: Collection[str]) -> dict[str, JudgeRun]: ...

    def attempts(self, slots: Collection[SlotKey]) -> dict[SlotKey, list[EvalRun]]: ...

    def judgments(self, eval_runs: Collection[str]) -> dict[str, list[JudgeRun]]: ...

    def past(self, slot: SlotKey) -> Iterable[Slot]:
        """A slot's selections, newest first."""

    def redacted(self) -> Collection[str]:
        """The eval runs whose recordings have had text erased."""


@dataclass
class WorkItem:
    eval: str
    model: str
    repetition: int
    action: str
    reason: str
    judge: str | None = None
    """None for a candidate's item, which includes the judging that follows it."""
    eval_run: str | None = None
    estimate_usd: float | None = 0
    ended: str | None = None
    """Once done, if not in the usual way: the eval run's state, or `unscored` for a judge."""

    @property
    def slot(self) -> SlotKey:
        return SlotKey(self.eval, self.model, self.repetition)


@dataclass
class Schedule:
    items: list[WorkItem] = field(default_factory=list)
    current: int = 0
    """Results that stay selected, and so need no item."""
    slots: dict[SlotKey, Slot] = field(default_factory=dict)
    """Every slot as it stands once the definition is adopted."""
    changed: list[SlotKey] = field(default_factory=list)
    eval_runs: dict[str, EvalRun] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys(ACTIONS, 0) | {"reuse": self.current}
        for item in self.items:
            counts[item.action] += 1
        return counts


class Planner:
    def __init__(
        self,
        catalog: Catalog,
        history: History,
        prints: Fingerprints,
        scope: Scope,
        held: Collection[Address] = (),
    ) -> None:
        """`held` names the parts of the definition that come from the store, and never run."""
        self._catalog, self._history, self._prints = catalog, history, prints
        self._scope, self._held = scope, held
        self._plan = Schedule()

    def plan(self, stored: Mapping[SlotKey, Slot]) -> Schedule:
        plan, definition = self._plan, self._catalog.definition
        evals = list(self._catalog.runnable()) if definition.models else []
        if (count := len(evals) * len(definition.models) * definition.repetitions) > MAX_SLOTS:
            raise InputError(
                f"Evals × models × repetitions make {count:,} slots, and a benchmark run holds at "
                f"most {MAX_SLOTS:,}."
            )
        wanted = {
            SlotKey(each.id, model, repetition): each
            for repetition in range(1, definition.repetitions + 1)
            for each in evals
            for model in definition.models
        }
        plan.slots = {key: _activate(stored.get(key), each) for key, each in wanted.items()}
        # Files without any prompt only judge, as beside a bundle. They retire nothing.
        retires = any(folder.prompt for folder in definition.folders.values())
        for key, slot in stored.items():
            if key not in wanted:
                plan.slots[key] = replace(slot, active=False) if slot.planned and retires else slot
        active = [key for key, slot in plan.slots.items() if slot.active]
        self._scope.check(active, (self._catalog.eval(key.eval) for key in active))
        self._load(*self._scope.eval_runs, *(plan.slots[key].eval_run for key in wanted))
        recording = self._plan_candidates(wanted)
        if definition.categories:
            active = [k for k in active if definition.composes(definition.lineage(k.eval))]
        self._plan_judges([key for key in active if key not in recording])
        for named in set(self._scope.eval_runs) - {slot.eval_run for slot in plan.slots.values()}:
            run = plan.eval_runs[named]
            for judge in self._catalog.eval(run.eval).judges if run.has_evidence else ():
                self._judge(run.slot, judge, run, "named, though not selected", ())
        plan.changed = [
            key
            for key, slot in plan.slots.items()
            if slot is not (was := stored.get(key)) and slot != was
        ]
        return plan

    def _load(self, *ids: str | None) -> None:
        known = self._plan.eval_runs
        known.update(self._history.eval_runs([each for each in ids if each and each not in known]))

    def _plan_candidates(self, wanted: Mapping[SlotKey, Eval]) -> set[SlotKey]:
        """Returns the slots that wait for a recording."""
        plan = self._plan
        needs = {key: need for key, each in wanted.items() if (need := self._need(key, each))}
        attempts = self._history.attempts(needs)
        waiting = set()
        for key, (reason, outdated) in needs.items():
            slot, each = plan.slots[key], wanted[key]
            earlier = attempts.get(key, [])
            usable = [
                r for r in earlier if r.setup and r.has_evidence and not self._change(r, each)
            ]
            if usable and key not in self._scope.retry:
                run = last_selected(self._history, key, usable)
                plan.eval_runs[run.id] = run
                plan.slots[key] = slot.recorded(run.id)
                continue
            if outdated:
                plan.slots[key] = slot = slot.recorded(None)
            elif earlier and not earlier[-1].has_evidence and slot.eval_run is None:
                reason = "the last attempt failed"
            obstacle = self._obstacle(key, each)
            action, reason = (
                ("deferred", f"{reason}; {obstacle}") if obstacle else ("candidate", reason)
            )
            plan.items.append(WorkItem(*key, action, reason, eval_run=slot.eval_run))
            waiting.add(key)
        return waiting

    def _need(self, key: SlotKey, of: Eval) -> tuple[str, bool] | None:
        """Why a slot needs a recording, and whether the one that it has must go."""
        slot = self._plan.slots[key]
        if slot.eval_run is None:
            return "not recorded yet", False
        run, pin = self._plan.eval_runs[slot.eval_run], slot.pins.get(RECORDING)
        pinned = pin and not self._prints.candidate_change(
            pin, self._catalog.version(of, key.model)
        )
        if run.setup and not pinned and (change := self._change(run, of)):
            return f"{change} changed", True
        if key in self._scope.retry:
            return "retry", False
        if run.has_evidence or pinned:
            return None
        lost = run.state in ("completed", "stopped")
        return "its evidence is lost" if lost else "the last attempt failed", False

    def _change(self, run: EvalRun, of: Eval) -> str | None:
        assert of.folder is not None
        version = self._catalog.version(of, run.model)
        return self._prints.candidate_change(run.version, version) or limit_change(
            run, of.folder.limits
        )

    def _obstacle(self, key: SlotKey, of: Eval) -> str | None:
        scope, folder = self._scope, of.folder
        assert folder is not None
        if not scope.candidates:
            return "rejudge runs no candidate"
        if scope.retry and key not in scope.retry:
            return "not named"
        setup = self._catalog.definition.models[key.model]
        if any(
            part in self._held for part in (folder.prompt, folder.cases, folder.environment, setup)
        ):
            return HELD
        option = scope.excludes(key, of.judges.values())
        return option and f"outside {option}"

    def _plan_judges(self, keys: Sequence[SlotKey]) -> None:
        plan = self._plan
        selected = self._history.judge_runs(
            [run for k in keys for name, run in plan.slots[k].judgments.items() if name != IMPORTED]
        )
        if not self._scope.force and not self._scope.eval_runs:
            keys = [key for key in keys if not self._is_settled(key, selected)]
        self._load(*(plan.slots[key].eval_run for key in keys))
        open_items = [each for key in keys for each in self._review(key, selected)]
        earlier = self._history.judgments({run.id for _, _, run, _ in open_items})
        for key, judge, run, reason in open_items:
            each = self._catalog.eval(key.eval)
            version = [each.judges[judge].spec, each.data]
            same = [
                other
                for other in earlier.get(run.id, ())
                if other.purpose != "calibration"
                and other.spec
                and not self._prints.judge_change(other.version, version)
            ]
            if done := [other for other in same if other.state == "completed"]:
                plan.slots[key] = plan.slots[key].judged(
                    judge, last_selected(self._history, key, done).id
                )
            if self._forced(key, judge, run):
                self._judge(key, judge, run, "forced", ())
            elif done:
                reason = "an earlier judgment matches"
                plan.items.append(WorkItem(*key, "reuse", reason, judge, run.id))
            else:
                self._judge(key, judge, run, reason, same)

    def _is_settled(self, key: SlotKey, selected: Mapping[str, JudgeRun]) -> bool:
        """The usual case, which needs no eval run read: these very judges have all answered."""
        slot, each = self._plan.slots[key], self._catalog.eval(key.eval)
        judgments, judges = slot.judgments, each.judges
        if slot.stale or not judges or len(judgments) - (IMPORTED in judgments) != len(judges):
            return False
        for name, judge in judges.items():
            run = selected.get(judgments.get(name, ""))
            if run is None or run.spec != judge.spec or run.data != each.data:
                return False
        self._plan.current += len(judges)
        return True

    def _review(
        self, key: SlotKey, selected: Mapping[str, JudgeRun]
    ) -> Iterator[tuple[SlotKey, str, EvalRun, str]]:
        """Keep a slot's current judgments, deselect the rest, and yield what is then missing."""
        plan, each = self._plan, self._catalog.eval(key.eval)
        slot: Slot = plan.slots[key]
        for judge in slot.judgments.keys() - each.judges.keys() - {IMPORTED}:
            slot = slot.judged(judge, None)
        run = plan.eval_runs.get(slot.eval_run or "")
        if run is None or not run.has_evidence:
            if each.judges:
                reason = "the source holds no recording to judge"
                plan.items.append(WorkItem(*key, "deferred", reason, eval_run=slot.eval_run))
        elif not each.judges:
            plan.current += 1
        else:
            for judge, ref in each.judges.items():
                version, judgment = (
                    [ref.spec, each.data],
                    selected.get(slot.judgments.get(judge, "")),
                )
                change = judgment and self._prints.judge_change(judgment.version, version)
                pin = slot.pins.get(judge)
                if judgment and not change and judge in slot.stale:
                    slot = slot.judged(judge, judgment.id)
                if judgment and (
                    not change or (pin and not self._prints.judge_change(pin, version))
                ):
                    if self._forced(key, judge, run):
                        self._judge(key, judge, run, "forced", ())
                    else:
                        plan.current += 1
                    continue
                # A migrated judgment under an older rubric counts until a new one replaces it.
                if judgment and (pin or judge not in slot.stale):
                    slot = slot.judged(judge, None)
                yield key, judge, run, f"{change} changed" if change else "not judged yet"
        plan.slots[key] = slot

    def _forced(self, key: SlotKey, judge: str, run: EvalRun) -> bool:
        scope = self._scope
        if scope.eval_runs:
            return run.id in scope.eval_runs
        return scope.force and not scope.excludes(key, [self._catalog.eval(key.eval).judges[judge]])

    def _judge(
        self, key: SlotKey, judge: str, run: EvalRun, reason: str, tried: Iterable[JudgeRun]
    ) -> None:
        scope, ref = self._scope, self._catalog.eval(key.eval).judges[judge]
        failures = sum(each.state in ("failed", "timed_out") for each in tried)
        action = "deferred"
        if option := scope.excludes(key, [ref]):
            reason += f"; outside {option}"
        elif scope.retry or (scope.eval_runs and run.id not in scope.eval_runs):
            reason += "; not named"
        elif ref.spec in self._held:
            reason += f"; {HELD}"
        elif run.id in self._history.redacted() and not scope.force:
            reason += "; the recording is redacted, so it needs --force"
        elif failures >= MAX_FAILURES and not scope.failed:
            action = "failed"
            reason = f"failed {failures} times; `rejudge --failed` or --force tries again"
        else:
            action, reason = "judge", "the last judge run failed" if failures else reason
        self._plan.items.append(WorkItem(*key, action, reason, judge, run.id))


def last_selected(history: History, key: SlotKey, runs: list[Run]) -> Run:
    """Of several that match, the one that the slot last selected, else the newest."""
    by_id = {run.id: run for run in runs}
    if len(runs) > 1:
        for slot in history.past(key):
            for chosen in (slot.eval_run, *slot.judgments.values()):
                if chosen in by_id:
                    return by_id[chosen]
    return runs[-1]


def _activate(slot: Slot | None, of: Eval) -> Slot:
    if slot is None or slot.eval_run is None:
        return Slot(group=of.group, planned=True)
    return (
        slot
        if slot.active and slot.group == of.group
        else replace(slot, active=True, group=of.group)
    )
