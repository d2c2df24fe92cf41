"""Learning the cost model from the measured steps."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import CostModel, Work, work_of
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.portfolio.measurements import Measurements
from piper_automl.stages.portfolio.record import nodes_of

_LEAST_SECONDS = 0.001
# What a table too small or too uniform to show it leaves standing: a cost grows with its size.
_EXPECTED = {"rows": 0.8, "width": 0.5, "outputs": 0.5}


def measured_work(measurements: Measurements) -> dict[Pipeline, list[tuple[Work, float]]]:
    return {
        pipeline: list(zip(work_of(nodes_of(pipeline), measurements.size, MEASURED), measured.seconds, strict=True))
        for pipeline, measured in measurements.by_pipeline.items()
        if measured.seconds
    }


def learn_costs(everything: Sequence[Measurements], boosting_seconds: float) -> CostModel:
    by_operator: dict[str, dict[Work, float]] = defaultdict(dict)
    for measurements in everything:
        for steps in measured_work(measurements).values():
            for work, seconds in steps:
                by_operator[work.step.operator][work] = max(seconds, _LEAST_SECONDS)
    shapes = [work.shape for works in by_operator.values() for work in works]
    largest = np.max(shapes, axis=0).tolist()
    weights = {
        operator: _fit(works, largest, 0.9 * boosting_seconds if operator == "LightGBM" else np.inf)
        for operator, works in sorted(by_operator.items())
    }
    return CostModel(weights, largest)


def error_factor(costs: CostModel, measurements: Measurements) -> float:
    """The median factor by which a candidate's predicted cost is too high or too low."""
    ratios = [
        sum(costs.seconds(work) for work, _ in steps) / max(sum(seconds for _, seconds in steps), _LEAST_SECONDS)
        for steps in measured_work(measurements).values()
    ]
    return float(np.exp(np.median(np.abs(np.log(ratios)))))


def _fit(works: dict[Work, float], largest: list[int], cut_short_from: float) -> dict[str, float]:
    features = pd.DataFrame([work.features(largest) for work in works], dtype=float).fillna(0)
    expected = features[list(_EXPECTED)] @ pd.Series(_EXPECTED)
    target = least = np.log([seconds / work.fits for work, seconds in works.items()]) - expected.to_numpy()
    was_cut_short = np.array(list(works.values())) >= cut_short_from
    # A fit that the clock stopped would have taken at least that long, and as long as the model says if that is more.
    for _ in range(10):
        model = Ridge(alpha=3).fit(features, target)
        target = np.where(was_cut_short, np.maximum(least, model.predict(features) + 0.2), least)
    weights = pd.Series(model.coef_, features.columns).add(pd.Series(_EXPECTED | {"1": model.intercept_}), fill_value=0)
    return {str(name): round(weight, 3) for name, weight in weights.items()}
