"""One fit of TPOT under the paper's protocol, on the very operators and ranges that PIPER has."""

import time
import warnings
from functools import partial
from typing import Any

import joblib
import numpy as np
from ConfigSpace import ConfigurationSpace
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits
from tpot import TPOTEstimator
from tpot.search_spaces.nodes import EstimatorNode
from tpot.search_spaces.pipelines import ChoicePipeline, GraphSearchPipeline

from benchmarks.papers.plain_fit import plain_fit
from benchmarks.papers.runs import curves_of
from benchmarks.papers.splits import Split
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.search.optimizers.space import Setting

PAPER = CATALOGUES["classification"]["paper"]


class Transformer(TransformerMixin, BaseEstimator):
    def __init__(self, step: Step, seed: int) -> None:
        self.step = step
        self.seed = seed

    def fit(self, X: np.ndarray, y: Any = None) -> "Transformer":
        self.fitted_ = PAPER[self.step.operator].fit.build(dict(self.step.parameters), X, self.seed).fit(X)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.fitted_.transform(X)


class _Estimator(BaseEstimator):
    def __init__(self, step: Step, seed: int) -> None:
        self.step = step
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_Estimator":
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.fitted_ = plain_fit(PAPER[self.step.operator], self.step, X, labels, self.seed)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.fitted_(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class InnerEstimator(ClassifierMixin, _Estimator):
    """TPOT cross-fits every classifier in a graph, and then fits it once more on all rows."""


class LastEstimator(_Estimator):
    """Nothing reads its output on training rows, so it poses as a transformer and TPOT fits it only once."""

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, :0]


def run_tpot(split: Split, budget: float, seed: int, population: int) -> dict:
    """The clock starts once TPOT's workers are up and have imported their libraries."""
    cores = joblib.cpu_count()
    folds = np.full(len(split.y), -1)
    folds[split.valid] = 0
    with (
        warnings.catch_warnings(action="ignore"),
        LocalCluster(n_workers=cores, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        client.run(_quieten)
        search = TPOTEstimator(
            _graphs(seed),
            scorers=["accuracy"],
            scorers_weights=[1],
            classification=True,
            cv=PredefinedSplit(folds),
            population_size=population,
            max_time_mins=budget / 60,
            max_eval_time_mins=budget / 4 / 60,
            n_jobs=cores,
            client=client,
            random_state=seed,
        )
        started = time.time()
        try:
            evaluated = search.fit(split.X, split.y).evaluated_individuals.dropna(subset="accuracy_score")
        except Exception as error:  # TPOT has no class of its own for this.
            if not str(error).startswith("No individuals could be evaluated"):
                raise
            return {"trials": 0, "validation": [], "test": [], "notes": {"reason": "no pipeline finished"}}
    answers = []
    for _, row in evaluated.sort_values("Completed Timestamp").iterrows():
        if not answers or 1 - row["accuracy_score"] < answers[-1][1]:
            answers.append((row["Completed Timestamp"] - started, 1 - row["accuracy_score"], row["Individual"]))

    def test_error(individual: Any) -> float:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            fitted = individual.export_pipeline().fit(split.X[split.train], split.y[split.train])
            return float((fitted.predict(split.X_test) != split.y_test).mean())

    notes = {"population": population}
    return {"trials": len(evaluated), **curves_of(answers, budget, test_error), "notes": notes}


def _graphs(seed: int) -> GraphSearchPipeline:
    """Graphs of up to 8 operators, whose inner estimators are cross-fitted on 3 folds as ours are."""
    last = ChoicePipeline([_node(LastEstimator, operator, seed) for operator in PAPER.for_symbol("e")])
    wrappers = {"t": Transformer, "e": InnerEstimator}
    inner = ChoicePipeline([_node(wrappers[operator.symbol], operator, seed) for operator in PAPER.operators])
    return GraphSearchPipeline(last, inner_search_space=inner, max_size=8, cross_val_predict_cv=3)


def _node(wrapper: type, operator: Operator, seed: int) -> EstimatorNode:
    # TPOT tells pipelines apart by their classes' names and their variables, so the operator has to be a variable.
    variables = ConfigurationSpace({operator.name: [operator.name], **dict.fromkeys(operator.ranges, (0.0, 1.0))})
    return EstimatorNode(wrapper, variables, partial(_arguments, operator.name, seed))


def _arguments(name: str, seed: int, variables: dict[str, Any]) -> dict[str, Any]:
    positions = {parameter: float(variables[parameter]) for parameter in PAPER[name].ranges}
    return {"step": Setting(PAPER[name], positions).step, "seed": seed}


def _quieten() -> None:
    warnings.simplefilter("ignore")
