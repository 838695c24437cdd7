"""Why a score moved, with no store."""

import pytest

from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.scoring.attribution import Attribution
from openeval.core.scoring.slot_changes import Choices, DiffState, SlotChanges
from openeval.core.scoring.tally import Tally
from support.scores import defined

FIRST, SECOND = SlotKey("e", "m", 1), SlotKey("e", "m", 2)
JUDGED = {
    run.id: run
    for run in (
        JudgeRun("fail", "r1", "ours", scores={"a": 0}, spec="v1"),
        JudgeRun("pass", "r1", "ours", scores={"a": 1}, spec="v1"),
        JudgeRun("edited", "r1", "ours", scores={"a": 0.5}, spec="v2"),
        JudgeRun("theirs", "r1", IMPORTED, scores={"a": 1}),
        JudgeRun("pass2", "r2", "ours", scores={"a": 1}, spec="v1"),
        JudgeRun("fail3", "r3", "ours", scores={"a": 0}, spec="v1"),
        JudgeRun("other", "r2", "ours", scores={"b": 1}, spec="v2"),
    )
}


def state(*slots, overrides=None, declares="a", planned=True):
    """Each slot is the names of its judgments."""
    held = {}
    for key, names in zip((FIRST, SECOND), slots, strict=False):
        runs = [JUDGED[name] for name in names.split()]
        held[key] = Slot(runs[0].eval_run, {run.judge: run.id for run in runs}, planned=planned)
    recorded = {name: EvalRun(name, *FIRST) for name in ("r1", "r2", "r3")}
    tally, values = Tally(), {name: run.scores for name, run in JUDGED.items()}
    for slot in held.values():
        tally.add(slot, values, (overrides or {}).get(slot.eval_run, {}), 1)
    tallies = {"e": {"m": tally.encode()}}
    return DiffState(defined(ours=declares), held, recorded, JUDGED, overrides or {}, tallies)


def explained(before, after, choices=None):
    """The points that each cause adds to the lower bound, and the flips."""
    choices, tallies = choices or Choices(), [("e\tm", before.tallies["e"]["m"])]
    moves, flips = SlotChanges(before, after, choices, lambda a, b: a != b).explain()
    definitions = before.definition, after.definition
    (change,) = Attribution(*definitions, tallies, moves, choices.reverted).explain()
    parts = {cause: part.lower for cause, part in change.parts.items()}
    assert sum(parts.values()) == change.change.lower
    return parts, [(flip.cause, flip.before.value, flip.after.value) for flip in flips]


@pytest.mark.parametrize(
    ("after", "chosen", "cause", "value"),
    [
        (state("pass"), None, "rejudged", 1),
        (state("edited"), None, "judge_edited", 0.5),
        (state("pass2"), None, "new_recording", 1),
        (state("pass"), "ours", "reselection", 1),
        (state("pass2"), RECORDING, "reselection", 1),
        (state("fail", overrides={"r1": {"a": 0.25}}), None, "override", 0.25),
    ],
)
def test_one_change_has_one_cause(after, chosen, cause, value):
    found = explained(state("fail"), after, Choices({(FIRST, chosen)}))
    assert found == ({cause: 100 * value}, [(cause, 0, value)])


@pytest.mark.parametrize(("planned", "cause"), [(True, "composition"), (False, "new_recording")])
def test_one_more_slot_is_composition_unless_it_was_imported(planned, cause):
    before, after = state("fail", planned=planned), state("fail", "pass2", planned=planned)
    assert explained(before, after) == ({cause: 50}, [])


def test_each_of_several_causes_gets_its_own_step():
    after = state("edited", "pass2", overrides={"r1": {"a": 0}})
    parts, _ = explained(state("fail", "fail3"), after)
    assert parts == {"judge_edited": 25, "new_recording": 50, "override": -25}


def test_a_failed_judge_does_not_flip_to_the_imported_score():
    assert explained(state("fail theirs"), state("theirs")) == ({"judge_edited": 0}, [])


def test_a_revert_of_judge_and_recording_is_only_a_reselection():
    choices = Choices({(FIRST, RECORDING)}, reverted=True)
    found = explained(state("fail"), state("other", declares="b"), choices)
    assert found == ({"reselection": 100}, [])
