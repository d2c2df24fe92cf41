"""What an operator's fit returns: a model that gives an output, and that says how it is served."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.tables.features import Features
from piper_automl.utils.onnx_graph.tensor import NotPortable

# In a dense layer of a network, each row of a batch pays for a product with each weight. A single row also pays for
# fetching each weight from memory, which the rows of a batch share.
MICROSECONDS_PER_PRODUCT = 8e-5
MICROSECONDS_PER_FETCH = 8e-4


class PredictionTime(NamedTuple):
    """Microseconds on one core: a fixed time for each call, and a time for each row.

    They are estimated from a model's size and never timed, so that compacting gives the same model on any machine. The
    constants in the estimates were set from timings of each step within the panel's compact models.
    """

    per_call: float
    per_row: float


def usual_prediction_time(width: int) -> PredictionTime:
    """Of a simple scikit-learn estimator on so many columns. Checking its input takes most of a call."""
    return PredictionTime(200, 0.02 * width)


class OmitsCaches:
    """The values of a subclass's cached properties are left out when it is pickled, copied or saved."""

    def __getstate__(self) -> dict[str, Any]:
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}


class FittedOperator(OmitsCaches):
    """What an operator has fitted on one fold. A subclass needs `output`, and the decorator `stored` to be saved."""

    def output(self, features: Features) -> Any:
        """A learner's predictions, or a transformer's columns. Those may be sparse, unless it reads the target."""
        raise NotImplementedError

    def onnx(self, features: GraphFeatures) -> Any:
        """The output as a tensor of an ONNX graph, or as a list of `SparseRows` if it is sparse.

        Tensors understand NumPy's arithmetic, so this can often be the very formula that `output` uses.
        """
        raise NotPortable

    def prediction_time(self, features: Features) -> PredictionTime:
        """For rows like these. A compact model keeps the ensemble members that are worth their time."""
        return usual_prediction_time(features.width)

    def without_traces(self) -> Self:
        """A copy without what it records of single training rows and does not need. It predicts the same."""
        return self

    def rounded(self) -> Self:
        """A copy in which no number is the exact value of a training row. It may predict slightly differently."""
        return self

    @classmethod
    def merged(cls, fold_models: list[Any]) -> list[Any]:
        """Fewer models with the same mean output as these, of which the first is of this type."""
        return fold_models

    @property
    def names(self) -> Sequence[str]:
        """What a feature generator generates, in plain words."""
        return []
