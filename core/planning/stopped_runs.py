"""When a run is checked as it goes on, and when one that was stopped early is not enough."""

from collections.abc import Collection

from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.evals import Eval
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.planning.draft import Draft
from openeval.core.planning.history import last_selected
from openeval.core.planning.matching import UPGRADED

NEEDS_FINISHED = "the run was stopped early, and this judge needs a finished one"


def early_stop_of(draft: Draft, of: Eval, model: str) -> EarlyStop | None:
    """Return the limits of the checks that a new run would get, or None if it would get none."""
    limits = draft.scope.early_stops.get(of.lineage[0]) if of.lineage else None
    if limits is None or model not in limits.models:
        return None
    scoring = (ref for ref in of.judges.values() if not ref.only_tags)
    can_check = [ref.model and draft.matcher.judges_prefixes(ref) for ref in scoring]
    return limits if can_check and all(can_check) else None


def shortfall(draft: Draft, run: EvalRun, of: Eval) -> str | None:
    """Say why a run that was stopped early must be recorded again, or return None if it will do.

    What the first release stored lacks the marks that are read here, so upgrading records nothing.
    """
    slot, made = draft.slots[run.slot], draft.history.judgments([run.id]).get(run.id, [])
    overridden = draft.history.overrides([run.id]).get(run.id, ())
    for judge, ref in of.judges.items():
        current = [
            each
            for each in made
            if each.selectable
            and draft.matcher.judgment_change(each, of, judge) in (None, UPGRADED)
        ]
        if not current and not draft.matcher.judges_prefixes(ref):
            return f"it was stopped early, and {judge} needs a finished run"
        if current and judge not in slot.pins:
            counted = last_selected(draft.history, run.slot, current)
            if _is_undecided(counted, overridden):
                return f"it was stopped early, and {judge} cannot decide from what there is"
    if run.stopped_early and not early_stop_of(draft, of, run.model):
        return "it was stopped early, and early stop no longer applies"
    return None


def without_outdated(draft: Draft, slot: Slot, of: Eval) -> Slot:
    """Return a slot less its outdated judgments. The rest count until a new run takes its place."""
    selected = draft.history.judge_runs(slot.judgments.values())
    for judge, name in slot.judgments.items():
        pin = slot.pins.get(judge)
        if judge != IMPORTED and draft.matcher.judgment_change(selected[name], of, judge, pin):
            slot = slot.judged(judge, None)
    return slot


def _is_undecided(judgment: JudgeRun, overridden: Collection[str]) -> bool:
    unresolved = (name for name, value in judgment.scores.items() if value is None)
    return judgment.of_stopped_run and any(name not in overridden for name in unresolved)
