"""One fit of a learner on an array, outside the engine."""

from collections.abc import Callable

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job, Operator
from piper_automl.operators.pipeline import Step
from piper_automl.problems.classification import Classification
from piper_automl.tables.features import Features


def plain_fit(
    operator: Operator, step: Step, X: np.ndarray, labels: np.ndarray, seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function from rows to their probabilities."""
    train, problem = (
        Examples(Features.of_numbers("X", X), labels, None),
        Classification(np.arange(max(labels.max() + 1, 2))),
    )
    (model,) = operator.fit(
        Job(dict(step.parameters), [(train, train.take(np.arange(0)))], problem, seed, Fidelity())
    ).models
    return lambda rows: model.output(Features.of_numbers("X", rows))
