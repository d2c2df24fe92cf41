"""Adverse reasons name only what raises a prediction: in Python, on the command line and from a logged model."""

import io
import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from constrained import loans_table
from mlflow.pyfunc.scoring_server import invocations
from support import credit_table, model_of, piper, prices_table, quick

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.serving.tracking.model_folder import save_for_mlflow

NEW = credit_table(60, seed=1)[0]
LINEAR = {"operators": "LogisticRegression", "n_jobs": 1}


@pytest.fixture(scope="module")
def lender(credit):
    return quick(positive_class="bad", **LINEAR).fit(*credit)


@pytest.fixture(scope="module")
def served(lender, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    save_for_mlflow(model_of(lender), folder / "model", folder)
    return mlflow.pyfunc.load_model(folder / "model")


def assert_are_the_largest_rises(reasons, contributions):
    for row, own in contributions.drop(columns="baseline").iterrows():
        rises = own[own > 0].sort_values(ascending=False)[:2]
        assert reasons.loc[row, ["reason_1", "reason_2"]].dropna().tolist() == rises.index.tolist()
        effects = reasons.loc[row, ["reason_1_effect", "reason_2_effect"]].tolist()
        assert effects == pytest.approx([*rises, 0, 0][:2])


@pytest.mark.parametrize("label", [None, "good"])
def test_they_are_the_largest_contributions_towards_the_class(lender, label):
    reasons = lender.reasons(NEW, 2, label, adverse=True)
    assert_are_the_largest_rises(reasons, lender.explain(NEW, label))
    assert 0 < reasons["reason_2"].isna().sum() < len(NEW)
    assert reasons["reason_2_value"][reasons["reason_2"].isna()].isna().all()


def test_a_low_income_counts_against_an_applicant_and_a_good_job_does_not(lender):
    pilot = pd.DataFrame({"income": [20.0], "job": "pilot", "age": 40.0})
    assert lender.reasons(pilot, 2).loc[0, ["reason_1", "reason_2"]].tolist() == ["income", "job"]
    for model in (lender, lender.compact()):
        named = model.reasons(pilot, adverse=True).loc[0, ["reason_1", "reason_2", "reason_3"]].dropna().tolist()
        assert named[0] == "income" and "job" not in named


@pytest.mark.parametrize("adverse", ["bad", "risky"], ids=["the first class", "the second class"])
def test_the_best_value_of_a_constrained_column_is_no_reason(adverse):
    """Here a missing number of defaults is safer than none, so that none gets a positive contribution."""
    X, risk = loans_table()
    X = X.assign(defaults=X["defaults"].where(risk > risk.quantile(0.4)))
    y = np.where(risk > risk.median(), adverse, "good")
    model = quick(operators="Additive", monotone={"defaults": 1}, positive_class=adverse, n_jobs=1, cv=2).fit(X, y)
    rows = X[:40].assign(defaults=[0, 3] * 20)
    assert (model.explain(rows)["defaults"] > 0).all()
    is_named = model.reasons(rows, 6, adverse=True).filter(regex=r"\d$").isin(["defaults"]).any(axis=1)
    assert is_named.tolist() == [False, True] * 20


def test_they_raise_a_number():
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(*prices_table())
    assert_are_the_largest_rises(model.reasons(NEW, 2, adverse=True), model.explain(NEW))


def test_the_adverse_class_is_never_guessed(credit, lender, tmp_path):
    X, y = credit
    lender.save(path := tmp_path / "model.piper")
    piper("decide", path, "--threshold", 0.8, "--positive", "good", "-o", approving := tmp_path / "approving.piper")
    with pytest.raises(PiperError, match="the threshold is about the other"):
        load(approving).reasons(NEW, adverse=True)
    assert load(approving).reasons(NEW, label="bad", adverse=True).equals(lender.reasons(NEW, adverse=True))
    with pytest.raises(PiperError, match="Is 'bad' or 'good' the adverse class"):
        quick(**LINEAR).fit(X, y).reasons(NEW, adverse=True)
    with pytest.raises(PiperError, match="name the adverse one with label"):
        quick(**LINEAR).fit(X, y.mask(X["income"] < 35, "worst")).reasons(NEW, adverse=True)


def test_the_command_gives_the_same(lender, tmp_path):
    lender.save(model := tmp_path / "model.piper")
    NEW.to_csv(data := tmp_path / "new.csv", index=False)
    written = pd.read_csv(io.StringIO(piper("predict", model, data, "--reasons", 2, "--adverse").stdout))
    assert_are_the_largest_rises(written, lender.explain(NEW))
    assert "needs the number of reasons" in piper("predict", model, data, "--adverse", status=2).stderr


@pytest.mark.parametrize("label", [None, "good"])
def test_a_served_model_gives_the_same_as_strict_json(lender, served, label):
    records = NEW.astype(object).where(NEW.notna(), None).to_dict("records")
    params = {"proba": True, "reasons": 2, "adverse": True} | ({"label": label} if label else {})
    body = json.dumps({"dataframe_records": records, "params": params})
    answer = invocations(body, "application/json", served, served.metadata.get_input_schema())
    table = pd.DataFrame(json.loads(answer.response, parse_constant=pytest.fail)["predictions"])
    assert_are_the_largest_rises(table, lender.explain(NEW, label))
    assert np.array_equal(table["prediction"], lender.predict(NEW)) and table.columns[0] == "probability_bad"


def test_a_served_model_gives_plain_reasons_and_refuses_what_it_cannot_do(lender, served):
    plain = served.predict(NEW, {"reasons": 1})
    assert plain["reason_1_effect"].tolist() == pytest.approx(lender.reasons(NEW, 1)["reason_1_effect"].tolist())
    refusals = {
        "need the number of reasons": {"adverse": True},
        "at least 1": {"reasons": -1},
        "label must be one of": {"reasons": 1, "label": "ugly"},
    }
    for message, params in refusals.items():
        with pytest.raises(PiperError, match=message):
            served.predict(NEW, params)
