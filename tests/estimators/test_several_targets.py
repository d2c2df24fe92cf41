"""scikit-learn's wrappers fit a model for each of several targets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from support import credit_table, prices_table, quick

from piper_automl import PiperRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")
(X, Y), (NEW, NEW_Y) = credit_table(), credit_table(seed=1)


def test_each_target_of_classes_gets_its_own_model_which_can_be_saved(tmp_path):
    def targets(X, y):
        return pd.DataFrame({"class": y, "band": pd.cut(X["income"], [-99, 40, 60, 999], labels=list("lmh"))})

    wrapper = MultiOutputClassifier(quick(operators="LogisticRegression", n_jobs=1)).fit(X, targets(X, Y))
    predicted = wrapper.predict(NEW)
    assert ((predicted == targets(NEW, NEW_Y).to_numpy()).mean(axis=0) > 0.85).all()
    assert [each.shape for each in wrapper.predict_proba(NEW)] == [(240, 2), (240, 3)]
    wrapper.estimators_[1].save(tmp_path / "band.piper")
    assert np.array_equal(load(tmp_path / "band.piper").predict(NEW), predicted[:, 1])


@pytest.mark.parametrize("wrapper", [MultiOutputRegressor, RegressorChain])
def test_each_number_gets_its_own_model(wrapper):
    def table(seed):
        X, price = prices_table(seed=seed)
        X = X if wrapper is MultiOutputRegressor else X.assign(job=1.0 * (X["job"] == "pilot")).fillna(50)
        return X, np.column_stack([price, 3 - X["income"] / 100])

    assert wrapper(quick(PiperRegressor, operators="Ridge", n_jobs=1)).fit(*table(0)).score(*table(1)) > 0.95


def test_a_chain_of_classifiers_takes_a_table_of_numbers():
    def table(seed):
        X = np.random.default_rng(seed).normal(size=(240, 3))
        return X, np.column_stack([X[:, 0] > 0, X[:, 0] + X[:, 1] > 0]).astype(int)

    assert ClassifierChain(quick(operators="LogisticRegression", n_jobs=1)).fit(*table(0)).score(*table(1)) > 0.9
