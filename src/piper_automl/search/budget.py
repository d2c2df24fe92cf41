"""The time budget of a fit, and every share into which it is divided.

    prepare the table | trials | refits | read the models, close | holdout, forward check, importance

`TimeBudget` starts nothing and waits for nothing. It is given a clock and estimates of costs, and answers whether a
trial may start, when that trial must stop, and when the search must end so that the final fit has time.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto

from piper_automl.operators.pipeline import Pipeline
from piper_automl.utils.deadline import Deadline

# The fewest seconds in which a pipeline gives a useful result, on a sample of so many rows or on all of them.
TrialCosts = Callable[[Pipeline, int | None], float]


class TrialKind(Enum):
    """The purpose of a trial, which decides how much of the budget it may take."""

    # Under the default strategy, while there is no model and no other trial is running, unless it can stop early.
    FIRST = auto()
    # Any later trial of the default strategy.
    ORDINARY = auto()
    # More rows or rounds for a pipeline that leads.
    PROMOTION = auto()
    # A proposal of the optimizer under the paper's searches, which cannot know what it will cost.
    PROPOSED = auto()
    # One that the fit cannot do without, and that is therefore not killed while there is time.
    ESSENTIAL = auto()


class Turn(float, Enum):
    """The share of the time, and of `max_trials`, that an optimizer has under the paper's searches."""

    WHOLE = 1
    # These are the paper's shares for PIPER_X to sample structures, and for each structure of PIPER_Z.
    SAMPLING = 1 / 12
    ONE_STRUCTURE = 1 / 24
    # With families, PIPER_X has fewer and longer trials. These shares allow about three of the first choice and two
    # others on a large table, and leave almost half of the budget for the winner.
    FIRST_CHOICE = 0.3
    OTHER_FAMILIES = 0.25


@dataclass(frozen=True)
class TrialLimits:
    """The seconds after which a trial is killed, and after which boosting or a network stops with what it has."""

    kill_after: float = math.inf
    stop_rounds_after: float = math.inf


@dataclass(frozen=True)
class FinalCosts:
    """The seconds that it would take to make a model of the trials so far.

    `refits` has the seconds to fit each of some ensemble members again on all rows, the heaviest member first. Refits
    can be left out or killed, whereas the work before and after them cannot.
    """

    before_refits: float = 0
    refits: tuple[float, ...] = ()
    after_refits: float = 0


# Preparing the table.

# Encoding may take this share. The rest is needed to learn from the rows.
_SHARE_FOR_ENCODING = 0.2
# Finding synthetic rows leaves far fewer rows to fit on, which wins this time back.
_SHARE_FOR_SYNTHETIC_ROWS = 0.4
# Splitting, hashing and storing the table cannot be interrupted, so their share is small.
_SHARE_FOR_HANDLING = 0.12

# Choosing the folds and the rows.

# Folds are worth their cost if the first pipelines of the portfolio leave half of the time for others.
_SHARE_FOR_OPENING = 0.5
# With no time budget, the folds are those that this much processor time would buy.
_CORE_SECONDS_WITHOUT_A_BUDGET = 240
# An optimizer needs about ten trials to find a good learner.
_SHARE_FOR_A_TYPICAL_TRIAL = 0.1
# Within families the learner is already chosen, and more rows gain more than more trials do.
_SHARE_FOR_A_TRIAL_WITHIN_FAMILIES = 0.3
# Where `max_trials` allows only a few typical trials, they divide this share. The rest is for the final fit.
_SHARE_FOR_ALL_TYPICAL_TRIALS = 0.4

# Searching for a structure.

# This is the paper's share. On a short budget it would cut off a search of milliseconds, hence the least seconds.
_SHARE_FOR_STRUCTURE_SEARCH = 1 / 12
_LEAST_SECONDS_FOR_STRUCTURE_SEARCH = 0.5
# The workers wait while the default strategy searches for one more structure, so that has to be brief.
_SHARE_FOR_A_NEW_STRUCTURE = 0.01

