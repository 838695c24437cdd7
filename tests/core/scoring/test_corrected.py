import json
from hashlib import sha256
from random import Random
from statistics import fmean

import pytest

from openeval.core.scoring.statistics.corrected import corrected_mean
from support.labelling import hanna
from support.needs import shared


@pytest.mark.parametrize("n", [30, 50, 100, 200])
def test_it_gives_the_expected_figures_on_hanna(n):
    expected = json.loads(shared("fixtures/hanna/expected.json").read_text())
    expected, items = expected["corrected"]["ChatGPT/1"][f"n={n}"], hanna()
    drawn = sorted(items, key=lambda name: sha256(name.encode()).hexdigest())[:n]
    found = corrected_mean(
        [items[e] for e in drawn], fmean(f for _, f in items.values()), len(items)
    )
    assert [
        found.estimate,
        found.reliance,
        *found.these_items,
        *found.other_items,
    ] == pytest.approx(
        [
            *(expected["estimate"], expected["lam"]),
            *(*expected["interval_these_items"], *expected["interval_other_items"]),
        ],
        abs=1e-6,
    )


@pytest.mark.parametrize("rate", [0.5, 0.7, 0.9])
@pytest.mark.parametrize("accuracy", [0.7, 0.95, 0.99])
def test_thirty_labels_cover_the_truth_without_bias(rate, accuracy):
    random = Random(1)
    truths = [random.random() < rate for _ in range(1000)]
    items = [(y, y if random.random() < accuracy else not y) for y in truths]
    truth, judged = map(fmean, zip(*items, strict=True))
    found = [corrected_mean(random.sample(items, 30), judged, 1000) for _ in range(2000)]
    assert (
        fmean(each.these_items.lower <= truth <= each.these_items.upper for each in found) >= 0.93
    )
    assert abs(fmean(each.estimate for each in found) - truth) < 0.005
