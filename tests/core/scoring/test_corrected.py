import json
from hashlib import sha256
from random import Random
from statistics import fmean

import pytest

from openeval.core.benchmark.criteria import CriterionDefinition as Criterion
from openeval.core.calibration.correction import correct
from openeval.core.calibration.labels import cell_of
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


@pytest.mark.parametrize(
    "criteria",
    [
        (Criterion("a", "a", weight=3), Criterion("b", "b", optional=True)),
        (Criterion("a", "a", weight=2), Criterion("bad", "bad", weight=-3)),
        (Criterion("b", "b", optional=True),),
    ],
    ids=["weights", "penalty", "evals left out"],
)
def test_weights_penalties_and_not_applicable_keep_it_fair(criteria):
    random, names = Random(2), [str(n) for n in range(100)]
    chances = {"a": 0.8, "b": 0.6, "bad": 0.15}

    def value(criterion):
        is_skipped = criterion.optional and random.random() < 0.25
        return "n/a" if is_skipped else int(random.random() < chances[criterion.id])

    people, judge = {}, {}
    for name in names:
        truth = {each.id: value(each) for each in criteria}
        # The judge is lenient, and sometimes fails.
        said = {c.id: random.choice([*[truth[c.id]] * 8, c.weight > 0, None]) for c in criteria}
        people[name], judge[name] = cell_of(criteria, [truth]), cell_of(criteria, [said])
    target = 100 * fmean(each.value for each in people.values() if each.standing != "left_out")
    draws = ({name: people[name] for name in random.sample(names, 30)} for _ in range(5000))
    found = [correct(judge, each, dict.fromkeys(names, criteria)) for each in draws]
    assert fmean(each.lower <= target <= each.upper for each in found) >= 0.93
    assert abs(fmean(each.estimate for each in found) - target) < 0.5
