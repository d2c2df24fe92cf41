"""The number of rows on which there is time to try a pipeline."""

from collections.abc import Iterable, Sequence

from piper_automl.engine.engine import Engine
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import TimeBudget, TrialKind
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.ensemble.pool import Pool, learner_of
from piper_automl.search.optimizers.protocol import Proposal

# A model of fewer rows would not join an ensemble beside those of a table that is large enough to need samples.
_FEWEST_ROWS = 1500
# Drawing a sample takes time too. So one is passed over unseen if its share of the rows, times the cost on all rows, is
# this many times too much.
_PLAINLY_TOO_COSTLY = 4
# Each estimator under a stack gives a prediction for every row and class. More than this many would fill the memory.
_MOST_STACKED_PREDICTIONS = 8_000_000


class SampleSizes:
    """A pipeline is tried on all training rows, or on a half, a quarter, and so on."""

    def __init__(
        self,
        engine: Engine,
        budget: TimeBudget,
        pool: Pool,
        estimator: CostEstimator,
        for_huge_table: frozenset[str] = frozenset(),
    ) -> None:
        """If some operators are named `for_huge_table`, no other is tried until there has been time for all rows."""
        self._for_huge_table = for_huge_table if budget.is_set else frozenset()
        self._engine = engine
        self._budget = budget
        self._pool = pool
        self._estimator = estimator
        self._all_rows = len(engine.largest_fold_plan().fitted)
        halves = (self._all_rows // 2**power for power in range(1, self._all_rows.bit_length()))
        self._sizes = [rows for rows in halves if rows >= _FEWEST_ROWS]

    def for_trial(self, pipeline: Pipeline) -> Proposal | None:
        """Propose it on the most rows that are affordable, unless its learner has already been tried on more."""
        table = self._engine.table
        stacked_predictions = (pipeline.structure.count("e") - 1) * len(table) * table.problem.outputs
        if stacked_predictions > _MOST_STACKED_PREDICTIONS or self._must_wait_for_rows(pipeline):
            return None
        kind = self._kind_of_trial(pipeline)
        if self._budget.may_start(pipeline, None, kind):
            return Proposal(pipeline)
        rivals = [each.rows for each in self._pool.trials if learner_of(each.pipeline) == learner_of(pipeline)]
        if None in rivals:
            return None
        fewest = max(filter(None, rivals), default=0)
        affordable_share = self._budget.seconds_to_start(kind) / self._estimator.least_seconds(pipeline)
        most = _PLAINLY_TOO_COSTLY * affordable_share * self._all_rows
        return self._first_affordable(pipeline, (rows for rows in self._sizes if fewest <= rows < most), kind)

    def for_promotion(self, pipeline: Pipeline, rows: int, was_cut_short: bool) -> Proposal | None:
        """Propose it on the most rows that are affordable, if those are more than it had.

        If time cut its rounds short, it gets only the next size. On more, it would have fewer rounds and do worse.
        """
        larger = [None, *(size for size in self._sizes if size > rows)]
        larger = larger[-1:] if was_cut_short else larger
        return self._first_affordable(pipeline, larger, TrialKind.PROMOTION)

    def cheapest(self, pipelines: Sequence[Pipeline]) -> Proposal:
        """Propose what to try when nothing seems affordable, since an estimate may be wrong."""
        return Proposal(min(pipelines, key=self._estimator.seconds), min(self._sizes, default=None))

    def _kind_of_trial(self, pipeline: Pipeline) -> TrialKind:
        """The first trial has to give a model soon. Rounds stop in time for that, unless the table is huge."""
        stops_in_time = self._engine.catalogue[learner_of(pipeline)].has_rounds and not self._for_huge_table
        is_first = not self._pool.weights and not self._engine.running
        return TrialKind.FIRST if is_first and not stops_in_time else TrialKind.ORDINARY

    def _must_wait_for_rows(self, pipeline: Pipeline) -> bool:
        if not self._for_huge_table or self._for_huge_table.issuperset(step.operator for step in pipeline.steps):
            return False
        return self._engine.table.sample is not None or all(each.rows for each in self._pool.trials)

    def _first_affordable(self, pipeline: Pipeline, sizes: Iterable[int | None], kind: TrialKind) -> Proposal | None:
        return next((Proposal(pipeline, rows) for rows in sizes if self._budget.may_start(pipeline, rows, kind)), None)
