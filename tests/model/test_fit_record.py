"""The record of a model, and the guard on a refit with few rows."""

import json
import re
from datetime import UTC, datetime

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from support import DATA, credit_table, piper, quick

from piper_automl import PiperError, load

BEGAN = datetime.now(UTC).replace(microsecond=0)
X, Y = credit_table()
DAYS = pd.date_range("2021-03-05", periods=len(X))


def fitted(X, y, **parameters):
    return quick(operators="LogisticRegression", n_jobs=1, **parameters).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fitted(X, Y, random_state=7, threshold=0.3)


def test_it_has_the_date_the_versions_the_seed_and_the_settings(model):
    record = model.record_
    assert BEGAN <= datetime.fromisoformat(record["fitted_at"]) <= datetime.now(UTC)
    assert record["versions"]["scikit-learn"] == sklearn.__version__ and "python" in record["versions"]
    assert (record["seed"], record["rows"], record["constraints"], record["period"]) == (7, 240, [], None)
    assert (record["settings"]["threshold"], record["settings"]["operators"]) == (0.3, "LogisticRegression")


def test_saving_compacting_and_deciding_keep_it_and_every_form_shows_it(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = model.record_
    model.compact().save("model.piper")
    assert load("model.piper").record_ == record == json.loads(piper("show", "model.piper", "--json").stdout)["record"]
    piper("decide", "model.piper", "--threshold", 0.4, "-o", "model2.piper")
    piper("report", "model2.piper")
    piper("export", "model2.piper")
    piper("export", "model.piper", "-o", "model.onnx")
    metadata = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["record"]) == record
    texts = [(tmp_path / name).read_text() for name in ("report.html", "model.py")]
    for text in (piper("show", "model2.piper").stdout, *texts):
        assert all(part in text for part in (record["data_hash"], record["fitted_at"][:10], "threshold=0.4"))


def test_it_has_the_constraints_in_terms_of_the_positive_class(tmp_path):
    model = quick(monotone={"income": -1}, positive_class="bad", operators="LightGBM", n_jobs=1).fit(X, Y)
    assert model.record_["constraints"] == ["The probability of 'bad' never rises with a rise in 'income'"]
    model.save(path := tmp_path / "model.piper")
    assert "Constraints The probability of 'bad' never rises" in piper("show", path).stdout


def test_the_hash_follows_the_rows_and_not_their_order_or_the_seed(model):
    def hash_of(X, y):
        return model.refit(X, y).record_["data_hash"]

    order = np.random.default_rng(0).permutation(len(X))
    original = model.record_["data_hash"]
    assert re.fullmatch("[0-9a-f]{64}", original)
    assert fitted(X.iloc[order], Y.iloc[order], random_state=1).record_["data_hash"] == original == hash_of(X, Y)
    changed = [
        hash_of(X[1:], Y[1:]),
        hash_of(X.assign(income=X["income"] + 0.1 * (X.index == 9)), Y),
        hash_of(X.replace("chef", "cook"), Y),
        hash_of(X, Y.mask(Y.index == Y.eq("bad").idxmax(), "good")),
    ]
    assert len({original, *changed}) == 5


def test_the_period_is_that_of_the_training_rows_and_a_refit_has_its_own():
    dated = X.assign(day=DAYS)
    model = fitted(dated, Y, holdout=0.25)
    assert (model.record_["period"], model.record_["period_column"]) == ("2021-03-05 to 2021-08-31", "day")
    assert model.refit(dated[100:], Y[100:]).record_["period"] == "2021-06-13 to 2021-10-30"


def test_dates_in_no_order_give_a_period_in_months():
    shuffled = np.random.default_rng(0).permutation(DAYS)
    assert fitted(X.assign(day=shuffled), Y).record_["period"] == "2021-03 to 2021-10"


@pytest.mark.parametrize("version", [1, 5])
def test_a_file_of_an_earlier_format_says_what_it_lacks(version):
    path = next(DATA.glob(f"model-v{version}*.piper"))
    shown = piper("show", path).stdout
    assert "Data hash   Not recorded" in shown and "Versions    piper-automl" in shown


def test_a_refit_on_under_a_quarter_of_the_rows_is_refused_unless_it_is_meant(model, tmp_path):
    assert model.refit(X[:60], Y[:60]).record_["rows"] == 60
    with pytest.raises(PiperError, match="these are 59, under a quarter of the 240"):
        model.refit(X[:59], Y[:59])
    assert model.refit(X[:59], Y[:59], allow_fewer_rows=True).record_["rows"] == 59

    model.save(old := tmp_path / "old.piper")
    X[:59].assign(**{"class": Y}).to_csv(data := tmp_path / "few.csv", index=False)
    assert "--allow-fewer-rows" in piper("refit", old, data, "-o", new := tmp_path / "new.piper", status=2).stderr
    assert not new.exists()
    assert "Refitted on 59 rows" in piper("refit", old, data, "-o", new, "--allow-fewer-rows").stdout
