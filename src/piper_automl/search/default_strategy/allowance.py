"""Whether there is time for a pipeline, and on how many rows."""

from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.default_strategy.prices import Prices
from piper_automl.search.ensemble.pool import Pool, family_of
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Proposal

_SHARE_FOR_ONE_TRIAL = 0.25
# Until a trial has ended there is no model, so one has to be quick.
_SHARE_FOR_A_FIRST_TRIAL = 0.1
_SHARE_FOR_A_PROMOTION = 0.6
# Where `max_trials` allows only one, the rest is for starting the workers and for the final fit.
_SHARE_FOR_A_LONE_TRIAL = 0.5
_FEWEST_ROWS = 1500


class Allowance:
    def __init__(self, trials: TrialLoop, pool: Pool, prices: Prices) -> None:
        self._trials = trials
        self._pool = pool
        self._prices = prices
        rows = len(trials.engine.largest_fold_plan().fitted)
        self._samples = [rows >> step for step in range(1, rows.bit_length()) if rows >> step >= _FEWEST_ROWS]

    @property
    def seconds_left(self) -> float:
        return self._trials.seconds_left

    def proposal(self, pipeline: Pipeline) -> Proposal | None:
        """On all rows if that is affordable, or else on the largest sample that is and that could still compete."""
        share = _SHARE_FOR_ONE_TRIAL if self._pool.members or self._trials.engine.running else _SHARE_FOR_A_FIRST_TRIAL
        share = self._trials.share_of_time(share, _SHARE_FOR_A_LONE_TRIAL)
        seconds = min(share * self._trials.deadline.budget, self._trials.seconds_left)
        price = self._prices.least_of(pipeline)
        if price <= seconds:
            return Proposal(pipeline)
        rivals = [each.trial.rows for each in self._pool.members if family_of(each.pipeline) == family_of(pipeline)]
        if None in rivals:
            return None
        fewest = max(filter(None, rivals), default=0)
        # Drawing a sample takes time too, so those that are plainly too large are passed over unseen.
        samples = (rows for rows in self._samples if rows >= fewest and price * rows / self._samples[0] < 8 * seconds)
        return next(
            (Proposal(pipeline, rows) for rows in samples if self._prices.least_of(pipeline, rows) <= seconds), None
        )

    def promotion(self, pipeline: Pipeline, rows: int) -> Proposal | None:
        """On as many more rows as there is time for, since it has done well on these."""
        seconds = min(_SHARE_FOR_A_PROMOTION * self._trials.deadline.budget, self._trials.seconds_left)
        larger = None, *(sample for sample in self._samples if sample > rows)
        return next(
            (Proposal(pipeline, each) for each in larger if self._prices.least_of(pipeline, each) <= seconds), None
        )

    def has_time_to_go_on(self, trial: Trial) -> bool:
        """Going on from earlier rounds begins with predicting all rows, which takes up to half as long as they did."""
        return self._trials.seconds_left > (trial.cost or 0)

    def least(self, pipelines: list[Pipeline]) -> Proposal:
        """What to try when nothing seems affordable, since a price is only a guess."""
        return Proposal(min(pipelines, key=self._prices.of), min(self._samples, default=None))
