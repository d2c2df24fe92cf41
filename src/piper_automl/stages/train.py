"""Train the paper's surrogate: a random forest that predicts accuracy."""

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from piper_automl.errors import PiperError
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.project import SURROGATE, Params, run_stage
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.surrogate import Surrogate

LABEL = "accuracy"


def fit_forest(rows: pd.DataFrame, features: list[str], params: Params) -> Forest:
    try:
        regressor = RandomForestRegressor(**{"random_state": params["seed"], **params["forest"]})
        return Forest.from_sklearn(regressor.fit(rows[features].to_numpy(float), rows[LABEL]))
    except (TypeError, ValueError) as error:
        raise PiperError(f"Cannot train with the `forest` settings of params.yaml: {error}") from error


def train(params: Params) -> None:
    rows, features = read_meta_dataset()
    recipe, datasets = MetaFeatures(**params["meta_features"]), list(rows["dataset"].unique())
    Surrogate(fit_forest(rows, features, params), features, recipe, LABEL, datasets).save(SURROGATE)


if __name__ == "__main__":
    run_stage(train)
