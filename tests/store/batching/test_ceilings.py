"""A batch is sized so that its command's ceiling holds."""

import pytest
from pytest import approx

from openeval import InputError
from support.batch_server import PRICE, turns, usual_answer

LIMITED = f"{PRICE}\nsettings = {{ max_tokens = 8000 }}"


def replies_take(provider, tokens):
    provider.usage = {"input_tokens": 1000, "output_tokens": tokens}


@pytest.fixture
def recorded(quiz):
    """Thirty recordings that no judge has seen."""
    (quiz.root / "evals/sums/cases.csv").unlink()
    (quiz.root / "evals/sums/prompt.md").unlink()
    quiz.edit("benchmark.toml", 'models = ["lab/small"]\n', "")
    for n in range(30):
        quiz.record(f"Four, for the {n}th time.", eval=f"sums/c{n}")
    return quiz


@pytest.mark.parametrize("edit", ["settings", "rubric"])
def test_what_another_judge_cost_says_nothing(each_api, recorded, provider, edit):
    if edit == "rubric":
        recorded.edit("benchmark.toml", PRICE, LIMITED)
    recorded.results.rejudge(sample=2)
    if edit == "rubric":
        recorded.edit("evals/sums/judge.md", "four.", "four. Think it through.")
    else:
        recorded.edit("benchmark.toml", PRICE, LIMITED)
    provider.usd = 0
    replies_take(provider, 8000)
    report = recorded.results.rejudge(batch=True, max_cost=0.2)
    assert 0.15 < provider.usd <= 0.2 and report.counts["deferred"] and not report.notices


def test_the_default_ceiling_holds_without_a_limit_of_tokens(recorded, provider):
    replies_take(provider, 60_000)
    report = recorded.results.rejudge(batch=True)
    assert 4 < provider.usd <= 5 == report.stopped_at_usd


def test_measured_work_is_one_batch(recorded, provider):
    recorded.results.rejudge(sample=1)
    assert recorded.results.rejudge(batch=True, max_cost=0.2).ok and provider.sizes == [29]


def test_a_cost_that_was_measured_at_another_price_is_brought_to_todays(recorded, provider):
    recorded.edit("benchmark.toml", PRICE, "price = { input = 0, output = 0.001 }")
    recorded.results.rejudge(sample=2)
    recorded.edit("benchmark.toml", "output = 0.001", "output = 1000")
    assert 0 < recorded.results.rejudge(batch=True, max_cost=1).spent.usd <= 1


def test_corrections_stay_under_the_ceiling(recorded, provider):
    def script(request):
        replies_take(provider, 100 if turns(request) == 1 else 8000)
        return {"scores": {}} if turns(request) == 1 else usual_answer(request)

    recorded.edit("benchmark.toml", PRICE, LIMITED)
    provider.script = script
    assert recorded.results.rejudge(batch=True, max_cost=0.2).counts["judge"]
    assert provider.usd <= 0.2


@pytest.mark.parametrize("waits", [True, False])
def test_a_bill_past_the_ceiling_is_told(recorded, provider, waits):
    recorded.results.rejudge(sample=10)
    replies_take(provider, 8000)
    report = recorded.results.rejudge(batch=True, max_cost=0.1, wait=waits)
    report = report if waits else recorded.results.rejudge()
    (notice,) = report.notices
    assert report.spent.usd == approx(0.81) and "$0.81, which passes its ceiling of $0.10" in notice


def test_unmeasured_work_that_surely_fits_is_one_batch(recorded, provider):
    recorded.edit("benchmark.toml", PRICE, LIMITED)
    assert recorded.results.rejudge(batch=True, max_cost=1.3).ok and provider.sizes == [30]


def test_a_sampled_preview_pays_nothing_beside_a_batch_that_it_cannot_wait_for(recorded, provider):
    provider.holds = True
    recorded.results.rejudge(batch=True, wait=False, sample=20)
    with pytest.raises(InputError, match="a batch holds"):
        recorded.results.rejudge(preview=True, within=10, wait=False)
    assert not provider.live


def cases(easy, hard):
    kinds = ["EASY"] * easy + ["HARD"] * hard
    rows = (f"c{n:03},{kind} {n}\n" for n, kind in enumerate(kinds))
    return {"evals/sums/cases.csv": "id,sum\n" + "".join(rows)}


@pytest.fixture
def uneven(quiz, provider):
    """In a batch, a hard case costs $0.10, and an easy one a hundredth of that."""

    def script(request):
        replies_take(provider, 20_000 if "HARD" in str(request) else 100)
        return "Four."

    provider.script = script
    (quiz.root / "evals/sums/judge.md").unlink()
    return quiz.write({"judge.py": 'def judge(ctx):\n    return {"scores": {"said": 1}}\n'})


def test_easy_cases_that_come_first_do_not_price_the_rest(uneven, provider):
    report = uneven.write(cases(10, 150)).results.run(batch=True)
    assert 4 < provider.usd <= 5 == report.stopped_at_usd


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("rest", ["added later", "filtered out"])
def test_a_trial_on_other_cases_does_not_price_the_rest(uneven, provider, batch, rest):
    uneven.write(cases(10, 0 if rest == "added later" else 110))
    uneven.results.run(only_eval="sums/c00*", batch=batch)
    provider.usd = 0
    report = uneven.write(cases(10, 110)).results.run(batch=True)
    assert 4 < provider.usd <= 5 == report.stopped_at_usd


@pytest.mark.parametrize("waits", [True, False])
def test_a_trial_that_is_collected_late_does_not_price_the_rest(uneven, provider, waits):
    uneven.write(cases(7, 0)).results.run(batch=True, wait=False)
    uneven.write(cases(7, 110))
    for _ in range(1 if waits else 2):
        uneven.results.run(batch=True, wait=waits, max_cost=5)
    uneven.results.batches()
    assert 3 < provider.usd <= 5.01


@pytest.mark.parametrize("waits", [True, False])
def test_even_work_takes_few_rounds(uneven, provider, waits):
    uneven.write(cases(200, 0))
    while not uneven.results.run(batch=True, wait=waits).ok:
        pass
    assert len(provider.sizes) == 3 and sum(provider.sizes) == 200
