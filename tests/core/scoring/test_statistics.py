import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from openeval.core.errors import InputError
from openeval.core.scoring.scorecard import ranked
from openeval.core.scoring.statistics.paired import compare_models, contest
from openeval.core.scoring.statistics.student import critical_value, two_tails
from support.needs import shared
from support.scores import evals_of

credits = st.sampled_from([0, 0.1, 0.25, 0.5, 0.9, 1])


def total(values):
    return ranked(evals_of({"m": values}))[0]


def compared(first, second):
    return compare_models(evals_of({"a": first, "b": second}), "a", "b")


def ends(interval):
    return [interval.lower / 100, interval.upper / 100]


@pytest.mark.parametrize("freedom", [1, 2, 4, 9, 30, 999, 250_000])
def test_the_t_distribution_is_scipys(freedom):
    assert critical_value(0.05, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-8)
    for t in (0, 0.01, 0.7, -1.7, 2, 6, 30):
        assert two_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-6)


def test_tau_airline_has_the_published_pass_rates_and_scipys_interval(bench):
    name = "openai-chat/tau-airline-10x4.jsonl"
    expected = json.loads(shared("fixtures/recordings/expected.json").read_text())
    expected = expected["files"][name]["source_scores"]
    bench.results.import_(shared(f"fixtures/recordings/{name}"))
    (score,) = bench.json("scores")["models"]
    for figure in ("pass_at_k", "pass_hat_k"):
        rates = {str(rate["k"]): rate[figure] / 100 for rate in score["pass_rates"]}
        assert rates == pytest.approx(expected[figure])
    means = [passes / 4 for passes in expected["passes_of_4"].values()]
    lower, upper = stats.ttest_1samp(means, 0).confidence_interval()
    assert score["interval"] == pytest.approx(
        {"lower": 100 * lower, "upper": 100 * upper, "standard_error": 100 * stats.sem(means)}
    )
    (_, row) = bench.results.scores().totals_table()
    assert row[1:] == ["37.5%", "10.5 to 64.5", "70.0%", "20.0%"]


def test_repeating_an_eval_does_not_narrow_the_interval():
    once = [0, 1, 1, 0, 1, 0, 1, 1]
    assert total([[value] * 50 for value in once]).interval == total(once).interval


@pytest.mark.parametrize("values", [[1], [[0, 1] * 100] * 4, [1] * 5 + [None] * 5])
def test_too_few_evals_or_an_unresolved_score_give_no_interval(values):
    assert total(values).interval is None


@pytest.mark.parametrize(("passes", "size"), [(10, 10), (0, 10), (5, 5), (300, 300)])
def test_evals_that_all_agree_give_the_exact_binomial_interval(passes, size):
    interval = total([1] * passes + [0] * (size - passes)).interval
    assert ends(interval) == pytest.approx(list(stats.binomtest(passes, size).proportion_ci()))


def test_near_an_end_the_interval_reaches_inwards_as_wilsons_does():
    """The standard error of n evals is that of a proportion of n - 1."""
    wilson = stats.binomtest(45, 50).proportion_ci(method="wilson")
    interval = total([1] * 45 + [0] * 5).interval
    assert interval.lower / 100 == pytest.approx(wilson.low, abs=0.002)


@pytest.mark.parametrize("size", [5, 10, 20, 50, 200])
def test_the_interval_covers_the_true_pass_rate_even_near_the_ends(size):
    intervals = [ends(total([1] * k + [0] * (size - k)).interval) for k in range(size + 1)]
    coverage = []
    for rate in (percent / 100 for percent in range(1, 100)):
        covering = [k for k, (lower, upper) in enumerate(intervals) if lower <= rate <= upper]
        coverage.append(stats.binom.pmf(covering, size, rate).sum())
    assert min(coverage) > 0.935
    assert sum(coverage) / len(coverage) > 0.95


