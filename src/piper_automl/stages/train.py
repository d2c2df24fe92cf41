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


def learn_as_in_paper(rows: pd.DataFrame, features: list[str], params: Params) -> Surrogate:
    try:
        regressor = RandomForestRegressor(**{"random_state": params["seed"], **params["forest"]})
        forest = Forest.from_sklearn(regressor.fit(rows[features].to_numpy(float), rows[LABEL]))
    except (TypeError, ValueError) as error:
        raise PiperError(f"Cannot train with the `forest` settings of params.yaml: {error}") from error
    return Surrogate(forest, features, MetaFeatures(**params["meta_features"]), LABEL, list(rows["dataset"].unique()))


def train(params: Params) -> None:
    learn_as_in_paper(*read_meta_dataset(), params).save(SURROGATE)


if __name__ == "__main__":
    run_stage(train)
