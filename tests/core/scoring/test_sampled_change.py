"""The stopping rule of a preview, on real pairs of judges. Run this file for the manual's figures."""

import json
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path
from random import Random
from statistics import fmean, median

import pytest

from openeval.core.planning.scope import Scope
from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.statistics.sampled_change import ChangeSample


def cell(lower, upper=None, **more):
    return Cell((), False, 0, lower, lower if upper is None else upper, int(upper is None), **more)


FAIL, PASS, OPEN, OUT = cell(0), cell(1), cell(0, 1), cell(0, standing="left_out")


def previews(pairs, orders, within=2):
    """The result for each order of some due evals, which are pairs of an old and a new cell."""
    kinds = list(dict.fromkeys(pairs))
    codes, due = [kinds.index(pair) for pair in pairs], Counter((old, OPEN) for old, _ in pairs)
    for order in orders:
        sample = ChangeSample(Counter(), due, within)
        while (goal := sample.goal()) > sample.judged:
            for code, n in Counter(map(codes.__getitem__, order[sample.judged : goal])).items():
                sample.add((kinds[code][0], OPEN), kinds[code][1], n)
        yield sample.result("m")


def orders_of(size, seeds):
    return [sorted(range(size), key=lambda i: Scope(seed=s).lot(f"e{i}")) for s in range(seeds)]


def measure(pairs, orders):
    """The median size, the coverage, and the bias."""
    before, after = (
        100 * fmean(c.lower for c in side if c is not OUT) for side in zip(*pairs, strict=True)
    )
    truth, found = max(after, 0) - max(before, 0), list(previews(pairs, orders))
    assert all(each.upper - each.lower <= 4 + 1e-9 for each in found)
    covered = fmean(each.lower - 1e-9 <= truth <= each.upper + 1e-9 for each in found)
    bias = fmean(each.estimate for each in found) - truth
    return median(each.judged for each in found), 100 * covered, bias


def verdicts(grades, old, new):
    sides = ([PASS if grade >= "2" else FAIL for grade in grades[run]] for run in (old, new))
    return list(zip(*sides, strict=True))


@pytest.fixture(scope="module")
def orders():
    return [Random(seed).sample(range(4423), 4423) for seed in range(300)]


def test_real_edits_are_known_from_a_fraction(orders):
    from support.needs import shared

    grades = json.loads(shared("fixtures/llmjudge/grades.json").read_text())
    size, coverage, bias = measure(verdicts(grades, "willia-umbrela1", "willia-umbrela2"), orders)
    assert (size <= 500, coverage >= 92.5, abs(bias) < 0.3) == (True, True, True)
    for pair in Random(0).sample(list(combinations(grades, 2)), 3):
        assert measure(verdicts(grades, *pair), orders)[1] >= 92.5, pair


def test_evals_that_leave_the_mean(orders):
    pairs = (
        [(PASS, PASS)] * 2000 + [(FAIL, FAIL)] * 1200 + [(FAIL, OUT)] * 1000 + [(OUT, PASS)] * 223
    )
    _, coverage, bias = measure(pairs, orders)
    assert coverage >= 92.5
    assert abs(bias) < 0.2


@pytest.mark.parametrize("stays", [PASS, FAIL])
def test_a_mean_at_its_limit_keeps_a_true_interval(stays):
    leaves, truth = (FAIL, 50) if stays is PASS else (PASS, -50)
    found = list(previews([(leaves, OUT), (stays, stays)] * 150, orders_of(300, 100), 10))
    assert all(each.upper - each.lower > 1 for each in found)
    assert fmean(each.lower - 1e-9 <= truth <= each.upper + 1e-9 for each in found) >= 0.95


def test_a_failed_judgment_widens_the_interval_and_is_no_zero(orders):
    (found,) = previews([(PASS, PASS)] * 4000 + [(PASS, OPEN)] * 423, orders[:1])
    assert (found.estimate, found.judged) == (0, 190)
    assert found.lower < -100 * found.unresolved / found.judged < 0 == found.upper
    (blind,) = previews([(OPEN, PASS)] * 4423, orders[:1])
    assert (blind.estimate, blind.lower, blind.upper) == (None, pytest.approx(0, abs=2), 100)


def test_a_very_short_sample_claims_only_what_is_sure():
    sample = ChangeSample(Counter({(PASS, PASS): 900}), Counter({(FAIL, OPEN): 100}), 2)
    sample.add((FAIL, OPEN), PASS, 10)
    found = sample.result("m")
    assert (found.lower, found.upper) == pytest.approx((1, 10))
    assert not found.is_finished


if __name__ == "__main__":
    all_grades = json.loads(Path(sys.argv[1]).read_text())
    all_orders = orders_of(4423, 1000)
    for runs in combinations(all_grades, 2):
        figures = measure(verdicts(all_grades, *runs), all_orders)
        print(*runs, *(f"{each:.2f}" for each in figures), flush=True)
