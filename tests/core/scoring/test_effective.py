"""Which score counts, with no store."""

import random

import pytest

from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.scoring.aggregate import scorer_of
from openeval.core.scoring.effective import effective_scores, rule_of
from openeval.core.scoring.tally import Tally
from support.scores import defined


def counted(definition, *slots):
    """Each slot, of a model of its own, is its scores by judge. Returns their scores and cells."""
    tallies, held = {}, []
    for index, given in enumerate(slots):
        values = {judge: scores for judge, scores in given.items() if judge != "person"}
        held.append(
            (Slot("run", {judge: judge for judge in values}), values, given.get("person", {}))
        )
        tally = Tally()
        tally.add(*held[-1], 1)
        tallies[str(index)] = tally.encode()
    rule = rule_of(definition)("e", frozenset(tallies.values()))
    evals = scorer_of(definition)([("e", tallies)])
    return [effective_scores(rule, *each) for each in held], evals


def first(definition, *slots):
    return counted(definition, *slots)[0][0]


def test_an_override_beats_our_judge_which_beats_an_import():
    slot = {IMPORTED: {"a": 1, "b": 1, "c": 1}, "ours": {"a": 0, "b": 0}, "person": {"a": 0.5}}
    expected = {"a": (0.5, "ours"), "b": (0, "ours"), "c": (1, IMPORTED)}
    assert first(defined(ours="ab"), slot) == expected


@pytest.mark.parametrize("declares", ["a", None])
def test_an_import_never_stands_in_for_our_judge_that_failed(declares):
    assert first(defined(ours=declares), {IMPORTED: {"a": 1}}) == {"a": (None, None)}


def test_a_criterion_learnt_from_another_model_is_ours():
    slots = {IMPORTED: {"a": 1, "b": 1}, "ours": {}}, {"ours": {"a": 0}}
    assert first(defined(ours=None), *slots) == {"a": (None, None), "b": (1, IMPORTED)}


@pytest.mark.parametrize(("setting", "kept"), [(True, "ab"), (False, ""), (["b"], "b")])
def test_the_setting_admits_imported_scores(setting, kept):
    slot = {IMPORTED: {"a": 1, "b": 0}, "person": {"a": 0}}
    assert list(first(defined({"imported_scores": setting}), slot)) == list(kept)


def test_a_category_that_is_left_out_does_not_count():
    slot = {"ours": {"a": 1, "b": 0, "c": 1}, "person": {"a": 0}}
    assert first(defined({"categories": [" B"]}, ours="ab"), slot) == {"b": (0, "ours")}


def test_an_override_to_null_is_unresolved_and_one_needs_no_judgment():
    slot = {"ours": {"a": 1}, "person": {"a": None, "b": 1, "unknown": 1}}
    assert first(defined(ours="ab"), slot) == {"a": (None, "ours"), "b": (1, None)}


@pytest.mark.parametrize("seed", range(4))
def test_slots_agree_with_the_scorecard(seed):
    chance = random.Random(seed)

    def some(names):
        return {n: chance.choice([0, 1, 0.25, None]) for n in names if chance.random() < 0.6}

    for _ in range(250):
        settings = {
            "imported_scores": chance.choice([True, True, False, ["a", "d"]]),
            "categories": chance.choice([[], [], ["a"], ["b", "c"]]),
            "declared_only": chance.random() < 0.2,
        }
        judges = {name: chance.choice([ids, None]) for name, ids in (("x", "ab"), ("y", "c"))}
        judges = {name: ids for name, ids in judges.items() if chance.random() < 0.7}
        scorers = {"x": "abe", "y": "cf", IMPORTED: "abcde", "person": "abcd"}
        slots = [
            {
                who: some(scorers[who])
                for who in (*judges, IMPORTED, "person")
                if chance.random() < 0.7
            }
            for _ in range(3)
        ]
        found, evals = counted(defined(settings, **judges), *slots)
        for index, scores in enumerate(found):
            cell = evals[0].cells[str(index)] if evals else None
            parts = {each.criterion.id: each for each in cell.components} if cell else {}
            assert scores.keys() <= parts.keys()
            for name, part in parts.items():
                # A cell that awaits a judge is unresolved, whatever was imported.
                waits = (
                    cell.unscored and part.imported and name not in slots[index].get("person", ())
                )
                assert scores.get(name, [None])[0] == (None if waits else part.value)
