"""Restricting the operators, and adding one's own."""

import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import KBinsDiscretizer, TargetEncoder
from sklearn.svm import SVC
from support import credit_table, info_of, quick

from piper_automl import CustomOperator, PiperError, PiperWarning, load


def steps_of(model):
    trials = info_of(model).history.trials
    assert {trial.status for trial in trials} == {"ok"}
    return [step for trial in trials for step in trial.pipeline.steps if step.operator != "Blend"]


@pytest.mark.parametrize(
    ("search", "operators"),
    [("auto", ["GaussianNB", "Discriminant"]), ("auto", ["PCA", "Discriminant"]), ("piper-z", ["GaussianNB"])],
)
def test_only_the_listed_operators_are_tried(credit, search, operators):
    model = quick(structure=None, search=search, operators=operators, max_trials=8).fit(*credit)
    assert {step.operator for step in steps_of(model)} == set(operators)


def test_ones_own_are_tuned_within_their_ranges_and_load_again(credit, tmp_path):
    svc = CustomOperator(SVC(C=2.0), {"C": (0.5, 50.0, "log"), "class_weight": [None, {0: 1, 1: 2}], "degree": (2, 4)})
    bins = CustomOperator(KBinsDiscretizer(strategy="uniform"), {"n_bins": (8, 12)}, name="Bins")
    model = quick(structure="t>e", operators=[svc, bins], max_trials=8).fit(*credit)
    tried = [dict(step.parameters) for step in steps_of(model) if step.operator == "SVC"]
    assert tried[0] == {"C": 2, "class_weight": "None", "degree": 3} and len({each["C"] for each in tried}) > 4
    assert all(0.5 <= each["C"] <= 50 and each["degree"] in (2, 3, 4) for each in tried)
    assert model.score(*credit_table(seed=1)) > 0.8 and not hasattr(svc.estimator, "classes_")
    model.save(tmp_path / "model.piper")
    loaded = load(tmp_path / "model.piper", trusted=["numpy.dtype"])
    assert (loaded.predict(credit[0]) == model.predict(credit[0])).all() and loaded.operators == ["<SVC>", "<Bins>"]


def test_beside_the_defaults_ones_own_come_first_even_one_that_only_predicts(credit):
    class Threshold(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.cut_ = X[:, 0].mean()
            return self

        def predict(self, X):
            return (X[:, 0] > self.cut_).astype(int)

    model = quick(structure=None, operators=["default", Threshold(), LogisticRegression()], max_trials=5).fit(*credit)
    estimators = [trial.pipeline.steps[-1].operator for trial in info_of(model).history.trials]
    assert estimators[:2] == ["Threshold", "MyLogisticRegression"] and info_of(model).history.portfolio
    assert steps_of(model) and model.leaderboard_["score"].min() > 0.7


def test_if_ones_own_always_fails_there_is_still_a_baseline(credit):
    with pytest.warns(PiperWarning) as said:
        model = quick(operators=[SVC(kernel="precomputed")]).fit(*credit)
    assert "SVC raised ValueError" in str(said[0].message) and model.score(*credit) > 0.8


@pytest.mark.parametrize(
    ("operators", "message"),
    [
        (["PCA"], "must include an estimator"),
        ([SVC], "an instance of"),
        ([LinearRegression()], "is for regression, and this is classification"),
        ([TargetEncoder(), SVC()], "needs the target"),
        ([SVC(), SVC()], "Two operators are called SVC"),
        ([CustomOperator(SVC(), {"gama": (1, 2)})], "Did you mean 'gamma'"),
        ([CustomOperator(SVC(), {"C": (0, 2, "log")})], "The range of SVC's C"),
        ([CustomOperator(SVC(), {"kernel": ("rbf", "poly")})], "or a list of options"),
        (["LightGBM"], "needs a transformer"),
    ],
)
def test_a_mistake_among_the_operators_is_named(credit, operators, message):
    with pytest.raises(PiperError, match=message):
        quick(structure="t>e", operators=operators).fit(*credit)
