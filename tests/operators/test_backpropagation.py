"""The backpropagation that both networks share, against finite differences of the forward pass that predicts."""

import numpy as np
import pytest

from piper_automl.operators.learners.backpropagation import Backpropagation
from piper_automl.operators.learners.layers import Layers, LayerSizes, Relu, Silu, forward

ROWS = 16


@pytest.mark.parametrize(
    ("sizes", "activation"),
    [
        (LayerSizes([8, 8, 2], plain=5), Relu()),
        (LayerSizes([8, 8, 2], plain=2, numbers=3, categories=2, vectors=5), Silu()),
        (LayerSizes([8, 1], plain=0, categories=1, vectors=5), Silu()),
    ],
    ids=["plain columns", "all embeddings", "categories alone"],
)
def test_each_parameter_has_the_slope_of_the_outputs_and_a_step_goes_against_it(sizes, activation):
    random = np.random.default_rng(0)
    layers = Layers(sizes)
    layers.values[:] = random.normal(0, 0.2, len(layers.values))
    scaled = random.normal(size=(ROWS, sizes.numbers + sizes.plain)).astype(np.float32)
    categories = random.integers(5, size=(ROWS, sizes.categories))
    error = random.normal(size=(ROWS, sizes.widths[-1])).astype(np.float32)
    before = layers.values.astype(float)

    def total(values):
        moved = Layers(sizes, values)
        embedded = moved.embedded(scaled, categories, np.cos(moved.angles(scaled[:, : sizes.numbers])))
        return (forward(embedded, moved.gated_weights, moved.biases, activation) * error).sum()

    # Gates and frequencies are stored on a smaller scale than they act on, which makes them learn faster.
    scales = Layers(sizes, np.ones(len(before)))
    scales.gates[:] = 6
    scales.frequencies[:] = 2 * np.pi
    measured = np.array([total(before + step) - total(before - step) for step in 1e-6 * np.eye(len(before))]) / 2e-6

    training = Backpropagation(layers, activation, 0, random)
    training.forward(scaled, categories)
    training.backward(error)
    assert training.gradient.values * scales.values == pytest.approx(measured, rel=1e-3, abs=1e-4)
    training.descend(rate=0.01, decay=0)
    is_clear = np.abs(measured) > 1e-3
    assert is_clear.mean() > 0.6 and (np.sign(before - layers.values) == np.sign(measured))[is_clear].all()
