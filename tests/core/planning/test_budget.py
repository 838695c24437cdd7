import random

import pytest

from openeval.core.models.wallet import Ceiling, Wallet
from openeval.core.planning.budget import Budget
from openeval.core.planning.estimates import Estimator, PastCall
from openeval.core.planning.steps import CallKind

ANSWER, GRADE = CallKind("candidate", "p/m"), CallKind("judge", "p/j")


def budget_of(limit, usual, is_chosen=True):
    """A budget whose wallet is charged with each settled cost, as the meter would charge it."""
    wallet = Wallet(None if limit is None else Ceiling(limit, is_chosen))
    budget = Budget(wallet, usual)
    settle = budget.settle

    def charge_and_settle(reservation, cost, finished):
        wallet.spent += cost or 0
        settle(reservation, cost, finished)

    budget.settle = charge_and_settle
    return budget


def test_an_unchosen_ceiling_holds_nothing_back_that_might_fit():
    budget = budget_of(5, {}, is_chosen=False)
    first = budget.reserve([ANSWER], 0.01)
    assert budget.reserve([ANSWER], 0.01)
    budget.settle(first, 3, finished=True)
    alone = budget.reserve([ANSWER], 0.01)
    assert alone and not budget.reserve([ANSWER], 0.01)
    budget.settle(alone, 2, finished=True)
    assert not budget.reserve([ANSWER], 0.01) and budget.refusal() == "over the ceiling of $5.00"


def test_after_runs_that_were_cut_off_the_first_runs_alone_under_any_ceiling():
    kind, budget = ANSWER._replace(was_cut_off=True), budget_of(5, {}, is_chosen=False)
    budget.settle(budget.reserve([kind], 0.01), 0.01, finished=False)
    first = budget.reserve([kind], 0.01)
    assert not budget.reserve([kind], 0.01) and budget.reserve([GRADE], 0.01)
    budget.settle(first, 1.5, finished=True)
    second, third, fourth = (budget.reserve([kind], 0.01) for _ in range(3))
    for each in (second, third):
        budget.settle(each, 1.5, finished=True)
    assert not fourth and not budget.reserve([kind], 0.01)


def test_a_stopped_run_does_not_set_the_pace_of_those_that_cannot_stop():
    budget = budget_of(5, {})
    budget.settle(budget.reserve([ANSWER._replace(may_stop=True)], 0.01), 0.01, finished=True)
    assert budget.reserve([ANSWER], 0.01) and not budget.reserve([ANSWER], 0.01)


def test_a_run_that_was_cut_off_can_only_raise_an_estimate():
    past = [
        PastCall("both", 2, 10),
        PastCall("both", 0.1, 10, is_cut_off=True),
        PastCall("short", 0.1, 10, is_cut_off=True),
    ]
    estimator = Estimator(lambda kind: past, lambda model, usage: 0.5, lambda kind: "remote")
    assert [estimator.cost(ANSWER, name, 10) for name in ("both", "short")] == [2, 2]
    assert [estimator.was_cut_off(ANSWER, name) for name in ("both", "short")] == [False, True]
    estimator = Estimator(lambda kind: past[1:], lambda model, usage: 0.5, lambda kind: "remote")
    assert (estimator.cost(ANSWER, "new", 10), estimator.measured(ANSWER)) == (0.5, None)


def test_only_the_latest_costs_count():
    past = [*[PastCall("a", 0.01, 10)] * 500, *[PastCall("a", 1, 10)] * 200]
    estimator = Estimator(lambda kind: past, lambda model, usage: 0.5, lambda kind: "remote")
    assert [estimator.cost(ANSWER, name, 10) for name in ("a", "new")] == [1, 1]


def test_a_long_prompt_needs_more_room_than_the_short_ones_before_it():
    assert not budget_of(1, {ANSWER: 0.01}).reserve([ANSWER], 2)


def test_without_a_limit_or_a_cost_everything_starts():
    assert all(budget_of(None, {}).reserve([ANSWER], 1e9) for _ in range(3))
    assert budget_of(0, {}).reserve([ANSWER], 0) and not budget_of(0, {}).reserve([ANSWER], None)


def test_the_first_call_of_a_kind_runs_alone_and_sets_the_pace():
    budget = budget_of(10, {})
    first = budget.reserve([ANSWER], 0.01)
    assert first and not budget.reserve([ANSWER], 0.01)
    budget.settle(first, 3, finished=True)
    assert [bool(budget.reserve([ANSWER], 0.01)) for _ in range(3)] == [True, True, False]
    assert budget.refusal() == "over --max-cost"


def test_a_candidate_starts_only_if_its_judging_fits_too():
    usual = {ANSWER: 1, GRADE: 2}
    assert budget_of(3, usual).reserve([ANSWER, GRADE], 3)
    assert not budget_of(2.9, usual).reserve([ANSWER, GRADE], 3)


def test_a_call_of_unknown_cost_stops_its_kind_and_no_other():
    budget = budget_of(10, {})
    budget.settle(budget.reserve([ANSWER], 1), None, finished=True)
    assert not budget.reserve([ANSWER], 1) and budget.reserve([GRADE], 1)
    assert "p/m reported no usage" in budget.refusal()


def test_a_failure_that_cost_nothing_teaches_nothing():
    budget = budget_of(10, {})
    budget.settle(budget.reserve([ANSWER], 1), 0, finished=False)
    assert budget.reserve([ANSWER], 1) and not budget.reserve([ANSWER], 1)


@pytest.mark.parametrize("seed", range(20))
def test_calls_of_a_known_cost_never_pass_the_limit_and_leave_little(seed):
    chance = random.Random(seed)
    costs, limit = (
        {ANSWER: chance.uniform(0.1, 2), GRADE: chance.uniform(0.1, 2)},
        chance.uniform(0, 30),
    )
    budget, running, spent = budget_of(limit, costs), [], 0
    for _ in range(2000):
        kind = chance.choice([ANSWER, GRADE])
        if room := budget.reserve([kind], costs[kind]):
            running.append(room)
            spent += costs[kind]
        if running and chance.random() < 0.3:
            room = running.pop(chance.randrange(len(running)))
            budget.settle(room, costs[room.kind], finished=True)
    assert limit - min(costs.values()) < spent <= limit
