"""One table's stored predictions as arrays, on which pipelines can be tried without fitting anything."""

from collections.abc import Sequence

import numpy as np

from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem
from piper_automl.stages.record.recording import Recording
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.costs import SECONDS_PER_TRIAL, CostModel, work_by_node

# A newcomer's gain is taken at the best of these weights, which is far quicker than selecting the ensemble again.
_TRIAL_WEIGHTS = (0.15, 0.4, 0.9)
# More rows than this hardly change a gain, and would slow the stage down.
_MOST_ROWS_TO_LEARN_FROM = 3000


class PredictionArrays:
    """`pipelines` are the candidates as they were measured on this table, in their order. `places` has the position of
    each candidate among them, or -1.

    `validation` and `test` have a row for each pipeline, with what the loss needs of each prediction. `teaching` is a
    sample of both, to learn from.
    """

    def __init__(self, recording: Recording, candidates: Sequence[Pipeline]) -> None:
        self.recording, self.problem = recording, recording.problem
        as_measured = [suited(candidate, recording.catalogue) for candidate in candidates]
        self.pipelines = [each for each in dict.fromkeys(as_measured) if each and each in recording.by_pipeline]
        places = {pipeline: place for place, pipeline in enumerate(self.pipelines)}
        self.places = np.array([places.get(each, -1) if each else -1 for each in as_measured])
        self.measured = measured = [recording.by_pipeline[each] for each in self.pipelines]
        results = [each.loss_inputs(recording.problem_name) for each in measured]
        self.succeeded = np.array([each is not None for each in results])
        # A failure stands in as the worst result, which no ensemble gains from.
        worst = max((each for each in results if each is not None), key=lambda each: self.problem.losses(each).mean())
        rows = np.array([worst if each is None else each for each in results], np.float32)
        self.validation, self.test = (each.copy() for each in np.split(rows, [recording.validation_rows], axis=1))
        self.teaching = rows[:, :: 1 + (rows.shape[1] - 1) // _MOST_ROWS_TO_LEARN_FROM].copy()

        works = [work_by_node(each, recording.size, recording.catalogue) for each in self.pipelines]
        self.works = dict(pair for own in works for pair in own)
        self.node_seconds = {
            key: seconds
            for own, result in zip(works, measured, strict=True)
            for (key, _), seconds in zip(own, result.seconds, strict=True)
            if seconds
        }
        self.last_nodes = [own[-1][0] for own in works]
        self._needs = np.array([[key in own for key in self.works] for own in map(dict, works)])
        self.true_seconds = np.array([self.node_seconds.get(key, 0) for key in self.works])

    def predicted_seconds(self, costs: CostModel) -> np.ndarray:
        return np.array(list(map(costs.seconds, self.works.values())))

    def prices(self, node_seconds: np.ndarray, begun: Sequence[int] = ()) -> np.ndarray:
        """Return the seconds of each pipeline, given that the nodes of those that have `begun` are cached."""
        return SECONDS_PER_TRIAL + self._needs @ (node_seconds * ~self._needs[list(begun)].any(axis=0))


def gains_of(newcomers: np.ndarray, ensemble: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """For each newcomer, return the share by which it would lower the ensemble's loss, and its weight there."""
    weights = np.array([0, *_TRIAL_WEIGHTS], np.float32)
    losses = np.array([problem.losses((1 - each) * ensemble + each * newcomers).mean(axis=1) for each in weights[1:]])
    losses = np.vstack([np.full(len(newcomers), problem.losses(ensemble).mean()), losses]) + problem.small_loss
    ratios = np.vectorize(problem.in_users_unit)(losses.min(axis=0) / losses[0])
    return 1 - ratios, weights[losses.argmin(axis=0)]
