"""A reported score says what new rows will get."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from support import DEFAULT, FIXED, credit_table, engine_on, pipeline, piper, quick, run_trial

from piper_automl import PiperWarning, load
from piper_automl.problems.classification import Classification
from piper_automl.validation.folds import nested_plans, plan_folds
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore:No pipeline beat")
RANDOM = np.random.default_rng(0)
NOISE, COINS = RANDOM.normal(size=(600, 5)), RANDOM.permutation(np.arange(600) % 2)
OVERSAMPLED = np.r_[np.arange(400), np.tile(np.arange(400, 440), 10)]


def trials_score(model):
    """That of the search's own pipeline, even if the baseline took its place."""
    return model.leaderboard_.set_index("trial")["score"][1]


@pytest.mark.parametrize("cv", [3, KFold(12, shuffle=True, random_state=0)], ids=["3", "12"])
def test_a_given_stack_cannot_read_labels_from_rows_that_are_alike(cv):
    cells = np.random.default_rng(0).integers(3, size=(600, 4))
    model = quick(structure="((N&e)>(N&e))>e", operators=["ExtraTrees"], cv=cv).fit(cells, COINS)
    assert trials_score(model) < 0.54


def test_many_splits_share_their_rounds_so_that_none_suits_them_to_its_own_rows():
    with engine_on(NOISE, COINS, base=DEFAULT, cv=ShuffleSplit(40, test_size=3, random_state=0)) as engine:
        assert run_trial(engine, pipeline("N>e", "LightGBM", base=DEFAULT)).loss > 0.66


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)], ids=["ours", "the users"])
def test_noise_with_its_rare_class_oversampled_scores_at_chance(cv):
    X = pd.DataFrame(NOISE[OVERSAMPLED]).assign(ticket=[f"T{number}" for number in range(800)])
    with pytest.warns(PiperWarning, match="left out: 'ticket'"):
        model = quick(operators="ExtraTrees", scoring="roc_auc", cv=cv, holdout=0.3).fit(X, OVERSAMPLED >= 400)
    assert trials_score(model) < 0.7 and model.holdout_score_ < 0.75


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@given(
    st.sampled_from([3, KFold(4, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(2), "in time"]),
    st.integers(0, 99),
)
def test_no_fold_of_any_splitter_has_a_row_on_one_side_and_its_copy_on_the_other(cv, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(120, size=200)
    groups = random.integers(30, size=200) if seed % 2 or isinstance(cv, GroupKFold) else None
    X = pd.DataFrame(NOISE[rows]).assign(day=np.arange(200))
    inputs = Inputs(X, COINS[rows], Classification.learn, groups=None if cv == "in time" else groups)
    inputs.order_by("day" if cv == "in time" else None, has_own_splits=False)
    inputs.hold_out(0.2, seed)
    assert not set(rows[inputs.available]) & set(rows[inputs.held])
    table = inputs.prepared(None)
    fold_plans = plan_folds(table, 3 if cv == "in time" else cv, seed)
    for fold_plan in (*fold_plans, *nested_plans(table, fold_plans, seed)):
        originals = rows[table.positions[fold_plan.rows]]
        assert not any(
            set(originals[train]) & set(originals[valid]) for train, valid in (*fold_plan.inner, *fold_plan.final)
        )


@pytest.mark.parametrize("kind", ["few values", "columns that follow one store"])
def test_rows_that_agree_by_nature_are_no_copies(kind):
    random = np.random.default_rng(0)
    cell = random.integers(64, size=1500)
    X = np.column_stack([cell % 4, cell // 4 % 4, cell // 16]) if kind == "few values" else NOISE[cell]
    y = COINS[cell] ^ (random.random(1500) < (0 if kind == "few values" else 0.05))
    model = quick(operators="ExtraTrees", holdout=0.2).fit(X, y)
    assert min(model.best_score_, model.holdout_score_) > 0.9


@pytest.mark.parametrize("name", ["patient_id", "patient"])
def test_an_id_that_repeats_is_named_unless_it_is_the_groups(name, recwarn):
    X, y = credit_table()
    X[name] = [f"P{number // 3:04}" for number in range(240)]
    quick().fit(X, y, groups=X[name])
    assert not recwarn.list
    with pytest.warns(PiperWarning, match=f"look like ids, and repeat: '{name}'.*--groups"):
        quick().fit(X, y)


@pytest.mark.parametrize("usual", [0, np.nan, "none"])
def test_a_column_that_marks_most_of_one_class_alone_is_named_first_by_the_saved_model(usual, tmp_path):
    y = np.arange(600) % 5 == 0
    marks = np.where(np.arange(600) % 7, 1 + np.arange(600) % 9, 0) * y
    refund = pd.Series(marks.astype(str) if usual == "none" else marks).mask(
        marks == 0, "open" if usual == "none" else usual
    )
    with pytest.warns(PiperWarning, match="gives the target away: 'refund'"):
        quick().fit(pd.DataFrame(NOISE).assign(refund=refund), y).save(path := tmp_path / "model.piper")
    assert re.match("Warning .*gives the target away: 'refund'", piper("show", path).stdout)
    assert json.loads(piper("show", path, "--json").stdout)["warnings"] == load(path).warnings_
    piper("report", path, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("gives the target away") < page.index("<h2>")


@pytest.mark.parametrize("structure", [None, "N>e"])
def test_the_baseline_is_a_candidate(structure, tmp_path):
    # What the first half teaches is wrong in the second.
    y = np.where(np.arange(600) < 300, NOISE[:, 0], -NOISE[:, 0]) > 0.7
    with pytest.warns(PiperWarning, match="No pipeline beat the baseline"):
        model = quick(structure=structure, cv=[(np.arange(300), np.arange(300, 600))]).fit(NOISE, y)
    model.save(tmp_path / "model.piper")
    assert model.best_score_ == 1 - y[300:].mean()
    assert load(tmp_path / "model.piper").predict_proba(NOISE[:2])[:, 1] == pytest.approx(y.mean())


@pytest.mark.parametrize("operator", ["KNeighbors", make_pipeline(LogisticRegression())], ids=["ours", "the users"])
def test_an_estimator_that_takes_no_weights_still_follows_them(operator):
    is_trusted = np.arange(600) % 2 == 0
    y = (NOISE[:, 0] > 0) == is_trusted
    model = quick(operators=[operator]).fit(NOISE[:, :1], y, sample_weight=np.where(is_trusted, 100, 1))
    assert model.score(NOISE[:, 1:2], NOISE[:, 1] > 0) > 0.95


def test_the_papers_pca_does_not_blow_up_an_unknown_level():
    X, y = credit_table()
    X = X.dropna()
    whitening = pipeline("t>e", ("PCA", {"whiten": True}), "LogisticRegression")
    with engine_on(X, y[X.index]) as engine:
        run_trial(engine, whitening)
        encoder, fitted = engine.table.encoder, engine.fitted(whitening, engine.largest_fold_plan())
    new = pd.DataFrame({"income": [10, 95], "job": "baker", "age": 40})
    assert fitted.predict(encoder.features_of(new)).argmax(axis=1).tolist() == [0, 1]


class TestEvaluate:
    @pytest.fixture(autouse=True)
    def new_rows(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        X, y = credit_table(seed=1)
        X.assign(**{"class": y}).to_csv("new.csv", index=False)
        return X, y

    def scores(self, *flags, data="new.csv"):
        return json.loads(piper("evaluate", "model.piper", data, "--json", *flags).stdout)

    @pytest.mark.parametrize("scoring", ["f1", "f1_macro"])
    def test_rows_of_new_classes_are_errors(self, credit, new_rows, scoring):
        model, (X, y) = quick(scoring=scoring, positive_class="good").fit(*credit), new_rows
        model.save("model.piper")
        X.assign(**{"class": (y := y.mask(y.index < 96, "ugly"))}).to_csv("more.csv", index=False)
        found, predicted = self.scores(data="more.csv"), model.predict(X)
        f1 = metrics.f1_score(y, predicted, labels=["good"] if scoring == "f1" else None, average="macro")
        assert (found["scores"]["accuracy"], found["scores"][scoring]) == pytest.approx(((y == predicted).mean(), f1))
        assert found["rows"] == 240 and sum(each["rows"] for each in found["confusion"] if each["true"] == "ugly") == 96
        piper("report", "model.piper", "more.csv")

    def test_a_score_made_of_scikit_learns_metrics_is_given(self, credit, new_rows):
        scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="bad")
        (model := quick(scoring=scorer).fit(*credit)).save("model.piper")
        assert next(iter(self.scores()["scores"].values())) == pytest.approx(scorer(model, *new_rows))

    def test_a_score_of_ones_own_code_is_given_once_it_is_trusted(self, credit, new_rows, monkeypatch, tmp_path):
        (tmp_path / "own_scores.py").write_text("def wrong(y, predicted):\n    return float((y != predicted).sum())\n")
        monkeypatch.syspath_prepend(tmp_path)
        scorer = metrics.make_scorer(__import__("own_scores").wrong, greater_is_better=False)
        (model := quick(scoring=scorer).fit(*credit)).save("model.piper")
        assert "--trust own_scores.wrong" in piper("evaluate", "model.piper", "new.csv").stderr
        assert next(iter(self.scores()["scores"].values())) is None
        assert next(iter(self.scores("--trust", "own_scores.wrong")["scores"].values())) == scorer(model, *new_rows)

    @pytest.mark.parametrize("scoring", ["neg_brier_score", "d2_brier_score", "positive_likelihood_ratio"])
    def test_any_scorer_takes_words_as_labels(self, new_rows, scoring):
        piper("fit", "new.csv", "--target", "class", "--scoring", scoring, *FIXED)
        X, y = credit_table(seed=2)
        X.assign(**{"class": y}).to_csv("other.csv", index=False)
        found = self.scores("--all-rows", data="other.csv")["scores"][scoring]
        brier = np.mean((load("model.piper").predict_proba(X)[:, 1] - (y == "good")) ** 2)
        assert found == pytest.approx(-brier) if scoring == "neg_brier_score" else found > 0.5
