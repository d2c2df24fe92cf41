"""LightGBM's binned form of a fold's features. It is built once, and serves every trial on the same features."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.tree_inputs import TreeInputs
from piper_automl.tables.features import Features
from piper_automl.tables.typed_codes import rows_in_a_batch

if TYPE_CHECKING:
    import lightgbm

# A larger fold is binned in batches, after the edges have been learned from a sample with a hundred rows for each bin.
_MOST_ROWS_AT_ONCE = 65_536
_ROWS_FOR_EDGES = 25_000
# Without `feature_pre_filter`, the bins do not depend on a trial's `min_child_samples`.
_SETTINGS = {"num_threads": 1, "verbose": -1, "feature_pre_filter": False}
# Beside a byte for each value, a dataset holds the rows' targets and weights, in LightGBM and again in Python.
_BYTES_BESIDE_A_ROW = 16


@dataclass(frozen=True)
class BinnedFold:
    """The datasets have weights, and get their target from each trial. A fold may have no `validation` rows."""

    inputs: TreeInputs
    training: "lightgbm.Dataset"
    validation: "lightgbm.Dataset | None"
    nbytes: int

    @classmethod
    def shared(cls, train: Examples, valid: Examples, max_bin: int) -> Self:
        """Return the bins that an earlier trial has left, or else new ones."""
        purpose = "bins", max_bin, valid.forms and valid.forms.key
        return train.form(purpose, lambda: cls.of(train, valid, max_bin))

    @classmethod
    def of(cls, train: Examples, valid: Examples, max_bin: int, inputs: TreeInputs | None = None) -> Self:
        """Nothing is learned from the validation rows. Trees that go on from earlier ones keep their `inputs`."""
        import lightgbm

        is_sampled = len(train) > _MOST_ROWS_AT_ONCE
        sample = train.features
        if is_sampled:
            sample = sample.take(np.sort(np.random.default_rng(0).choice(len(train), _ROWS_FOR_EDGES, replace=False)))
        inputs = inputs or TreeInputs.of(train.features, sample)
        edges = lightgbm.Dataset(
            inputs.matrix(sample),
            weight=None if is_sampled else train.weights,
            categorical_feature=inputs.categories,
            params=_SETTINGS | {"max_bin": max_bin},
        ).construct()
        training = _binned_like(edges, train, inputs) if is_sampled else edges
        validation = _binned_like(edges, valid, inputs) if len(valid) else None
        nbytes = (len(train) + len(valid)) * (len(inputs.kept) + _BYTES_BESIDE_A_ROW)
        return cls(inputs, training, validation, nbytes + len(inputs.kept) * max_bin * np.dtype(float).itemsize)


class _Batches:
    """A `lightgbm.Sequence`, through which LightGBM reads the matrix without its ever existing as a whole."""

    def __init__(self, features: Features, inputs: TreeInputs) -> None:
        self._features = features
        self._inputs = inputs
        self.batch_size = rows_in_a_batch(len(inputs.kept))

    def __len__(self) -> int:
        return len(self._features)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._inputs.matrix(self._features.take(rows))


def _binned_like(edges: "lightgbm.Dataset", examples: Examples, inputs: TreeInputs) -> "lightgbm.Dataset":
    import lightgbm

    lightgbm.Sequence.register(_Batches)
    batches: Any = _Batches(examples.features, inputs)
    return lightgbm.Dataset(batches, weight=examples.weights, reference=edges, params=edges.get_params()).construct()
