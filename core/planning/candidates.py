"""Plans the recordings of slots that the files ask for."""

from collections.abc import Mapping, Sequence

from openeval.core.benchmark.evals import Eval
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import RECORDING, Slot, SlotKey
from openeval.core.planning.draft import HELD, Draft
from openeval.core.planning.history import last_selected
from openeval.core.planning.steps import Step, WorkItem
from openeval.core.planning.stopped_runs import early_stop_of, shortfall, without_outdated
from openeval.core.text import count


def plan_candidates(draft: Draft, stored: Mapping[SlotKey, Slot]) -> set[SlotKey]:
    """Keep or reuse each slot's recording, or else add a step. Return the slots left waiting."""
    slots, matcher = draft.slots, draft.matcher
    draft.load(slot.eval_run for slot in slots.values())
    _resume_retired(draft, stored)
    needs = {key: need for key in slots if (need := _need(draft, key))}
    attempts = draft.history.attempts(needs)
    waiting = set()
    for key, (reason, is_outdated) in needs.items():
        of, earlier = matcher.catalog.eval(key.eval), attempts.get(key, [])
        usable = _usable(draft, earlier, of)
        if usable and not draft.scope.retries(key):
            chosen = last_selected(draft.history, key, usable)
            _select(draft, chosen)
            if copy := draft.renames.successor(chosen, of, is_retired=False):
                _select_copy(draft, copy)
            continue
        if not draft.scope.retries(key) and (copy := draft.renames.recording(key, of)):
            _select_copy(draft, copy)
            continue
        if is_outdated:
            slots[key] = slots[key].recorded(None)
        elif earlier and not earlier[-1].has_evidence and slots[key].eval_run is None:
            reason = "the last attempt failed"
        draft.steps.append(_step(draft, key, of, reason))
        waiting.add(key)
    for key in slots:
        run = draft.eval_runs.get(slots[key].eval_run or "")
        if run and run.is_cut_off and key not in waiting and _replaces_stopped(draft, run):
            waiting.add(key)
    return waiting


def _resume_retired(draft: Draft, stored: Mapping[SlotKey, Slot]) -> None:
    """Have each slot that comes back go on from where its run has been under other names."""
    for key in draft.slots:
        if (slot := stored.get(key)) and slot.eval_run and not slot.active:
            own, of = draft.eval_runs[slot.eval_run], draft.matcher.catalog.eval(key.eval)
            if copy := draft.renames.successor(own, of, is_retired=True):
                _select_copy(draft, copy)


def _select(draft: Draft, run: EvalRun) -> None:
    draft.eval_runs[run.id], draft.slots[run.slot] = run, draft.slots[run.slot].recorded(run.id)


def _select_copy(draft: Draft, copy: EvalRun) -> None:
    draft.copies.append(copy)
    _select(draft, copy)


def _usable(draft: Draft, attempts: Sequence[EvalRun], of: Eval) -> list[EvalRun]:
    return [
        run
        for run in attempts
        if run.setup and not draft.matcher.recording_change(run, of)
        if run.has_evidence or run.state == "blocked"
    ]


def _replaces_stopped(draft: Draft, run: EvalRun) -> bool:
    """Find or plan another run, where a stopped one is not enough. Tell whether the slot waits."""
    key, of = run.slot, draft.matcher.catalog.eval(run.eval)
    slot = draft.slots[key]
    is_pinned = draft.matcher.keeps_recording(slot.pins.get(RECORDING), of, key.model)
    if is_pinned or not (reason := shortfall(draft, run, of)):
        return False
    earlier = _usable(draft, draft.history.attempts([key]).get(key, []), of)
    if finished := [each for each in earlier if each.has_evidence and not each.is_cut_off]:
        draft.slots[key] = slot.recorded(last_selected(draft.history, key, finished).id)
        return False
    advice = "" if draft.scope.candidates else ", so `openeval run` records it again"
    step = _step(draft, key, of, reason + advice)
    draft.steps.append(step)
    if step.item.is_due:
        draft.slots[key] = without_outdated(draft, slot, of)
    return step.item.is_due


def _need(draft: Draft, key: SlotKey) -> tuple[str, bool] | None:
    """Say why a slot needs a recording, and whether the one that it has must go."""
    slot, matcher = draft.slots[key], draft.matcher
    if slot.eval_run is None:
        return "not recorded yet", False
    run, of = draft.eval_runs[slot.eval_run], matcher.catalog.eval(key.eval)
    is_pinned = matcher.keeps_recording(slot.pins.get(RECORDING), of, key.model)
    if not is_pinned and (change := matcher.recording_change(run, of)):
        return f"{change} changed", True
    if draft.scope.retries(key):
        return "retry", False
    if run.has_evidence or is_pinned or run.state == "blocked":
        return None
    is_lost = run.state in ("completed", "stopped")
    return "its evidence is lost" if is_lost else "the last attempt failed", False


def _step(draft: Draft, key: SlotKey, of: Eval, reason: str) -> Step:
    old = draft.slots[key].eval_run
    if obstacle := _obstacle(draft, key, of):
        return Step(WorkItem(*key, "deferred", f"{reason}; {obstacle}", eval_run=old))
    judges = {name: judge for name, judge in of.judges.items() if judge.spec not in draft.held}
    early_stop = early_stop_of(draft, of, key.model) if judges == of.judges else None
    checking = sum(not judge.only_tags for judge in judges.values())
    if early_stop and (most := early_stop.max_checks) < checking:
        reason += f"; no early stop, which takes {checking} checks, since max_checks = {most}"
        early_stop = None
    elif early_stop:
        reason += f"; early stop, with up to {count(most, 'check')}"
    return Step(
        WorkItem(*key, "candidate", reason, eval_run=old),
        judges,
        draft.matcher.catalog.prompt_length(of),
        old,
        draft.scope.retries(key),
        early_stop,
    )


def _obstacle(draft: Draft, key: SlotKey, of: Eval) -> str | None:
    scope, folder = draft.scope, of.folder
    assert folder is not None
    if not scope.candidates:
        return "rejudge runs no candidate"
    if scope.retry and key not in scope.retry:
        return "not named"
    setup = draft.matcher.catalog.definition.models[key.model]
    parts = (folder.prompt, folder.system, folder.cases, folder.environment, setup)
    if draft.held and any(each in draft.held for each in parts):
        return HELD
    option = scope.excludes(key, of.judges.values())
    return option and f"outside {option}"
