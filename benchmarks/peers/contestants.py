"""Each system behind one interface. They run in environments of their own, so each imports its own libraries.

A constructor imports, and is not timed. Labels are whole numbers from 0, and every class is among the training rows.
"""

import os
import pickle
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

CORES = len(os.sched_getaffinity(0))
_MOST_ROWS_FOR_TPOTS_FOLDS = 4000
SCORERS = {"accuracy": "accuracy", "log_loss": "neg_log_loss"}


class Contestant:
    def __init__(self, budget: float, metric: str, seed: int) -> None:
        self.budget, self.metric, self.seed = budget, metric, seed
        self.model = self.build()

    def build(self):
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.model.fit(X, y)

    def deploy(self) -> int:
        """Get ready to predict as fast as the system's manual advises, and return the bytes of the saved model."""
        return len(pickle.dumps(self.model))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.model.predict(X))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray | None:
        return np.asarray(self.model.predict_proba(X)) if hasattr(self.model, "predict_proba") else None


class Piper(Contestant):
    def build(self):
        from piper_automl import PiperClassifier

        return PiperClassifier(self.budget, scoring=SCORERS[self.metric], n_jobs=CORES, random_state=self.seed)

    def deploy(self) -> int:
        self.model.save("model.piper")
        return Path("model.piper").stat().st_size


class AutoGluon(Contestant):
    """Its default preset."""

    options = (("presets", "medium_quality"),)

    def build(self):
        from autogluon.tabular import TabularPredictor

        # It would import these on its own clock.
        for library in ("lightgbm", "catboost", "xgboost", "torch", "fastai.tabular.all"):
            import_module(library)
        return TabularPredictor

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        # Left to guess, it takes 100 classes for a regression.
        problem = "binary" if y.max() == 1 else "multiclass"
        self.model = self.model("__label__", problem_type=problem, eval_metric=self.metric, path="fitted", verbosity=1)
        self.model.fit(X.assign(__label__=y), time_limit=self.budget, num_cpus=CORES, **dict(self.options))

    def deploy(self) -> int:
        self.model = self.model.clone_for_deployment("deployed", return_clone=True)
        self.model.persist(max_memory=None)
        return self.model.disk_usage()


class BestAutoGluon(AutoGluon):
    """Its strongest preset without a GPU. Dynamic stacking would spend a quarter of the budget on a rehearsal."""

    options = (("presets", "best_v150"), ("dynamic_stacking", False))


class Flaml(Contestant):
    def build(self):
        from flaml import AutoML

        settings = {"time_budget": self.budget, "metric": self.metric, "n_jobs": CORES, "seed": self.seed}
        return AutoML(task="classification", verbose=0, **settings)

    def deploy(self) -> int:
        """Without the state of the search, which holds the training rows."""
        return len(pickle.dumps(self.model.model))


class Tpot(Contestant):
    def build(self):
        from sklearn.pipeline import make_pipeline
        from tpot import TPOTClassifier

        search = TPOTClassifier(
            "linear",
            scorers=[SCORERS[self.metric]],
            cv=5,
            max_time_mins=self.budget / 60,
            max_eval_time_mins=self.budget / 4 / 60,
            n_jobs=CORES,
            random_state=self.seed,
        )
        return make_pipeline(_to_numbers(), search)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        from sklearn.model_selection import StratifiedShuffleSplit

        # With five folds of a larger table, none of its pipelines finishes in a minute.
        if len(y) > _MOST_ROWS_FOR_TPOTS_FOLDS:
            self.model[-1].cv = StratifiedShuffleSplit(1, test_size=0.2, random_state=self.seed)
        super().fit(X, y)

    def deploy(self) -> int:
        self.model.steps[-1] = "found", self.model[-1].fitted_pipeline_
        return super().deploy()


class Forest(Contestant):
    def build(self):
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.pipeline import make_pipeline

        return make_pipeline(_to_numbers(), RandomForestClassifier(n_jobs=CORES, random_state=self.seed))


def _to_numbers():
    """For systems that take neither categories nor gaps."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder

    return make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
