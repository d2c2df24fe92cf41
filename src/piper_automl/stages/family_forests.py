"""The surrogates of the family grammar that params.yaml names under `families.forests`, and how each is trained."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor

from piper_automl.errors import PiperError, require_integer, require_one_of
from piper_automl.stages.features import NOT_FEATURES
from piper_automl.stages.project import FAMILY_FORESTS, Params, require_name_for_alias
from piper_automl.surrogate.by_name import FILE_NAME
from piper_automl.surrogate.family_surrogate import FEATURE_GROUPS, PYMFE, FamilySurrogate, group_of
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures

LABEL = "quality"
_GROUPS = (*FEATURE_GROUPS, PYMFE)
_MODELS = {"forest": "A random forest", "lightgbm": "LightGBM"}
_TABLES = {"all": "all labelled tables", "datasets": "the tables of `datasets` alone"}
# Many small trees at a slow rate, since there are few tables to learn from.
_BOOSTING: Params = {"n_estimators": 200, "learning_rate": 0.04, "num_leaves": 15, "colsample_bytree": 0.4}
_REPEATABLE: Params = {"deterministic": True, "n_jobs": 1, "verbose": -1}


@dataclass(frozen=True)
class FamilyForest:
    """An entry of `families.forests`. Its `settings` are the model's arguments, beyond those of `families.forest`."""

    model: str = "forest"
    tables: str = "all"
    features: Sequence[str] = _GROUPS
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_one_of("model", self.model, _MODELS)
        require_one_of("tables", self.tables, _TABLES)
        for group in self.features if isinstance(self.features, list | tuple) else [str([self.features])]:
            require_one_of("Each entry of the list `features`", group, _GROUPS)

    @property
    def description(self) -> str:
        return (
            f"{_MODELS[self.model]} that predicts the quality of a structure of families, from "
            f"{_TABLES[self.tables]}. It reads: {', '.join(self.features)}."
        )

    def own_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["is_core"]] if self.tables == "datasets" else rows

    def learn(self, rows: pd.DataFrame, params: Params, without: Collection[str] = ()) -> FamilySurrogate:
        """Train on the meta-dataset's rows that this forest is meant for, `without` those of some tables."""
        rows = self.own_rows(rows[~rows["dataset"].isin(without)])
        if rows.empty:
            raise PiperError(f"No labelled table is left to train {self} on. Add a table")
        features = [name for name in rows.columns if name not in NOT_FEATURES and group_of(name) in self.features]
        # A table with more labels than the others says no more about which table suits which structure.
        weights = 1 / rows.groupby("dataset")[LABEL].transform("size")
        training = rows[features].to_numpy(float), _at_the_usual_spread(rows), weights / weights.mean()
        try:
            forest = self._fitted(*training, params)
        except (TypeError, ValueError) as error:
            raise PiperError(f"Cannot train {self}: {error}") from error
        recipe = MetaFeatures(**params["meta_features"])
        recipe = recipe if PYMFE in self.features else replace(recipe, measures={})
        return FamilySurrogate(forest, features, recipe, sorted(rows["dataset"].unique()))

    def _fitted(self, features: Any, labels: pd.Series, weights: pd.Series, params: Params) -> Forest:
        seed: Params = {"random_state": params["seed"]}
        if self.model == "lightgbm":
            boosting = LGBMRegressor(**seed | _REPEATABLE | _BOOSTING | self.settings)
            return Forest.from_lightgbm(boosting.fit(features, labels, weights).booster_)
        forest = RandomForestRegressor(**seed | params["families"]["forest"] | self.settings)
        return Forest.from_sklearn(forest.fit(features, labels, weights))


def _at_the_usual_spread(rows: pd.DataFrame) -> pd.Series:
    """Replace each label by its rank within its table, at the mean and the spread that a table's labels usually have.

    Otherwise a model spends its splits on the few tables where structures differ most, and one structure that is far
    ahead on one table is expected to be good on all.
    """
    by_table = rows.groupby("dataset")[LABEL]
    ranks = (by_table.rank() - 0.5) / by_table.transform("size")
    standardized = (ranks - 0.5) * np.sqrt(12)  # A uniform distribution has a variance of a twelfth.
    return by_table.mean().mean() + by_table.std().fillna(0).mean() * standardized


def family_forests_in(params: Params) -> dict[str, FamilyForest]:
    found = {}
    for name, entry in params["families"]["forests"].items() if "families" in params else ():
        require_name_for_alias("families.forests", name, {*(params["variants"] or ()), *(params["heuristics"] or ())})
        try:
            found[str(name)] = FamilyForest(**entry or {})
        except (TypeError, PiperError) as error:
            raise PiperError(f"families.forests.{name} takes model, tables, features and settings. {error}") from error
    return found


def file_of_forest(name: str) -> Path:
    return FAMILY_FORESTS / name / FILE_NAME


def groups_of_tables(rows: pd.DataFrame, params: Params) -> list[list[str]]:
    """Divide the meta-dataset's tables into the groups that are left out in turn. Each has both problems and
    all sizes.
    """
    require_integer("families.groups", count := params["families"]["groups"], 2)
    ranked = list(rows.sort_values(["problem", "rows", "dataset"])["dataset"].unique())
    return [ranked[nth::count] for nth in range(min(count, len(ranked)))]
