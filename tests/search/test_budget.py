"""The rules of the time budget, on a clock that only the tests move."""

import heapq
import math
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import pipeline

from piper_automl.search.budget import FinalCosts, TimeBudget, TrialKind, TrialLimits
from piper_automl.utils.deadline import Deadline

ANY_PIPELINE = pipeline("e", "GaussianNB")
BUDGETS = st.floats(5, 10_000)
WORKERS = st.integers(1, 8)
MAX_TRIALS = st.none() | st.integers(1, 50)
KINDS = st.sampled_from(TrialKind)
SHARES = st.floats(0, 1)
# Each is a share of the budget.
REFITS = st.lists(st.floats(0.001, 0.6), max_size=20)


@dataclass
class Clock:
    now: float = 1000

    def __call__(self):
        return self.now


def budget_of(seconds, workers=1, max_trials=None):
    """A trial is expected to take as many seconds as it has rows."""
    clock = Clock()
    budget = TimeBudget(Deadline(seconds, clock), workers, max_trials)
    budget.begin_search(lambda _, rows: rows)
    return budget, clock


def duration(jobs, workers):
    """Of jobs that start in that order."""
    ends = [0.0] * workers
    for seconds in jobs:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def costs_of(seconds, refits, before=0.0, after=0.0):
    return FinalCosts(before * seconds, tuple(each * seconds for each in refits), after * seconds)


@given(BUDGETS, WORKERS, MAX_TRIALS, KINDS, SHARES, SHARES, REFITS)
def test_a_trial_that_may_start_is_expected_to_end_before_it_is_killed_and_before_the_search_does(
    seconds, workers, max_trials, kind, spent, cost, refits
):
    budget, clock = budget_of(seconds, workers, max_trials)
    budget.reserve(costs_of(seconds, refits))
    clock.now += spent * seconds
    if budget.may_start(ANY_PIPELINE, cost * seconds, kind):
        assert cost * seconds <= budget.seconds_left
        assert kind is TrialKind.PROPOSED or cost * seconds <= budget.limits(kind).kill_after
        assert budget.may_start(ANY_PIPELINE, cost * seconds / 2, kind)


@given(BUDGETS, WORKERS, MAX_TRIALS, KINDS, st.floats(0, 0.9), st.integers(1, 30))
def test_rounds_stop_in_time_to_be_stored(seconds, workers, max_trials, kind, spent, together):
    budget, clock = budget_of(seconds, workers, max_trials)
    clock.now += spent * seconds
    limits = budget.limits(kind, together=together)
    assert 0 < limits.stop_rounds_after < min(limits.kill_after, budget.seconds_left)
    assert together * limits.stop_rounds_after < workers * budget.seconds_left


@given(BUDGETS, KINDS, st.integers(1, 50))
def test_with_fewer_trials_allowed_each_has_at_least_as_long(seconds, kind, max_trials):
    few, more, unlimited = (budget_of(seconds, 2, each)[0] for each in (max_trials, max_trials + 1, None))
    for ask in (
        lambda budget: budget.seconds_to_start(kind),
        lambda budget: budget.limits(kind).kill_after,
        lambda budget: budget.limits(kind).stop_rounds_after,
        lambda budget: budget.seconds_for_a_typical_trial(names_families=False),
    ):
        assert ask(few) >= ask(more) >= ask(unlimited)


def test_the_shares_are_those_that_the_manual_gives():
    budget, _ = budget_of(100)
    assert budget.may_start(ANY_PIPELINE, 25, TrialKind.ORDINARY)
    assert not budget.may_start(ANY_PIPELINE, 26, TrialKind.ORDINARY)
    assert budget.limits(TrialKind.ORDINARY).kill_after == 50
    assert budget.planned_refits(FinalCosts(refits=(39, 30, 10, 4))) == [1, 3]
    assert budget.limits(TrialKind.PROPOSED, seconds_of_best=20).kill_after == 40


def test_trials_of_earlier_calls_leave_the_others_more_time():
    budget = TimeBudget(Deadline(100, Clock()), max_trials=9)
    budget.begin_search(lambda *_: 50, trials_taken=8)
    assert budget.max_trials == 1 and budget.may_start(ANY_PIPELINE, None, TrialKind.FIRST)


