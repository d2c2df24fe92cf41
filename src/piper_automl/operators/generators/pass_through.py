"""What a feature generator fits where it finds nothing to generate."""

from typing import Any

from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.graph_features import AnyFeatures
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored


@stored("nothing made")
class PassThrough(FittedOperator):
    """It passes its input on, since the next step needs some columns."""

    def output(self, features: AnyFeatures) -> Any:
        return features.dense

    onnx = output

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(5, 0.004 * features.width)
