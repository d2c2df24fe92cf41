"""The Gaussian process: the gradient that it learns by, what it learns, and how it is served."""

import numpy as np
import onnxruntime
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from support import model_of, quick

from piper_automl import PiperRegressor
from piper_automl.operators.learners import kernel_solutions
from piper_automl.operators.learners.gaussian_process import ProcessClassifier, ProcessRegressor
from piper_automl.operators.learners.kernel_learning import LeaveOneOut
from piper_automl.operators.learners.kernel_solutions import solution_for
from piper_automl.operators.learners.kernel_space import KernelInputs
from piper_automl.operators.learners.kernels import KernelRegressor

SHAPES = {
    "gaussian": lambda distances: np.exp(-(distances**2)),
    "matern": lambda distances: (1 + distances) * np.exp(-distances),
    "laplace": lambda distances: np.exp(-distances),
}


def error_of(machine, X, y, new, truth):
    return np.sqrt(np.mean((machine.fit(X, y).predict(new) - truth) ** 2))


@pytest.mark.parametrize("classes", [0, 2, 3], ids=["numbers", "two classes", "three classes"])
def test_the_gradient_is_that_of_fitting_without_each_row_in_turn(classes):
    random, rows = np.random.default_rng(classes), np.arange(12)
    X = np.column_stack([random.normal(size=(12, 2)), rows % 2])
    weights = random.uniform(0.5, 2, 12)
    labels = rows % classes if classes else None
    targets = (2 * np.eye(classes) - 1)[labels][:, int(classes == 2) :] if classes else random.normal(size=(12, 1))
    inputs = KernelInputs.of(X)
    standard = inputs.standardized(X)
    loss = LeaveOneOut(inputs, list(SHAPES), standard, targets, labels, weights)
    start = {name: each + random.normal(0, 0.2, each.shape) for name, each in loss.start(2, random).items()}

    def total(parameters):
        spaces, shares, ridge = loss.kernel(parameters)
        gram = np.diag(ridge / weights)
        for shape, space, share in zip(SHAPES.values(), spaces, shares, strict=True):
            points = space.mixed(space.stretched(standard, inputs.steps(standard)))
            gram += share * shape(cdist(points, points))
        mean = targets.mean(axis=0)
        others = [rows != row for row in rows]
        solved = [np.linalg.solve(gram[kept][:, kept], targets[kept] - mean) for kept in others]
        predicted = mean + np.array([gram[row, others[row]] @ solved[row] for row in rows])
        if not classes:
            return len(rows) / 2 * np.log(weights @ (predicted - targets)[:, 0] ** 2)
        logits = np.exp(parameters["sharpness"]) * (np.hstack([-predicted, predicted]) if classes == 2 else predicted)
        return -weights @ log_softmax(logits, axis=1)[rows, labels]

    for name, slopes in loss.gradient(start, rows).items():
        direction = random.normal(size=slopes.shape)
        above, below = (total(start | {name: start[name] + step * direction}) for step in (1e-6, -1e-6))
        assert np.vdot(slopes, direction) == pytest.approx((above - below) / 2e-6, rel=0.01, abs=2e-3), name


def test_it_finds_the_few_columns_that_matter_and_the_scale_of_a_skewed_one():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 8))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2]
    X[:, 2] = np.exp(X[:, 2])
    data = X[:400], y[:400] + random.normal(0, 0.05, 400), X[400:], y[400:]
    assert error_of(ProcessRegressor(), *data) < min(0.3, 0.6 * error_of(KernelRegressor(refinements=2), *data))


def test_it_smooths_noise_away_even_where_each_row_has_a_copy():
    random = np.random.default_rng(0)
    X, new = random.uniform(-2, 2, (2, 200, 2))
    y = X[:, 0] + random.normal(0, 0.5, 200)
    assert error_of(ProcessRegressor(), np.tile(X, (2, 1)), np.tile(y, 2), new, new[:, 0]) < 0.2


def test_a_long_training_on_a_target_without_noise_is_nearly_exact():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.sin(2 * X[:, 0]) + X.prod(axis=1)
    machine = ProcessRegressor("gaussian+gaussian+matern+laplace", effort=4)
    assert error_of(machine, X[:200], y[:200], X[200:], y[200:]) < 0.01


def test_it_tells_classes_apart_along_directions_that_are_no_columns():
    X = np.random.default_rng(0).normal(size=(900, 6))
    y = np.digitize(np.abs(X.sum(axis=1)), [1, 2.4])
    margins = ProcessClassifier(effort=2).fit(X[:400], y[:400]).decision_function(X[400:])
    assert (margins.argmax(axis=1) == y[400:]).mean() > 0.85


@pytest.mark.parametrize("rows", [100, 101, 180, 182, 330, 331, 600, 1500])
def test_pieces_stay_within_their_size_and_agree_with_the_exact_sum_of_kernels(rows, monkeypatch):
    monkeypatch.setattr(kernel_solutions, "MOST_ROWS", 100)
    X = np.random.default_rng(rows).uniform(-1, 1, (rows + 50, 2))
    shares, y = np.array([0.7, 0.3]), np.sin(3 * X[:rows, :1]) + X[:rows, 1:]
    points = np.hstack([X * shares[0] ** 0.5, 2 * X * shares[1] ** 0.5]).astype(np.float32)
    solution = solution_for(points[:rows], y, np.full(rows, 0.01), "matern+laplace", tuple(shares.tolist()))
    assert max(len(piece.points) for piece in solution.pieces) <= 100

    distances = cdist(X, X[:rows])
    gram = shares[0] * SHAPES["matern"](distances) + shares[1] * SHAPES["laplace"](2 * distances)
    exact = gram[rows:] @ np.linalg.solve(gram[:rows] + 0.01 * np.eye(rows), y - y.mean()) + y.mean()
    assert np.abs(solution.predict(points[rows:]) - exact).mean() < (1e-3 if rows == 100 else 0.01)


def test_a_compact_copy_holds_no_row_and_goes_into_onnx(tmp_path):
    X = np.random.default_rng(0).uniform(-2, 2, (500, 3))
    y = np.sin(X[:, 0]) * X[:, 1]
    full = quick(PiperRegressor, operators="GaussianProcess", max_trials=1, n_jobs=1).fit(X[:300], y[:300])
    small = full.compact()
    assert model_of(full).info.composition.row_keepers == ["GaussianProcess"]
    assert not model_of(small).info.composition.row_keepers and small.score(X[300:], y[300:]) > 0.98
    small.to_onnx(path := tmp_path / "model.onnx")
    served = onnxruntime.InferenceSession(path).run(["prediction"], {"X": X[300:]})[0]
    assert served == pytest.approx(small.predict(X[300:]), abs=1e-5)
