"""Plans the judgments of slots that have their recordings."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from openeval.core.benchmark.evals import Eval
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.planning.carried import carried_choice
from openeval.core.planning.draft import HELD, Draft
from openeval.core.planning.history import last_selected
from openeval.core.planning.matching import UPGRADED
from openeval.core.planning.steps import Action, Step, WorkItem
from openeval.core.planning.stopped_runs import NEEDS_FINISHED

MAX_FAILURES = 3
REDACTED = "the recording is redacted, so it needs --force"
_NO_RECORDING = "the source holds no recording to judge"
_NOT_JUDGED = {
    "blocked": "blocked by the provider's filter; `openeval retry` asks again",
    "failed": "the run ended in an error that is not known to be the candidate's",
}


def plan_judgments(draft: Draft, keys: Sequence[SlotKey]) -> None:
    """Keep or reuse each judge's judgment of each slot, or else add a step."""
    slots, matcher, scope = draft.slots, draft.matcher, draft.scope
    selected = draft.history.judge_runs(
        run for key in keys for name, run in slots[key].judgments.items() if name != IMPORTED
    )
    evals = {key: matcher.catalog.eval(key.eval) for key in keys}
    for key in () if scope.force or scope.eval_runs or scope.replacing else keys:
        if _is_settled(draft, slots[key], evals[key], selected):
            draft.current += len(evals.pop(key).judges)
    draft.load(slots[key].eval_run for key in evals)
    draft.load_fresh(slots[key].eval_run for key in evals)
    missing = [each for key, of in evals.items() for each in _review(draft, key, of, selected)]
    earlier = draft.history.judgments({run.id for _, _, run, _ in missing})
    for key, judge, run, reason in missing:
        of = evals[key]
        current = matcher.current_judgments(earlier.get(run.id, ()), of, judge)
        same = [each for each in current if each.purpose != "calibration"]
        fresh = _fresh(draft, of, judge, run)
        done = [fresh] if fresh else [each for each in same if each.state == "completed"]
        carried = None if fresh else draft.renames.carried(run, of, judge)
        if copy := carried or (None if done else _copy(draft, of, judge, run, current)):
            draft.copies.append(copy)
            done = [copy]
        if done:
            slots[key] = slots[key].judged(judge, last_selected(draft.history, key, done).id)
        if scope.forces(run, of.judges[judge]) and not fresh:
            _add_step(draft, of, judge, run, "forced")
        elif done:
            item = WorkItem(*key, "reuse", "an earlier judgment matches", judge, run.id)
            draft.steps.append(Step(item))
        else:
            _add_step(draft, of, judge, run, reason, same)


def plan_unselected(draft: Draft, eval_runs: Collection[str]) -> None:
    """Add a step for each judge of eval runs that were named, though no slot selects them."""
    draft.load_fresh(eval_runs)
    for run in draft.history.eval_runs(eval_runs).values():
        of = draft.matcher.catalog.eval(run.eval)
        for judge in of.judges if run.has_evidence else ():
            if not _fresh(draft, of, judge, run):
                _add_step(draft, of, judge, run, "named, though not selected")


def scoring_id(calibration: JudgeRun, judge: str) -> str:
    """Return the id of the copy through which a calibration's judgment counts for a judge."""
    return derived_id("judge", calibration.id, "score", judge)


def _copy(
    draft: Draft, of: Eval, judge: str, run: EvalRun, current: Iterable[JudgeRun]
) -> JudgeRun | None:
    """Copy a judgment that was bought under another name, or else a calibration's first."""
    if of.judges[judge].model and (renamed := draft.renames.judgment(run, of, judge)):
        return renamed
    first = next((each for each in current if each.state == "completed"), None)
    if first is None:
        return None
    return replace(first, id=scoring_id(first, judge), judge=judge, purpose="score", cost_usd=0)


def _fresh(draft: Draft, of: Eval, judge: str, run: EvalRun) -> JudgeRun | None:
    """Return the judgment that forced work need not make again, if it is still current."""
    made = draft.fresh.get((run.id, judge))
    if not made or not draft.scope.forces(run, of.judges[judge]):
        return None
    return next(reversed(draft.matcher.current_judgments(made, of, judge)), None)