@given(BUDGETS, WORKERS, REFITS, st.floats(0, 0.1), st.floats(0, 0.1))
def test_a_search_that_ends_when_told_leaves_time_for_the_planned_refits(seconds, workers, refits, before, after):
    budget, clock = budget_of(seconds, workers)
    costs = costs_of(seconds, refits, before, after)
    budget.reserve(costs)
    planned = budget.planned_refits(costs)
    assert budget.seconds_left > (0.62 - before - after) * seconds - 0.05 * seconds
    clock.now += budget.seconds_left + costs.before_refits
    longest_first = sorted((costs.refits[each] for each in planned), reverse=True)
    assert duration(longest_first, workers) <= budget.seconds_for_refits(costs) + 1e-6
    assert planned[:1] != [0] or budget.affordable_refits(costs)[0] == 0


@given(
    BUDGETS,
    WORKERS,
    st.floats(0, 0.5),
    st.booleans(),
    st.lists(st.tuples(KINDS, SHARES, st.floats(0.1, 10), REFITS), max_size=30),
    st.floats(0.1, 10),
)
def test_no_fit_is_late_however_wrong_the_estimates_of_trials_and_refits_are(
    seconds, workers, holdout, checks_forwards, trials, error_of_refits
):
    """Trials and refits can be killed, so only the work that cannot be has to be estimated well."""
    budget, clock = budget_of(seconds, workers)
    costs = costs_of(seconds, [], before=0.01, after=0.02)
    with budget.leaving_time_to_measure(holdout, checks_forwards):
        budget.reserve(costs)
        for kind, expected, error, refits in trials:
            if budget.seconds_left > 0 and budget.may_start(ANY_PIPELINE, expected * seconds, kind):
                clock.now += min(expected * seconds * error, budget.limits(kind).kill_after, budget.seconds_left)
                costs = costs_of(seconds, refits, before=0.01, after=0.02)
                budget.reserve(costs)
        clock.now += costs.before_refits
        jobs = [error_of_refits * costs.refits[each] for each in budget.affordable_refits(costs)]
        clock.now += min(duration(jobs, workers), max(budget.seconds_for_refits(costs), 0)) + costs.after_refits
        assert budget.deadline.remaining > 0
    assert budget.deadline.remaining > (0.25 * holdout + 0.1 * checks_forwards) * seconds
    assert budget.seconds_for_forward_fits < budget.seconds_to_kill_forward_fits < budget.deadline.remaining


@given(BUDGETS, WORKERS, REFITS, REFITS)
def test_refits_take_no_time_back_from_a_running_promotion(seconds, workers, earlier, later):
    budget, _ = budget_of(seconds, workers)
    budget.reserve(costs_of(seconds, earlier))
    promised = budget.seconds_left
    budget.freeze_refits()
    budget.reserve(costs_of(seconds, later))
    assert budget.seconds_left >= promised
    budget.unfreeze_refits()
    fresh, _ = budget_of(seconds, workers)
    fresh.reserve(costs_of(seconds, later))
    assert budget.seconds_left == fresh.seconds_left


@given(st.lists(st.floats(0.5, 2), min_size=200, max_size=200))
def test_a_named_optimizer_gets_seven_tenths_of_the_time(costs):
    budget, _ = budget_of(1000)
    optimizers = 0
    for seconds in costs:
        optimizers += seconds * budget.is_optimizers_turn
        budget.charge(seconds, budget.is_optimizers_turn)
    assert optimizers / sum(costs) == pytest.approx(0.7, abs=0.02)


@given(WORKERS, MAX_TRIALS, KINDS, st.floats(0, 1e9), REFITS)
def test_without_a_time_budget_the_clock_steers_nothing(workers, max_trials, kind, spent, refits):
    budget, clock = budget_of(None, workers, max_trials)
    costs = costs_of(1e6, refits)
    budget.reserve(costs)
    clock.now += spent
    with budget.leaving_time_to_measure(0.5, checks_forwards=True):
        assert budget.may_start(ANY_PIPELINE, 1e9, kind) and budget.limits(kind) == TrialLimits()
        assert budget.seconds_left == math.inf and budget.affordable_refits(costs) == list(range(len(refits)))
    assert budget.core_seconds_for_opening == budget_of(None)[0].core_seconds_for_opening


@pytest.mark.parametrize("seconds", [None, 100])
def test_an_interruption_ends_the_search_and_allows_no_refit(seconds):
    budget, _ = budget_of(seconds)
    budget.deadline.cut_by = "The fit was interrupted"
    assert budget.seconds_left <= 0 and not budget.may_start(ANY_PIPELINE, 0.01, TrialKind.ESSENTIAL)
    assert budget.affordable_refits(FinalCosts(refits=(0.01,))) == []
