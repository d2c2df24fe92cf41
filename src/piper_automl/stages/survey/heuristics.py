"""The heuristics that `variants` in params.yaml can name. A new one is a function and an entry in `MODELS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRanker
from lightgbm.basic import LightGBMError
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from piper_automl.errors import PiperError, require_one_of
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.project import Params
from piper_automl.stages.survey.design import SIMPLE
from piper_automl.stages.train import learn_as_in_paper
from piper_automl.surrogate.flow import FLOW_FEATURES
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.structural import STRUCTURAL_FEATURES
from piper_automl.surrogate.surrogate import SHAPE_FEATURES, Surrogate

_NOT_OF_THE_TABLE = ("dataset", "structure", "log_loss", "accuracy", "cost", *SHAPE_FEATURES)
_FEATURES: dict[str, Callable[[pd.DataFrame], Sequence[str]]] = {
    "counts": lambda rows: STRUCTURAL_FEATURES,
    "flow": lambda rows: FLOW_FEATURES,
    "table": lambda rows: [name for name in rows.columns if name not in _NOT_OF_THE_TABLE],
}
_LABELS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "accuracy": lambda rows: rows["accuracy"],
    "rank": lambda rows: rows.groupby("dataset")["log_loss"].rank(ascending=False, pct=True),
}
_FOREST = {"n_estimators": 100, "min_samples_leaf": 10, "max_features": 0.5}
_EXTRA_TREES = _FOREST | {"min_samples_leaf": 5}
_GRADES = 30
# By default a ranker attends only to the top of a list, and far more to the very top.
_RANKER = {"label_gain": list(range(_GRADES + 1)), "lambdarank_truncation_level": 1000}
_RANKER |= {"n_estimators": 100, "learning_rate": 0.05, "num_leaves": 8, "n_jobs": 1, "verbose": -1}


@dataclass(frozen=True)
class Baseline:
    """A rule that gives some structures a value, and all others the same."""

    values: dict[str, float]
    otherwise: float = 0

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return np.array([self.values.get(structure, self.otherwise) for structure in rows["structure"]], float)


Heuristic = Surrogate | Baseline


def variants_in(params: Params) -> Params:
    """The entries of `variants`, after the paper's forest as the section `forest` sets it."""
    if "paper" in params["variants"]:
        raise PiperError("Take `paper` out of `variants`. That variant is made from the section `forest`")
    return {"paper": {"model": "paper", "settings": params["forest"]}, **params["variants"]}


@dataclass(frozen=True)
class Variant:
    """An entry of `variants`. `settings` are the model's arguments, and `search` those of `BestFirst`."""

    model: str
    features: Sequence[str] = ("counts", "flow")
    label: str = "rank"
    settings: dict[str, Any] = field(default_factory=dict)
    search: dict[str, Any] | None = None

    @classmethod
    def named(cls, name: str, params: Params) -> "Variant":
        require_one_of("The variant", name, entries := variants_in(params))
        try:
            variant = cls(**entries[name])
        except TypeError as error:
            raise PiperError(f"variants.{name} takes model, features, label, settings and search: {error}") from error
        require_one_of(f"variants.{name}.model", variant.model, MODELS)
        require_one_of(f"variants.{name}.label", variant.label, _LABELS)
        if not isinstance(variant.features, list | tuple):
            raise PiperError(f"variants.{name}.features must be a list, such as [counts, flow]")
        for kind in variant.features:
            require_one_of(f"Each of variants.{name}.features", kind, _FEATURES)
        return variant

    def learn(self, rows: pd.DataFrame, params: Params) -> Heuristic:
        try:
            return MODELS[self.model](rows, self, params)
        except (TypeError, ValueError, LightGBMError) as error:
            raise PiperError(f"Cannot train {self}: {error}") from error

    def columns(self, rows: pd.DataFrame) -> list[str]:
        return [name for kind in self.features for name in _FEATURES[kind](rows)]

    def surrogate(self, forest: Forest, rows: pd.DataFrame, params: Params) -> Surrogate:
        recipe, datasets = MetaFeatures(**params["meta_features"]), list(rows["dataset"].unique())
        return Surrogate(forest, self.columns(rows), recipe, self.label, datasets, learn_costs(rows, params))


def learn_costs(rows: pd.DataFrame, params: Params) -> Forest:
    regressor = RandomForestRegressor(10, min_samples_leaf=10, random_state=params["seed"])
    return Forest.from_sklearn(regressor.fit(rows[list(SHAPE_FEATURES)].to_numpy(float), np.log2(rows["cost"])))


def _paper(rows: pd.DataFrame, variant: Variant, params: Params) -> Surrogate:
    """It keeps the paper's labels, of the datasets that it may see."""
    own, features = read_meta_dataset()
    return learn_as_in_paper(own[own["dataset"].isin(rows["dataset"])], features, params | {"forest": variant.settings})


def _forest(rows: pd.DataFrame, variant: Variant, params: Params) -> Surrogate:
    regressor = RandomForestRegressor(**{"random_state": params["seed"], **_FOREST, **variant.settings})
    regressor.fit(rows[variant.columns(rows)].to_numpy(float), _LABELS[variant.label](rows))
    return variant.surrogate(Forest.from_sklearn(regressor), rows, params)


def _extra_trees(rows: pd.DataFrame, variant: Variant, params: Params) -> Surrogate:
    regressor = ExtraTreesRegressor(**{"random_state": params["seed"], **_EXTRA_TREES, **variant.settings})
    regressor.fit(rows[variant.columns(rows)].to_numpy(float), _LABELS[variant.label](rows))
    return variant.surrogate(Forest.from_sklearn(regressor), rows, params)


def _ranker(rows: pd.DataFrame, variant: Variant, params: Params) -> Surrogate:
    features, labels = rows[variant.columns(rows)].to_numpy(np.float32), _LABELS[variant.label](rows)
    ranker = LGBMRanker(**{"random_state": params["seed"], **_RANKER, **variant.settings})
    ranker.fit(features, (labels * _GRADES).round(), group=rows.groupby("dataset", sort=False).size())
    forest = Forest.from_lightgbm(ranker.booster_)
    # A ranker's scores have no unit, and a search weighs them against costs in the label's.
    scores = forest.predict(features)
    slope = labels.std() / scores.std() if scores.std() else 0
    return variant.surrogate(forest.scaled(slope, labels.mean() - slope * scores.mean()), rows, params)


def _best_on_average(rows: pd.DataFrame, variant: Variant, params: Params) -> Baseline:
    """Only the structures that every dataset has get a value of their own."""
    ranks = _LABELS["rank"](rows)
    means = ranks.groupby(rows["structure"]).agg(["mean", "size"])
    return Baseline(means.loc[means["size"] == means["size"].max(), "mean"].to_dict(), ranks.mean())


MODELS: dict[str, Callable[[pd.DataFrame, Variant, Params], Heuristic]] = {
    "paper": _paper,
    "forest": _forest,
    "extra-trees": _extra_trees,
    "ranker": _ranker,
    "random": lambda rows, variant, params: Baseline({}),
    "simple": lambda rows, variant, params: Baseline({SIMPLE: 1}),
    "best-on-average": _best_on_average,
}
