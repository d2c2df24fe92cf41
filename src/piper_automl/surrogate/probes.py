"""Probes: cheap experiments on a sample of a table, which show what kinds of pipeline would pay on it.

Each measures how much of a quick model's errors something explains: a feature generator, or a small model of another
kind. A generator declares its own probe.
"""

import numpy as np
from scipy import linalg

from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.screen import MOST_STATISTICS, Screen
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.problems.problem import Problem
from piper_automl.surrogate.similarity import OPERATORS
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread
from piper_automl.validation.table import Table

# Raise this when a change to the code changes the values. Surrogates and the stored predictions record it.
VERSION = 1

PROBED_GENERATORS = tuple(name for name, operator in OPERATORS.items() if operator.probe)
# A ridge regression, a kernel ridge regression and the nearest neighbours stand for these groups of learners.
_SMALL_MODELS = ("linear", "smooth", "neighbours")
# A name that ends in "lag" is the logarithm of that small model's squared error over the quick model's.
PROBES = (
    "probe_error",
    "probe_skew",
    "probe_columns",
    *(f"probe_{name}" for name in (*PROBED_GENERATORS, *_SMALL_MODELS)),
    *(f"probe_{name}_lag" for name in _SMALL_MODELS),
)

# On fewer rows, every probe would be noise.
_FEWEST_ROWS = 40
# These bound the cost of all probes, which is a few tenths of a second.
_MOST_ROWS = 5000
_MOST_CELLS = 400_000
_MOST_CHARACTERS = 1_200_000
_MOST_COLUMNS = 60
_MOST_LANDMARKS = 1000
# The small models are not tuned, so their settings are middling ones.
_NEIGHBOURS = 4
_RIDGE = 0.1


def require_version(version: int) -> None:
    """Check the version of the probes that a stored surrogate learned from."""
    if version != VERSION:
        raise PiperError(f"Its probes are of version {version}, and this PIPER computes {VERSION}")


def probe(table: Table) -> dict[str, float]:
    """A probe that does not apply to the table is NaN. Most values are the root of the share that is explained."""
    found = dict.fromkeys(PROBES, np.nan)
    sample = _sample(table)
    problem = table.problem
    if len(sample) < _FEWEST_ROWS:
        return found
    # Errors on two folds would cancel, since each model has learned the other's rows.
    train, judged = (sample.take(half) for half in np.array_split(np.arange(len(sample)), 2))
    with one_thread(), unchecked_and_quiet():
        screen = Screen([(train, judged)], problem)
        train_target, target = (problem.statistics(each.target)[:, : len(screen.errors)] for each in (train, judged))
        train_target, target = train_target - train_target.mean(axis=0), target - target.mean(axis=0)
        screen.errors = _errors_when_scaled(target - screen.errors.T, target).T
        values = _of_generators(judged, screen, problem) | _of_small_models(train, train_target, judged, target, screen)
    # Three digits are the same on every machine.
    return found | {f"probe_{name}": round(float(value), 3) for name, value in values.items() if np.isfinite(value)}


def _sample(table: Table) -> Examples:
    cells = min(table.encoder.width, 200) * np.clip(table.problem.outputs - 1, 1, MOST_STATISTICS)
    characters = sum(block.cell_length for block in table.encoder.blocks) + 1
    count = int(np.clip(min(_MOST_CELLS / cells, _MOST_CHARACTERS / characters), _FEWEST_ROWS, _MOST_ROWS))
    weights = table.learning_weights
    rows = np.random.default_rng(0).permutation(len(table) if weights is None else np.flatnonzero(weights))[:count]
    return Examples(table.features().take(rows), table.target[rows], None)


def _of_generators(judged: Examples, screen: Screen, problem: Problem) -> dict[str, float]:
    return {
        name: operator.probe(Job(operator.defaults, [(judged, judged)], problem, 0, Fidelity()), screen)
        for name, operator in OPERATORS.items()
        if operator.probe and operator.suits(judged.features.blocks)
    }


def _of_small_models(
    train: Examples, train_target: np.ndarray, judged: Examples, target: np.ndarray, screen: Screen
) -> dict[str, float]:
    errors = screen.errors.T
    used = np.argsort(-screen.importance, kind="stable")[:_MOST_COLUMNS]
    importance = screen.importance[used] + 1e-12
    shares = importance / importance.sum()
    values = {
        "error": np.log((errors**2).sum() / (target**2).sum()),
        "skew": np.cbrt((target[:, 0] ** 3).mean() / target[:, 0].std() ** 3),
        "columns": -shares @ np.log(shares),
    }
    columns = _squashed(np.vstack([train.features.dense[:, used], judged.features.dense[:, used]])) * shares**0.25
    by_model = _predictions(columns[: len(train)], columns[len(train) :], train_target)
    for name, predictions in zip(_SMALL_MODELS, by_model, strict=True):
        own = _errors_when_scaled(predictions, target)
        values[name] = np.corrcoef(errors.ravel(), (errors - own).ravel())[0, 1]
        values[f"{name}_lag"] = np.log((own**2).sum() / (errors**2).sum())
    return values


def _errors_when_scaled(predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Scale the predictions to fit best. Otherwise most errors would be overfitting, which anything explains."""
    predictions = predictions - predictions.mean(axis=0)
    return target - predictions * max((predictions * target).sum() / ((predictions**2).sum() or 1), 0)


def _squashed(columns: np.ndarray) -> np.ndarray:
    low, middle, high = np.quantile(columns, [0.05, 0.5, 0.95], axis=0)
    return np.tanh((columns - middle) / np.where(high > low, high - low, columns.std(axis=0) * 4 + 1e-30))


def _predictions(train: np.ndarray, others: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the predictions of each of the small models for the other rows."""
    mean = train.mean(axis=0)
    centred = train - mean
    slopes = linalg.solve(centred.T @ centred + _RIDGE * np.eye(len(mean)), centred.T @ target)
    train, target = train[:_MOST_LANDMARKS], target[:_MOST_LANDMARKS]
    within, to_others = (_distances(rows, train) for rows in (train, others))
    width = 2 * within.mean() + 1e-30
    duals = linalg.solve(np.exp(-within / width) + _RIDGE * np.eye(len(train)), target, assume_a="pos")
    nearest = np.argpartition(to_others, _NEIGHBOURS)[:, :_NEIGHBOURS]
    return np.array([(others - mean) @ slopes, np.exp(-to_others / width) @ duals, target[nearest].mean(axis=1)])


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt(((rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T).clip(0))
