"""Learning the cost model from the seconds that each node took when the predictions were stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from piper_automl.stages.replay.prediction_arrays import PredictionArrays
from piper_automl.surrogate.portfolio.costs import CORRECTS_DECLARED_COST, CostModel, Work

# The model predicts logarithms, and shorter times than this are noise.
_LEAST_SECONDS = 0.001
# The powers by which a cost is expected to grow with the size. They stand wherever the tables are too alike to show
# others.
_EXPECTED = {"rows": 0.8, "width": 0.5, "outputs": 0.5}
# These features are scaled down before the ridge regression, so that it takes more evidence to move their weights.
_SCALES = {"outputs": 0.05, "rows²": 0.1, "width²": 0.1}
# One node's work, its seconds, whether the clock stopped it, and its weight in the regression.
_Node = tuple[Work, float, bool, float]


def learn_costs(everything: Sequence[PredictionArrays], weights: Sequence[float]) -> CostModel:
    by_operator: dict[str, list[_Node]] = defaultdict(list)
    for recorded, weight in zip(everything, weights, strict=True):
        results = zip(recorded.last_nodes, recorded.measured, strict=True)
        stopped = {key for key, result in results if result.was_cut_short or result.codes is None}
        for key, seconds in recorded.node_seconds.items():
            work = recorded.works[key]
            by_operator[work.step.operator].append((work, max(seconds, _LEAST_SECONDS), key in stopped, weight))
    largest = np.max([node[0].shape for nodes in by_operator.values() for node in nodes], axis=0).tolist()
    return CostModel({operator: _fit(nodes, largest) for operator, nodes in sorted(by_operator.items())}, largest)


def error_factor(costs: CostModel, recorded: PredictionArrays) -> float:
    """Return the median factor by which a pipeline's predicted cost is too high or too low."""
    ratios = recorded.prices(recorded.predicted_seconds(costs)) / recorded.prices(recorded.true_seconds)
    return float(np.exp(np.median(np.abs(np.log(ratios)))))


def _fit(nodes: list[_Node], largest: list[int]) -> dict[str, float]:
    works, seconds, was_stopped, counts = zip(*nodes, strict=True)
    features = pd.DataFrame([work.features(largest) for work in works], dtype=float).fillna(0)
    if works[0].declared_seconds_per_row is not None:
        expected, known = np.log([work.guess for work in works]), {CORRECTS_DECLARED_COST: 1.0}
    else:
        expected = np.log([work.fits for work in works]) + features[list(_EXPECTED)].to_numpy() @ [*_EXPECTED.values()]
        known = _EXPECTED
    # A table's nodes all have its size, so they are far less evidence of these than their number suggests.
    scales = pd.Series(_SCALES).reindex(features.columns, fill_value=1)
    target = least = np.log(seconds) - expected
    # A fit that was stopped would have taken at least that long, and as long as the model says if that is more.
    for _ in range(10 if any(was_stopped) else 1):
        model = Ridge(alpha=3).fit(features * scales, target, np.array(counts))
        target = np.where(was_stopped, np.maximum(least, model.predict(features * scales) + 0.2), least)
    weights = (model.coef_ * scales).add(pd.Series(known | {"1": model.intercept_}), fill_value=0)
    return {str(name): round(weight, 3) for name, weight in weights.items()}
