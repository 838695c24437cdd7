from collections import Counter
from random import Random

import pytest

from openeval.core.calibration.kappa import Confusion, cohen_kappa


@pytest.mark.parametrize("counts", [Confusion(), Confusion(true_passes=9), Confusion(true_fails=9)])
def test_one_answer_throughout_has_no_kappa(counts):
    assert cohen_kappa(counts) is None


def test_a_judge_that_always_passes_earns_nothing():
    assert cohen_kappa(Confusion(true_passes=95, false_passes=5)).value == 0


def test_perfect_agreement_on_few_labels_proves_little():
    few, many = (cohen_kappa(Confusion(n, 0, 0, n)) for n in (2, 200))
    assert few.value == few.upper == 1 and few.lower < 0.2 and many.lower > 0.97


@pytest.mark.long
@pytest.mark.parametrize(
    ("shares", "truth", "labels"),
    [([0.4, 0.1, 0.1, 0.4], 0.6, 40), ([0.85, 0.05, 0.05, 0.05], 4 / 9, 30)],
)
def test_the_interval_covers_the_truth_about_95_times_in_100(shares, truth, labels):
    random, covered = Random(1), []
    for _ in range(2000):
        cells = Counter(random.choices(range(4), shares, k=labels))
        if kappa := cohen_kappa(Confusion(*(cells[index] for index in range(4)))):
            covered.append(kappa.lower <= truth <= kappa.upper)
    assert 0.93 < sum(covered) / len(covered) < 0.99


def test_with_many_labels_the_interval_is_the_large_sample_one():
    kappa, half = cohen_kappa(Confusion(400, 100, 100, 400)), 1.96 * (0.8 * 0.2 / 1000) ** 0.5 / 0.5
    assert (kappa.lower, kappa.upper) == pytest.approx((0.6 - half, 0.6 + half), abs=0.004)
