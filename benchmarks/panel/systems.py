"""Each system as a function that fits on a split. A peer may need its own environment."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks.panel.tables import Split

_WORDS_IN_TEXT = 2.5


@dataclass(frozen=True)
class Fit:
    """`predict` is for the test rows. `validation` is the loss that the system itself expects.

    `busy` is the share of the workers' time that went on trials, from the first one's start to the last one's end.
    """

    predict: Callable[[], np.ndarray]
    validation: float | None = None
    busy: float | None = None


def piper(split: Split, budget: float, cores: int, generators: bool = True, **settings) -> Fit:
    from piper_automl import PiperClassifier, PiperRegressor
    from piper_automl.operators.catalogues import CATALOGUES

    default = CATALOGUES["classification" if split.classes else "regression"]["default"]
    operators = "default" if generators else [each.name for each in default.operators if not each.is_generator]
    settings |= {"operators": operators, "n_jobs": cores, "random_state": split.seed}
    scoring = "roc_auc" if split.classes == 2 else "neg_log_loss"
    model = (
        PiperClassifier(budget, scoring=scoring, **settings) if split.classes else PiperRegressor(budget, **settings)
    )
    fit = _predicting(model.fit(split.X, split.y), split.X_test, split)
    board = model.leaderboard_
    span = board["elapsed"][board["seconds"] > 0].max() - (board["elapsed"] - board["seconds"]).min()
    return replace(fit, validation=(split.classes == 2) - model.best_score_, busy=board["seconds"].sum() / cores / span)


def catboost(split: Split, budget: float, cores: int) -> Fit:
    """At its defaults and to its end, told which columns are categories and which are text."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    both = pd.concat([split.X, split.X_test], ignore_index=True)
    words = [name for name, column in both.items() if column.dtype.kind not in "biufM"]
    for name, column in both.items():
        if column.dtype.kind == "M":
            both[name] = (column - column.min()).dt.total_seconds()
        elif name in words:
            both[name] = column.astype(object).fillna("").astype(str).astype(object)
    texts = [name for name in words if _is_text(split.X[name])]
    model = (CatBoostClassifier if split.classes else CatBoostRegressor)(
        cat_features=[name for name in words if name not in texts],
        text_features=texts or None,
        thread_count=cores,
        random_seed=split.seed,
        verbose=False,
        allow_writing_files=False,
    )
    return _predicting(model.fit(both[: len(split.X)], split.y), both[len(split.X) :], split)


def autogluon(split: Split, budget: float, cores: int, **options) -> Fit:
    from autogluon.tabular import TabularPredictor

    problem, metric = {0: ("regression", "rmse"), 2: ("binary", "roc_auc")}.get(
        split.classes, ("multiclass", "log_loss")
    )
    folder = tempfile.TemporaryDirectory()
    model = TabularPredictor("__target__", problem_type=problem, eval_metric=metric, path=folder.name, verbosity=0)
    model.fit(split.X.assign(__target__=split.y), time_limit=budget, num_cpus=cores, **options)

    def predict() -> np.ndarray:
        with folder:
            return _predicting(model, split.X_test, split).predict()

    return Fit(predict)


def lightgbm(split: Split, budget: float, cores: int) -> Fit:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return _plain((LGBMClassifier if split.classes else LGBMRegressor)(verbose=-1, n_jobs=cores, random_state=0), split)


def forest(split: Split, budget: float, cores: int) -> Fit:
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    trees = (RandomForestClassifier if split.classes else RandomForestRegressor)(n_jobs=cores, random_state=0)
    return _plain(make_pipeline(_encoding(ordinal, "passthrough"), trees), split)


def ridge(split: Split, budget: float, cores: int) -> Fit:
    """Of a number."""
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=200, sparse_output=False)
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return _plain(make_pipeline(_encoding(one_hot, scaled), RidgeCV()), split)


def _is_text(column: pd.Series) -> bool:
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    return not is_declared and column.dropna().astype(str).str.split().str.len().mean() >= _WORDS_IN_TEXT


def _encoding(of_levels, of_numbers):
    return make_column_transformer((of_levels, make_column_selector(dtype_include="category")), remainder=of_numbers)


def _plain(model, split: Split) -> Fit:
    """On numbers and categories, with a date as its time, month and day of the week."""
    columns = []
    for _, column in pd.concat([split.X, split.X_test], ignore_index=True).items():
        if column.dtype.kind == "M":
            columns += [(column - column.min()).dt.total_seconds(), column.dt.month, column.dt.day_of_week]
        else:
            is_number = column.dtype.kind in "biuf"
            columns.append(column.astype(float) if is_number else column.astype(str).astype("category"))
    both = pd.concat(columns, axis=1, ignore_index=True).add_prefix("column_")
    return _predicting(model.fit(both[: len(split.X)], split.y), both[len(split.X) :], split)


def _predicting(model, X: pd.DataFrame, split: Split) -> Fit:
    return Fit(lambda: np.asarray((model.predict_proba if split.classes else model.predict)(X)))


SYSTEMS = {
    "piper": piper,
    "piper-without-generators": partial(piper, generators=False),
    "catboost": catboost,
    "autogluon-default": partial(autogluon, presets="medium_quality"),
    # Its strongest preset without a GPU. Dynamic stacking would spend a quarter of the budget on a rehearsal.
    "autogluon-best": partial(autogluon, presets="best_v150", dynamic_stacking=False),
    "lightgbm": lightgbm,
    "forest": forest,
    "ridge": ridge,
}
# They would be imported on the system's clock.
LIBRARIES = {
    "autogluon": ("autogluon.tabular", "lightgbm", "catboost", "xgboost", "torch", "fastai.tabular.all"),
    "piper": ("piper_automl.estimators.classifier", "piper_automl.estimators.regressor"),
    "lightgbm": ("lightgbm",),
}