# Trials.

# A trial may start if it is expected to take no more than its share.
_SHARE_TO_START = {
    # Until a trial has ended there is no model, so one has to be quick.
    TrialKind.FIRST: 0.1,
    # An ensemble needs several members.
    TrialKind.ORDINARY: 0.25,
    # The pipeline has already done well, so it is worth most of the budget.
    TrialKind.PROMOTION: 0.6,
}
# An ordinary trial is killed once it has taken twice its share, since its cost was only an estimate.
_SHARE_TO_KILL_AT = 0.5
# No proposal may take the budget for itself, unless the best trial shows that this table needs that long.
_SHARE_TO_KILL_A_PROPOSAL_AT = 0.25
_TIMES_THE_BEST_TRIAL = 2
# Rounds stop early enough for the final fit to repeat them on all rows, which takes up to twice as long.
_SHARE_FOR_ROUNDS = 0.19
# Where `max_trials` allows only a few trials, they divide these shares, since no time need be saved for later ones.
_SHARE_TO_START_ALL_TRIALS = 0.5
_SHARE_FOR_ROUNDS_OF_ALL_TRIALS = 0.25
# Rounds stop at this part of the time that a trial has, since its models still have to be stored and scored.
_PART_OF_A_TRIAL_FOR_ROUNDS = 0.75
# An optimizer that the user names gets most of the trials' time. The rest keeps the ensemble varied.
_SHARE_FOR_A_NAMED_OPTIMIZER = 0.7

# The final fit.

# This is twice the share of a trial's rounds, so the heaviest member can always be refitted.
_SHARE_FOR_REFITS = 0.38
# Refits get a tenth more than their estimates, since one that is killed just before its end is wasted.
_MARGIN_ON_REFITS = 1.1
# Killing the workers takes a moment, and longer if they have had time to fill their memory.
_LEAST_SECONDS_TO_CLOSE = 0.1
_SHARE_TO_CLOSE = 0.02
_MOST_SECONDS_TO_CLOSE = 2

# Measuring the model.

# Predicting a row that was held out takes up to this share of the time that the search spends on each of its own.
_SHARE_TO_PREDICT = 0.25
# The forward check fits each pipeline once, whereas the search fits many pipelines in several folds.
_SHARE_FOR_FORWARD_CHECK = 0.1
# Its fits are planned to take the first part of its time, and are killed after the second, to leave time for scoring.
_PART_OF_CHECK_FOR_FITS = 0.6
_PART_OF_CHECK_BEFORE_SCORING = 0.9
# The intervals of scores and the importance of columns are measured on samples, so more time would add nothing.
_SHARE_TO_DESCRIBE = 0.015
_MOST_SECONDS_TO_DESCRIBE = 2