def _is_settled(draft: Draft, slot: Slot, of: Eval, selected: Mapping[str, JudgeRun]) -> bool:
    """The usual case, which needs no eval run read: just these judges have current judgments."""
    if slot.stale or not of.judges or slot.judgments.keys() - {IMPORTED} != of.judges.keys():
        return False
    change = draft.matcher.judgment_change
    return not any(change(selected[slot.judgments[judge]], of, judge) for judge in of.judges)


def _review(
    draft: Draft, key: SlotKey, of: Eval, selected: Mapping[str, JudgeRun]
) -> Iterator[tuple[SlotKey, str, EvalRun, str]]:
    """Keep a slot's current judgments, deselect the rest, and yield what is then missing."""
    slots, change_of = draft.slots, draft.matcher.judgment_change
    for judge in slots[key].judgments.keys() - of.judges.keys() - {IMPORTED}:
        slots[key] = slots[key].judged(judge, None)
    run = draft.eval_runs.get(slots[key].eval_run or "")
    if run is None or not run.has_evidence:
        if of.judges:
            reason = _NOT_JUDGED.get(run.state if run else "", _NO_RECORDING)
            item = WorkItem(*key, "deferred", reason, eval_run=slots[key].eval_run)
            draft.steps.append(Step(item))
        return
    draft.current += not of.judges
    for judge, ref in of.judges.items():
        slot = slots[key]
        judgment = selected.get(slot.judgments.get(judge, "")) or _choice(draft, of, judge, run)
        if judgment is None:
            yield key, judge, run, "not judged yet"
            continue
        slot = slots[key]
        change, pin = change_of(judgment, of, judge), slot.pins.get(judge)
        if change == UPGRADED and run.id in draft.history.redacted():
            change = None  # Judging the masked text would be no better.
        if change and (not pin or change_of(judgment, of, judge, pin)):
            # A migrated judgment under an older rubric counts until a new one replaces it.
            if pin or judge not in slot.stale:
                slots[key] = slot.judged(judge, None)
            yield key, judge, run, f"{change} changed"
            continue
        if not change and judge in slot.stale:
            slots[key] = slot.judged(judge, judgment.id)
        if fresh := _fresh(draft, of, judge, run):
            if fresh.id != judgment.id:
                slots[key] = slot.judged(judge, fresh.id)
            draft.current += 1
        elif draft.scope.forces(run, ref) or judgment.id in draft.scope.replacing:
            _add_step(draft, of, judge, run, "forced")
        else:
            draft.current += 1


def _choice(draft: Draft, of: Eval, judge: str, run: EvalRun) -> JudgeRun | None:
    """Select again what a person chose before an import replaced the run, if that still stands."""
    slot, matcher = draft.slots[run.slot], draft.matcher
    if (pin := slot.pins.get(judge)) is None:
        return None
    if (chosen := carried_choice(matcher, draft.history, run, of, judge, pin)) is None:
        draft.slots[run.slot] = slot.judged(judge, None)
        return None
    if not any(each.id == chosen.id for each in draft.history.judgments([run.id]).get(run.id, ())):
        draft.copies.append(chosen)
    is_stale = bool(matcher.judgment_change(chosen, of, judge))
    draft.slots[run.slot] = slot.chosen(judge, chosen.id, pin, is_stale)
    return chosen


def _add_step(
    draft: Draft, of: Eval, judge: str, run: EvalRun, reason: str, tried: Iterable[JudgeRun] = ()
) -> None:
    scope, ref, key = draft.scope, of.judges[judge], run.slot
    failures = sum(each.state in ("failed", "timed_out") for each in tried)
    action: Action = "deferred"
    if option := scope.excludes(key, [ref]):
        reason += f"; outside {option}"
    elif not scope.may_judge(run):
        reason += "; not named"
    elif ref.spec in draft.held:
        reason += f"; {HELD}"
    elif run.id in draft.history.redacted() and not scope.force:
        reason += f"; {REDACTED}"
    elif run.is_cut_off and not draft.matcher.judges_prefixes(ref) and UPGRADED not in reason:
        reason += f"; {NEEDS_FINISHED}"
    elif failures >= MAX_FAILURES and not scope.failed:
        action = "failed"
        reason = f"failed {failures} times; `rejudge --failed` or --force tries again"
    else:
        action, reason = "judge", "the last judge run failed" if failures else reason
    old = draft.slots[key].judgments.get(judge) if key in draft.slots else None
    item = WorkItem(*key, action, reason, judge, run.id)
    draft.steps.append(Step(item, {judge: ref}, run.size, old))
