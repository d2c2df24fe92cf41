"""Cheap experiments on a sample of a table: how much of a quick model's errors each maker and family would explain."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from scipy import linalg, sparse

from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.generators import arithmetic
from piper_automl.operators.generators.aggregates import AGGREGATES
from piper_automl.operators.generators.crosses import CROSSES
from piper_automl.operators.generators.dates import DATES
from piper_automl.operators.generators.keys import keys_of
from piper_automl.operators.generators.lookup import mixed
from piper_automl.operators.generators.screen import LEAST_GAIN, Screen, binned
from piper_automl.operators.generators.words import WORDS
from piper_automl.operators.operator import Catalogue, Fidelity, Job
from piper_automl.problems.problem import Problem
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread
from piper_automl.validation.table import Table

# Raise this when a change to the code changes the values. A surrogate records it, and so does the record.
VERSION = 1

MAKERS = ("Dates", "Aggregates", "Crosses", "Words", "TargetMeans", "Combinations", "Arithmetic")
FAMILIES = ("linear", "smooth", "neighbours")
PROBES = (
    *("probe_error", "probe_skew", "probe_columns"),
    *(f"probe_{name}" for name in (*MAKERS, *FAMILIES)),
    *(f"probe_{name}_lag" for name in FAMILIES),
)

# These bound the cost, which is a few tenths of a second.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _MOST_CHARACTERS = 40, 5000, 400_000, 1_200_000
_MOST_COLUMNS, _MOST_KEYS, _MOST_TO_PAIR, _MOST_LANDMARKS = 60, 30, 7, 1000
_NEIGHBOURS, _RIDGE = 4, 0.1


def require_version(version: int) -> None:
    """Of the probes that a stored surrogate learned from."""
    if version != VERSION:
        raise PiperError(f"Its probes are of version {version}, and this PIPER computes {VERSION}")


def probe(table: Table) -> dict[str, float]:
    """What does not apply to the table is NaN. For a maker or a family, a value is the root of the share explained."""
    found, sample, problem = dict.fromkeys(PROBES, np.nan), _sample(table), table.problem
    if len(sample) < _FEWEST_ROWS:
        return found
    # Errors on two folds would cancel, since each model has learned the other's rows.
    train, judged = (sample.take(half) for half in np.array_split(np.arange(len(sample)), 2))
    with one_thread(), unchecked_and_quiet():
        screen = Screen([(train, judged)], problem)
        taught, target = (problem.statistics(each.target)[:, : len(screen.errors)] for each in (train, judged))
        taught, target = taught - taught.mean(axis=0), target - target.mean(axis=0)
        screen.errors = _errors_when_scaled(target - screen.errors.T, target).T
        values = _of_makers(judged, screen, problem) | _of_families(train, taught, judged, target, screen)
    # Three digits are the same on every machine.
    return found | {f"probe_{name}": round(float(value), 3) for name, value in values.items() if np.isfinite(value)}


def _sample(table: Table) -> Examples:
    cells = min(table.encoder.width, 200) * np.clip(table.problem.outputs - 1, 1, 3)
    characters = sum(block.cell_length for block in table.encoder.blocks) + 1
    count = int(np.clip(min(_MOST_CELLS / cells, _MOST_CHARACTERS / characters), _FEWEST_ROWS, _MOST_ROWS))
    weights = table.learning_weights
    rows = np.random.default_rng(0).permutation(len(table) if weights is None else np.flatnonzero(weights))[:count]
    return Examples(table.features().take(rows), table.target[rows], None)


def _of_makers(judged: Examples, screen: Screen, problem: Problem) -> dict[str, float]:
    features, values = judged.features, {}
    keys = [key.hashes(features) for key in keys_of(features) if key.kind != "number"][:_MOST_KEYS]
    cells: dict[str, Iterable[np.ndarray]] = {
        "TargetMeans": keys,
        "Combinations": (mixed(*pair) for pair in combinations(keys[:_MOST_TO_PAIR], 2)),
        "Arithmetic": arithmetic.candidates(screen, _MOST_TO_PAIR - 1).values(),
    }
    for maker in Catalogue((DATES, AGGREGATES, CROSSES, WORDS)).for_blocks(features.blocks).operators:
        made = maker.fit(Job(maker.defaults, [(judged, judged)], problem, 0, Fidelity())).outputs[0]
        if sparse.issparse(made):
            values[maker.name] = max(
                _agreement(screen.errors.T, _of_like_rows(sparse.csr_array(made), screen.errors.T)), 0
            )
        else:
            cells[maker.name] = map(binned, made.T[:_MOST_COLUMNS])
    gains = {name: max(map(screen.gain, each), default=np.nan) for name, each in cells.items()}
    return values | {name: np.sqrt(max(gain - LEAST_GAIN, 0) / len(judged)) for name, gain in gains.items()}


def _of_like_rows(made: sparse.csr_array, errors: np.ndarray) -> np.ndarray:
    """For each row, the sum of the others' errors, by how much more they share with it than rows do as a rule."""
    mean, slopes = made.mean(axis=0), made.T @ errors
    with_itself = made.multiply(made).sum(axis=1) - 2 * (made @ mean) + mean @ mean
    return made @ slopes - mean @ slopes - with_itself[:, None] * errors


