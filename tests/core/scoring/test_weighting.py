"""Weights, penalties and n/a, with no store."""

import json
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations, product
from statistics import fmean

import pytest

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.events.slots import Slot
from openeval.core.scoring.aggregate import scorer_of, total
from openeval.core.scoring.rows import breakdown
from openeval.core.scoring.scorecard import Scorecard, caveats, ranked
from openeval.core.scoring.statistics.paired import compare_models
from openeval.core.scoring.statistics.totals import model_total
from openeval.core.scoring.tally import Tally
from support.needs import shared


def scored(*evals, optional=True):
    """Each eval is its weights, then for each model its repetitions, each a score a weight."""
    folders, tallies = {}, []
    for index, (weights, *models) in enumerate(evals):
        criteria = tuple(
            CriterionDefinition(
                f"c{n}", "C", (f"k{n % 2}",), weight, optional is True or n in optional
            )
            for n, weight in enumerate(weights)
        )
        folders[f"e{index}"] = Folder(judges=(JudgeRef("v1", "ours", criteria),), prompt="p")
        by_model = {name: Tally() for name in "ab"[: len(models)]}
        for tally, repetitions in zip(by_model.values(), models, strict=True):
            for scores in repetitions:
                values = {f"c{n}": score for n, score in enumerate(scores)}
                tally.add(Slot("run", {"ours": "j"}), {"j": values}, {}, 1)
        tallies.append((f"e{index}", {name: each.encode() for name, each in by_model.items()}))
    return scorer_of(Definition(folders=folders))(tallies)


def by_formula(weights, repetitions):
    columns = [[v for v in column if v != "n/a"] for column in zip(*repetitions, strict=True)]
    pairs = [(Fraction(w), column) for w, column in zip(weights, columns, strict=True) if column]
    if most := sum(weight for weight, _ in pairs if weight > 0):
        return sum(w * Fraction(sum(column)) / len(column) for w, column in pairs) / most
    return None


def test_the_signed_cases_have_their_published_scores_and_bounds():
    folder = shared("fixtures/weighted-rubrics")
    expected = json.loads((folder / "expected.json").read_text())["signed_points"]
    cases = list(map(json.loads, (folder / "signed-points.jsonl").read_text().splitlines()))
    evals = scored(*((each["points"], [each["met"]]) for each in cases), optional=())
    found = {case["id"]: each.cells["a"].value for case, each in zip(cases, evals, strict=True)}
    assert found == expected["case_scores"]
    whole = total("a", evals)
    assert whole.percentage == pytest.approx(100 * expected["mean_of_first_three"])
    assert (whole.evals, whole.left_out) == (3, 1)
    clipped = total("a", [evals[0], evals[2]])
    assert clipped.percentage == expected["mean_of_upstream_test_and_negative"]
    rows = breakdown(evals, "eval", ["a"])
    assert [str(row.models[0]) for row in rows] == ["50.0%", "100.0%", "-140.0%", "no score"]
    open_ = scored((cases[0]["points"], [[*cases[0]["met"][:2], None, None]]), optional=())
    ends = [open_[0].cells["a"].lower, open_[0].cells["a"].upper]
    assert ends == expected["bounds_of_upstream_test_with_last_two_unresolved"]


def endings(weights, repetitions, optional):
    """Yields the eval's score for each way in which its unresolved scores can end."""
    ways = [
        [
            [v] if v is not None else [0, 0.5, 1, "n/a"][: 3 + (n in optional)]
            for n, v in enumerate(scores)
        ]
        for scores in repetitions
    ]
    return {by_formula(weights, ended) for ended in product(*(product(*each) for each in ways))}


@pytest.mark.parametrize("seed", range(3))
def test_bounds_are_the_extremes_of_every_way_in_which_scores_can_end(seed):
    chance = random.Random(seed)

    def repetitions(size, optional):
        values = [[0, 1, 1, 0.5, None, *["n/a", None] * (n in optional)] for n in range(size)]
        return [list(map(chance.choice, values)) for _ in range(chance.randint(1, 2))]

    for _ in range(120):
        optional = set(chance.sample(range(3), chance.randint(0, 3)))
        weights = [
            chance.choices([1, 1, 2.5, 7, 0, -1, -8], k=chance.randint(1, 3)) for _ in range(3)
        ]
        given = [(w, repetitions(len(w), optional), repetitions(len(w), optional)) for w in weights]
        evals = scored(*given, optional=optional)
        ours, theirs = ([endings(each[0], each[m], optional) for each in given] for m in (1, 2))
        for each, ends in zip(evals, ours, strict=True):
            cell, known = each.cells["a"], ends - {None}
            assert cell.standing == (
                "left_out" if not known else "may_leave" if None in ends else "counts"
            )
            assert not known or (cell.lower, cell.upper) == pytest.approx((min(known), max(known)))
            assert cell.value is None or len(ends) == 1
        gaps = [
            {
                None if None in pair else pair[0] - pair[1]
                for pair in product(extremes(a), extremes(b))
            }
            for a, b in zip(ours, theirs, strict=True)
        ]
        if means := mean_endings(ours):
            bounds = total("a", evals).bounds
            assert (bounds.lower, bounds.upper) == pytest.approx(
                (max(min(means), 0), max(*means, 0))
            )
        if means := mean_endings(gaps):
            bounds = compare_models(evals, "a", "b").bounds
            assert (bounds.lower, bounds.upper) == pytest.approx((min(means), max(means)), abs=1e-6)