class TimeBudget:
    """It divides the time until the `deadline` among the parts of a fit that runs on so many `workers`.

    >>> budget = TimeBudget(Deadline(100, clock=lambda: 0), workers=2)
    >>> budget.reserve(FinalCosts(refits=(20, 5, 5)))
    >>> round(budget.seconds_left), budget.limits(TrialKind.ORDINARY)
    (76, TrialLimits(kill_after=50.0, stop_rounds_after=19.0))
    """

    def __init__(self, deadline: Deadline, workers: int = 1, max_trials: int | None = None) -> None:
        self.deadline = deadline
        self.workers = workers
        self.max_trials = max_trials
        self._trial_costs: TrialCosts = lambda pipeline, rows: 0
        self._final_costs = FinalCosts()
        self._seconds_for_refits = 0.0
        self._most_for_refits = math.inf
        self._owed_to_optimizer = 0.0

    @property
    def is_set(self) -> bool:
        return self.deadline.is_set

    @property
    def core_seconds(self) -> float:
        """The whole budget, for all workers together."""
        return self._seconds * self.workers

    # Before the search.

    @property
    def seconds_for_encoding(self) -> float:
        return _SHARE_FOR_ENCODING * self._seconds

    @property
    def seconds_for_synthetic_rows(self) -> float:
        return _SHARE_FOR_SYNTHETIC_ROWS * self._seconds

    @property
    def seconds_for_handling(self) -> float:
        return _SHARE_FOR_HANDLING * self._seconds

    @property
    def core_seconds_for_opening(self) -> float:
        """The first pipelines of the default strategy may take this much processor time, in all their folds."""
        return _SHARE_FOR_OPENING * (self.core_seconds if self.is_set else _CORE_SECONDS_WITHOUT_A_BUDGET)

    def seconds_for_a_typical_trial(self, names_families: bool) -> float:
        """Return how long a trial may take on average, when one structure is optimized."""
        share = _SHARE_FOR_A_TRIAL_WITHIN_FAMILIES if names_families else _SHARE_FOR_A_TYPICAL_TRIAL
        return self._seconds_for_one(share, _SHARE_FOR_ALL_TYPICAL_TRIALS)

    def begin_search(self, trial_costs: TrialCosts, trials_taken: int = 0) -> None:
        """Take the cost model, which needs the folds, and the number of `max_trials` that this search cannot use."""
        self._trial_costs = trial_costs
        if self.max_trials is not None:
            self.max_trials = max(self.max_trials - trials_taken, 0)

    # May this trial start?

    def may_start(self, pipeline: Pipeline, rows: int | None, kind: TrialKind) -> bool:
        return self._trial_costs(pipeline, rows) <= self.seconds_to_start(kind)

    def seconds_to_start(self, kind: TrialKind) -> float:
        """Return the most that a trial of that kind may be expected to take."""
        share = _SHARE_TO_START.get(kind, 1)
        return min(self._seconds_for_one(share, _SHARE_TO_START_ALL_TRIALS), self.seconds_left)

    @property
    def is_optimizers_turn(self) -> bool:
        """Whether an optimizer that the user named has had no more than its share of the default strategy's time."""
        return self._owed_to_optimizer >= 0

    def charge(self, seconds: float, is_optimizers: bool) -> None:
        """Count the expected time of a trial, which is either the named optimizer's or the default strategy's own."""
        self._owed_to_optimizer += seconds * (_SHARE_FOR_A_NAMED_OPTIMIZER - is_optimizers)

    def begin_turn(self, turn: Turn) -> Deadline:
        return self.deadline.within(turn * self._seconds)

    @property
    def seconds_for_structure_search(self) -> float:
        """It never takes more than half of what is left, since the structure still has to be tried."""
        seconds = max(_SHARE_FOR_STRUCTURE_SEARCH * self._seconds, _LEAST_SECONDS_FOR_STRUCTURE_SEARCH)
        return min(seconds, self.deadline.remaining / 2)

    @property
    def seconds_for_a_new_structure(self) -> float:
        return min(_SHARE_FOR_A_NEW_STRUCTURE * self._seconds, self.seconds_left)

    # When must it stop?

    def limits(self, kind: TrialKind, seconds_of_best: float = 0, together: int = 1) -> TrialLimits:
        """Return the limits of a trial that starts now. Whatever they say, it is killed when the search ends.

        `seconds_of_best` is what the best trial so far took. If several trials start `together`, they divide the time.
        """
        kill_after = math.inf
        stop_rounds_after = math.inf
        if kind is TrialKind.PROPOSED:
            own = self._seconds_for_one(_SHARE_TO_KILL_A_PROPOSAL_AT, 1)
            kill_after = max(own, _TIMES_THE_BEST_TRIAL * seconds_of_best)
        elif kind in (TrialKind.FIRST, TrialKind.ORDINARY):
            kill_after = self._seconds_for_one(_SHARE_TO_KILL_AT, 1)
            stop_rounds_after = self._seconds_for_one(_SHARE_FOR_ROUNDS, _SHARE_FOR_ROUNDS_OF_ALL_TRIALS)
        available = min(kill_after, self.seconds_left * min(self.workers / together, 1))
        return TrialLimits(kill_after, min(stop_rounds_after, _PART_OF_A_TRIAL_FOR_ROUNDS * available))

    # When must the search end?

    @property
    def seconds_left(self) -> float:
        """The seconds until the search must end. They are negative once it is overdue."""
        if not self.is_set:
            return self.deadline.remaining
        refits = min(self._seconds_for_refits, self._most_for_refits)
        return self.seconds_for_refits(self._final_costs) - refits - self._final_costs.before_refits

    def reserve(self, costs: FinalCosts) -> None:
        """Set time aside for the final fit, in place of whatever was set aside before."""
        self._final_costs = costs
        planned = [costs.refits[position] for position in self.planned_refits(costs)]
        self._seconds_for_refits = _MARGIN_ON_REFITS * self._duration(planned)

    def planned_refits(self, costs: FinalCosts) -> list[int]:
        """Return the positions of the refits that time is set aside for, which are those that fit into their share."""
        return self._refits_within(costs.refits, _SHARE_FOR_REFITS * self._seconds / _MARGIN_ON_REFITS)

    def freeze_refits(self) -> None:
        """Stop the time for refits from growing. A promotion was given what was left, and must not lose it again."""
        self._most_for_refits = min(self._seconds_for_refits, self._most_for_refits)

    def unfreeze_refits(self) -> None:
        self._most_for_refits = math.inf

    # After the search.

    def seconds_for_refits(self, costs: FinalCosts) -> float:
        """Return the seconds from now until the last refit must be killed."""
        closing = _LEAST_SECONDS_TO_CLOSE + min(_SHARE_TO_CLOSE * self._seconds, _MOST_SECONDS_TO_CLOSE)
        return self.deadline.remaining - costs.after_refits - closing

    def affordable_refits(self, costs: FinalCosts) -> list[int]:
        """Return the positions of the refits that are expected to end in time, if they start now."""
        return self._refits_within(costs.refits, self.seconds_for_refits(costs))

    def leaving_time_to_measure(
        self, holdout: float = 0, checks_forwards: bool = False
    ) -> AbstractContextManager[None]:
        """Within the block, keep back time to describe the model and for the measurements that are named.

        `holdout` is the share of the rows that are held out.
        """
        share = min(_SHARE_TO_DESCRIBE, _MOST_SECONDS_TO_DESCRIBE / self._seconds) + _SHARE_TO_PREDICT * holdout
        return self.deadline.setting_aside(share + _SHARE_FOR_FORWARD_CHECK * checks_forwards)

    @property
    def seconds_for_forward_fits(self) -> float:
        return _PART_OF_CHECK_FOR_FITS * self.deadline.remaining

    @property
    def seconds_to_kill_forward_fits(self) -> float:
        return _PART_OF_CHECK_BEFORE_SCORING * self.deadline.remaining

    @property
    def _seconds(self) -> float:
        return self.deadline.budget

    def _seconds_for_one(self, usual_share: float, share_for_all: float) -> float:
        """Return the usual share of the budget, or more if `max_trials` allows so few that each can have more."""
        if self.max_trials is None:
            return usual_share * self._seconds
        return max(usual_share, share_for_all / max(self.max_trials, 1)) * self._seconds

    def _refits_within(self, refits: Sequence[float], seconds: float) -> list[int]:
        """Choose refits that end within the seconds. The earlier ones have the first claim on the time."""
        chosen: list[int] = []
        for position in range(len(refits)):
            if self._duration([refits[each] for each in (*chosen, position)]) <= seconds:
                chosen.append(position)
        return chosen

    def _duration(self, jobs: Sequence[float]) -> float:
        """Return how long the workers take for jobs of so many seconds, if the longest start first."""
        loads = [0.0] * min(self.workers, len(jobs))
        for seconds in sorted(jobs, reverse=True):
            loads[loads.index(min(loads))] += seconds
        return max(loads, default=0)