def _of_families(
    train: Examples, taught: np.ndarray, judged: Examples, target: np.ndarray, screen: Screen
) -> dict[str, float]:
    errors, used = screen.errors.T, np.argsort(-screen.importance, kind="stable")[:_MOST_COLUMNS]
    shares = (importance := screen.importance[used] + 1e-12) / importance.sum()
    values = {
        "error": np.log((errors**2).sum() / (target**2).sum()),
        "skew": np.cbrt((target[:, 0] ** 3).mean() / target[:, 0].std() ** 3),
        "columns": -shares @ np.log(shares),
    }
    columns = _squashed(np.vstack([train.features.dense[:, used], judged.features.dense[:, used]])) * shares**0.25
    by_family = _predictions(columns[: len(train)], columns[len(train) :], taught)
    for name, predictions in zip(FAMILIES, by_family, strict=True):
        own = _errors_when_scaled(predictions, target)
        values[name] = _agreement(errors, errors - own)
        values[f"{name}_lag"] = np.log((own**2).sum() / (errors**2).sum())
    return values


def _errors_when_scaled(predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Otherwise most of them would be a model's overfitting, which anything explains."""
    predictions = predictions - predictions.mean(axis=0)
    return target - predictions * max((predictions * target).sum() / ((predictions**2).sum() or 1), 0)


def _agreement(errors: np.ndarray, told: np.ndarray) -> float:
    return float(np.corrcoef(errors.ravel(), told.ravel())[0, 1])


def _squashed(columns: np.ndarray) -> np.ndarray:
    low, middle, high = np.quantile(columns, [0.05, 0.5, 0.95], axis=0)
    return np.tanh((columns - middle) / np.where(high > low, high - low, columns.std(axis=0) * 4 + 1e-30))


def _predictions(train: np.ndarray, others: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of a ridge, a kernel ridge and the nearest neighbours."""
    centred = train - (mean := train.mean(axis=0))
    slopes = linalg.solve(centred.T @ centred + _RIDGE * np.eye(len(mean)), centred.T @ target)
    train, target = train[:_MOST_LANDMARKS], target[:_MOST_LANDMARKS]
    within, to_others = (_distances(rows, train) for rows in (train, others))
    width = 2 * within.mean() + 1e-30
    duals = linalg.solve(np.exp(-within / width) + _RIDGE * np.eye(len(train)), target, assume_a="pos")
    nearest = np.argpartition(to_others, _NEIGHBOURS)[:, :_NEIGHBOURS]
    return np.array([(others - mean) @ slopes, np.exp(-to_others / width) @ duals, target[nearest].mean(axis=1)])


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt(((rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T).clip(0))