def extremes(ends):
    known = ends - {None}
    return ends & {None, min(known, default=None), max(known, default=None)}


def mean_endings(evals):
    kept = ([v for v in ended if v is not None] for ended in product(*map(extremes, evals)))
    return [100 * fmean(values) for values in kept if values]


def test_repetitions_are_averaged_where_the_criterion_applies():
    (found,) = scored(([3, 1, -2], [[1, 0, "n/a"], ["n/a", 0, 1], ["n/a", 0, 0]]))
    assert found.cells["a"].value == (3 - 1) / 4
    assert total("a", [found]).not_applicable == 3


def test_a_stored_n_a_is_unresolved_once_its_criterion_is_required():
    score = total("a", scored(([1, 1], [[1, "n/a"]]), optional=()))
    assert (str(score), score.not_applicable) == ("50.0–100.0%", 0)


def test_a_model_with_no_eval_in_the_mean_has_no_score_comes_last_and_passes_no_gate():
    evals = scored(([1, -1], [["n/a", 0]], [[0, 1]]))
    card = Scorecard(run="r", position=1, head="", models=(models := ranked(evals)))
    assert [(m.model, str(m), m.percentage) for m in models] == [
        ("b", "0.0%", 0),
        ("a", "n/a", None),
    ]
    assert not card.passes(0) and card.caveats == []
    notes = " ".join(caveats(evals, models))
    assert "no positive weight applies: a 1." in notes and "b -100.0%" in notes
    assert "different evals" not in notes


def test_a_criterions_row_says_what_it_measures_and_higher_is_better():
    evals = scored(([2, -8, 0], [[1, 1, 1], [1, 0.5, 0]], [[0, 0, 1], [0, None, 1]]), ([-1], [[0]]))
    rows = breakdown(evals, "criterion", "ab")
    assert [(row.label, *map(str, row.models[:2])) for row in rows[:3]] == [
        ("c0", "100.0%", "0.0%"),
        ("c1 (penalty avoided)", "25.0%", "50.0–100.0%"),
        ("c2 (weight 0)", "50.0%", "100.0%"),
    ]
    assert (rows[3].label, rows[1].leaders) == ("c0 (penalty avoided)", [False, True])


def test_pass_rates_are_the_best_and_worst_of_k_repetitions():
    chance, weights = random.Random(0), [9, 4, -1, -2]
    for _ in range(30):
        given = [[1, *chance.choices([0, 1, 0.5], k=3)] for _ in range(4)]
        (model,) = ranked(scored((weights, given)))
        for rate in model.pass_rates:
            for found, rule in ((rate.pass_at_k, any), (rate.pass_hat_k, all)):
                draws = [
                    [
                        rule(v == (w > 0) for v in column) == (w > 0)
                        for w, column in zip(weights, zip(*drawn, strict=True), strict=True)
                    ]
                    for drawn in combinations(given, rate.k)
                ]
                assert found == pytest.approx(100 * fmean(by_formula(weights, [d]) for d in draws))


@pytest.mark.parametrize("harm", [0.02, 0.1, 0.3])
def test_the_interval_covers_the_true_score_though_a_heavy_penalty_is_rare(harm):
    chance, truth = random.Random(1), 100 * max(1 - 4 * harm, 0)
    clean, harmful = (each.cells["a"] for each in scored(*(([2, -8], [[1, v]]) for v in (0, 1))))
    samples = (
        Counter(chance.choices([clean, harmful], [1 - harm, harm], k=30)) for _ in range(300)
    )
    intervals = [model_total("a", cells).interval for cells in samples]
    assert all(0 <= each.lower <= each.upper <= 100 for each in intervals)
    assert fmean(each.lower <= truth <= each.upper for each in intervals) >= 0.94
