"""A source's slots as ours, such that our scoring gives the source's numbers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from openeval import Json
from openeval.plugins.openeval_compat.executions import Executions
from openeval.plugins.openeval_compat.source_scores import code_identity, declared_ids
from openeval.unstable import (
    CriterionDefinition,
    Definition,
    IntegrityChecks,
    JudgeRef,
    Slot,
    SlotKey,
    SourceMoment,
    clean_id,
)

_LAPSED = "outdated judge"
_LAPSE_REASON = "These judgments did not count in OpenEval, because judge.ts had changed since."


def moment_of(
    key: str,
    given: Json,
    definition: Definition,
    slots: Iterable[Json],
    executions: Executions,
    checks: IntegrityChecks,
) -> SourceMoment:
    """Return the source's slots at one moment as ours.

    `given` is the source's definition, and `definition` our form of it.
    """
    evals = {clean_id(each["id"]): each for each in given["evals"]}
    code = {name: code_identity(each) for name, each in evals.items()}
    # The source divides by its repetitions whether or not it has written each slot.
    ours = {
        SlotKey(name, model, repetition): Slot(planned=True)
        for repetition in range(1, definition.repetitions + 1)
        for name in evals
        for model in definition.models
    }
    planned, lapsed, named = set(ours), [], defaultdict[str, set[str]](set)
    for slot in slots:
        place = slot_key(slot)
        eval_run = executions.eval_runs.get(slot["evalRunId"])
        judged = executions.judged.get(slot["judgeRunId"]) if eval_run else None
        for field, known in (
            ("evalRunId", executions.eval_runs),
            ("judgeRunId", executions.judged),
        ):
            if slot[field] and slot[field] not in known:
                checks.gaps.append(f"The slot {slot['id']} selects the missing {slot[field]}.")
        active = place in planned
        if active and not slot["active"]:
            continue
        ours[place] = Slot(eval_run, judged.runs if judged else {}, active=active, planned=True)
        if judged and active and not judged.verdict.counts_for(code[place.eval]):
            lapsed.append(place)
            named[place.eval].update(judged.verdict.values)
    for name, criteria in named.items():
        definition = _with_criteria(definition, name, criteria - set(declared_ids(evals[name])))
    return SourceMoment(key, definition, ours, lapsed, _LAPSE_REASON)


def slot_key(slot: Json) -> SlotKey:
    return SlotKey(clean_id(slot["evalId"]), clean_id(slot["model"]), slot["repetition"])


def _with_criteria(definition: Definition, eval_id: str, criteria: set[str]) -> Definition:
    """Add criteria to an eval.

    At the source, a lapsed judgment earns nothing but still adds its criteria to the eval.
    """
    if not criteria:
        return definition
    folder = definition.folders[eval_id]
    undeclared = tuple(map(CriterionDefinition.undeclared, sorted(criteria)))
    judges = (*folder.judges, JudgeRef(folder.judges[-1].spec, _LAPSED, undeclared))
    return replace(
        definition, folders=definition.folders | {eval_id: replace(folder, judges=judges)}
    )
