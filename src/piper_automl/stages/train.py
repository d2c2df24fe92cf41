"""Train a grammar's surrogates on every table. The paper's is a random forest that predicts accuracy."""

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from piper_automl.errors import PiperError
from piper_automl.stages.family_forests import family_forests_in, file_of_forest
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.project import SURROGATE, Params
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.paper_surrogate import PaperSurrogate

LABEL = "accuracy"


def learn_as_in_paper(rows: pd.DataFrame, features: list[str], params: Params) -> PaperSurrogate:
    try:
        regressor = RandomForestRegressor(**{"random_state": params["seed"], **params["forest"]})
        forest = Forest.from_sklearn(regressor.fit(rows[features].to_numpy(float), rows[LABEL]))
    except (TypeError, ValueError) as error:
        raise PiperError(f"Cannot train with the `forest` settings of params.yaml: {error}") from error
    return PaperSurrogate(
        forest, features, MetaFeatures(**params["meta_features"]), LABEL, list(rows["dataset"].unique())
    )


def train(grammar: GrammarFiles, params: Params) -> None:
    rows, features = read_meta_dataset(grammar)
    if grammar == PAPER:
        learn_as_in_paper(rows, features, params).save(SURROGATE)
        return
    for name, forest in family_forests_in(params).items():
        forest.learn(rows, params).save(file_of_forest(name))


if __name__ == "__main__":
    run_stage_of_grammar(train)
