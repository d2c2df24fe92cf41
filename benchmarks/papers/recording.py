"""Each (pipeline, size) of the poster's space, measured the first time that a replay asks for it and then kept."""

import csv
import math
import time
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.papers.plain_fit import plain_fit
from benchmarks.papers.poster_space import ESTIMATORS, SCALERS, SELECTORS, TRANSFORMERS
from benchmarks.papers.splits import Split
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.search.optimizers.space import Selection
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.validation.samples import stratified_sample

_SEED = 0
_ROWS_FOR_TRAINING_LOSS = 1000


@dataclass(frozen=True)
class Record:
    """Losses are 1 - AUROC, and infinite for a failure. `cost` is the CPU seconds of fitting and validating alone."""

    validation: float
    test: float
    training: float
    cost: float


@dataclass(frozen=True)
class _Features:
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    cost: float


class Recording:
    """The engine shows no transformer the labels, and selectors need them, so this fits the four stages itself.

    Pipelines share the work of their first stages here, but each is charged for all of it.
    """

    def __init__(self, path: Path, split: Split) -> None:
        self._path = path
        self._split = split
        self._records: dict[tuple[str, int], Record] = {}
        self._by_columns: dict[tuple, Record] = {}
        self._scaled = lru_cache(32)(self._scale)
        self._transformed = lru_cache(96)(self._transform)
        self._rows = lru_cache(None)(lambda size: split.train[stratified_sample(split.y[split.train], size, _SEED)])
        if path.exists():
            whole_lines = path.read_text().rpartition("\n")[0].splitlines()  # A kill may have cut the last one short.
            path.write_text("".join(f"{line}\n" for line in whole_lines))
            for pipeline, size, *values in csv.reader(whole_lines[1:]):
                self._records[pipeline, int(size)] = Record(*map(float, values))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("pipeline,rows,validation,test,training,cost\n")

    def get(self, selection: Selection, size: int) -> Record:
        key = "".join(map(str, selection)), size
        if key not in self._records:
            with unchecked_and_quiet():
                values = [round(value, 5) for value in astuple(self._measure(selection, size))]
            self._records[key] = Record(*values)
            with self._path.open("a") as file:
                file.write(",".join(map(str, [*key, *values])) + "\n")
        return self._records[key]

    def _measure(self, selection: Selection, size: int) -> Record:
        scaler, transformer, selector, estimator = selection
        started, earlier_stages = time.process_time(), 0
        try:
            features = self._transformed(scaler, transformer, size)
            started, earlier_stages = time.process_time(), features.cost
            chosen = SELECTORS[selector].fit.build({}, features.train, _SEED).fit(features.train, self._labels(size))
            columns = chosen.get_support() if selector else np.ones(features.train.shape[1], dtype=bool)
            cost = earlier_stages + time.process_time() - started
            # Many selectors keep the same columns.
            key = scaler, transformer, columns.tobytes(), estimator, size
            if key not in self._by_columns:
                self._by_columns[key] = self._estimate(ESTIMATORS[estimator], features, columns, size)
            return replace(self._by_columns[key], cost=cost + self._by_columns[key].cost)
        except ValueError:
            return Record(math.inf, math.inf, math.inf, earlier_stages + time.process_time() - started)

    def _estimate(self, operator: Operator, features: _Features, columns: np.ndarray, size: int) -> Record:
        split, labels, started = self._split, self._labels(size), time.process_time()
        probabilities = plain_fit(operator, Step(operator.name), features.train[:, columns], labels, _SEED)

        def loss(rows: np.ndarray, truth: np.ndarray) -> float:
            return 1 - roc_auc_score(truth, probabilities(rows[:, columns])[:, 1])

        validation = loss(features.valid, split.y[split.valid])
        cost = time.process_time() - started
        some = stratified_sample(labels, _ROWS_FOR_TRAINING_LOSS, _SEED)
        return Record(validation, loss(features.test, split.y_test), loss(features.train[some], labels[some]), cost)

    def _scale(self, scaler: int, size: int) -> _Features:
        split = self._split
        return _through(SCALERS[scaler], _Features(split.X[self._rows(size)], self._valid, split.X_test, 0))

    def _transform(self, scaler: int, transformer: int, size: int) -> _Features:
        return _through(TRANSFORMERS[transformer], self._scaled(scaler, size))

    def _labels(self, size: int) -> np.ndarray:
        return self._split.y[self._rows(size)]

    @cached_property
    def _valid(self) -> np.ndarray:
        return self._split.X[self._split.valid]


def _through(operator: Operator, features: _Features) -> _Features:
    started = time.process_time()
    fitted = operator.fit.build({}, features.train, _SEED).fit(features.train)
    train, valid = fitted.transform(features.train), fitted.transform(features.valid)
    cost = features.cost + time.process_time() - started
    return _Features(train, valid, fitted.transform(features.test), cost)