def test_pass_rates_need_full_credit_and_stop_at_the_fewest_repetitions():
    rates = total([[1, 0.9], [1, 1, 1]]).pass_rates
    assert [(r.k, r.pass_at_k, r.pass_hat_k) for r in rates] == [(1, 75, 75), (2, 100, 50)]
    assert total([[1, None]]).pass_rates == []


def test_a_comparison_is_scipys_paired_test():
    first, second = [1, 1, 0, 1, 0.5, 1, 0, 1] * 5, [0, 1, 1, 0, 0.25, 1, 0, 0.5] * 5
    found, expected = compared(first, second), stats.ttest_rel(first, second)
    assert ends(found.interval) == pytest.approx(list(expected.confidence_interval()))
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.better, found.wins, found.losses, found.ties) == ("a", 20, 5, 15)
    assert found.verdict == "a is better than b on these evals, by 21.9 points."


def test_a_widened_comparison_also_gives_the_plain_test():
    first, second = [1, 0.9, 0.8, 1, 0.7, 0.9], [0.5, 0.5, 0.6, 0.4, 0.6, 0.5]
    found, expected = compared(first, second), stats.ttest_rel(first, second)
    assert found.interval.lower < found.t_test.lower
    assert ends(found.t_test) == pytest.approx(list(expected.confidence_interval()))
    assert found.t_test.p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("size", "better"), [(5, None), (6, "b"), (30, "b")])
def test_a_constant_lead_is_judged_as_by_the_sign_test(size, better):
    found = compared([0.7] * size, [0.8] * size)
    assert found.better == better
    assert found.p_value == pytest.approx(stats.binomtest(size, size).pvalue)


@given(st.lists(st.tuples(credits, credits), min_size=5, max_size=30))
def test_the_verdict_the_interval_and_the_p_value_agree_in_either_order(pairs):
    first, second = map(list, zip(*pairs, strict=True))
    found = compared(first, second)
    swapped = compare_models(evals_of({"a": first, "b": second}), "b", "a")
    assert found.interval.lower <= found.difference <= found.interval.upper
    assert found.interval.lower < found.interval.upper
    assert bool(found.better) == (found.p_value < 0.05) == ("cannot tell" not in found.verdict)
    assert swapped.better == found.better
    assert swapped.interval.lower == pytest.approx(-found.interval.upper)


def test_unresolved_evals_are_not_dropped_from_a_comparison():
    doubtful = compared([1] * 10 + [None] * 10, [0] * 10 + [1] * 10)
    assert (doubtful.better, doubtful.difference, doubtful.p_value) == (None, None, None)
    assert (doubtful.bounds.lower, doubtful.bounds.upper) == (0, 50)
    assert len(doubtful.unresolved) == 10
    assert "by at least 95.0 points" in compared([1] * 19 + [None], [0] * 20).verdict


def test_unmatched_evals_are_listed_and_left_out():
    found = compared([1, 1, []], [0, [], 1])
    assert (found.paired, found.only_first, found.only_second) == (1, ["e1"], ["e2"])
    assert (found.difference, found.interval, found.better) == (100, None, None)
    assert "no eval in common" in compared([1, []], [[], 1]).verdict


@pytest.mark.parametrize(
    ("second", "message"), [("local/smal", "Did you mean 'local/small'"), ("a", "two different")]
)
def test_a_comparison_needs_two_known_models(second, message):
    with pytest.raises(InputError, match=message):
        compare_models(evals_of({"a": [1], "local/small": [1]}), "a", second)


def test_a_model_leads_only_if_it_beats_every_other():
    scores = {"best": [0.6] * 20, "second": [0.5] * 20}
    evals = evals_of(scores)
    assert contest(evals, ranked(evals)).leads
    assert contest(evals, ranked(evals)[:1]) is None
    evals = evals_of(scores | {"noisy": [1, 0] * 9 + [0, 0]})
    found = contest(evals, ranked(evals))
    assert (found.leads, found.second.model) == (False, "noisy")
