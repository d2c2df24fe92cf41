"""`piper evaluate` and `piper report DATA` score only the rows that are new to a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import DATA, FIXED, credit_table, piper, quick

from piper_automl import PiperRegressor, load

FIT = [*FIXED, "--n-jobs", "1"]


def customers(rows, seed):
    X, y = credit_table(rows, seed)
    random = np.random.default_rng(seed)
    shops = [f"shop {each}" for each in random.integers(90, size=rows)]
    return X.assign(shop=shops, spent=random.normal(size=rows), w=1 + 9 * (X["job"] == "chef"), label=y)


OLD, NEW = customers(240, 0), customers(160, 1)


def evaluated(model, data, *flags):
    return json.loads(piper("evaluate", model, data, "--json", *flags).stdout)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    OLD.to_csv(folder / "old.csv", index=False)
    flags = ["--target", "label", "--weights", "w", "--operators", "GaussianNB", "-o", folder / "model.piper"]
    piper("fit", folder / "old.csv", *flags, *FIT)
    return folder / "model.piper"


@pytest.mark.parametrize(
    "write",
    [
        lambda table: table.to_csv("both.csv", index=False) or "both.csv",
        lambda table: table.astype({"spent": "float32"}).iloc[:, ::-1].to_parquet("both.parquet") or "both.parquet",
    ],
    ids=["as it was", "in another format, order and precision"],
)
def test_training_rows_are_counted_and_the_others_are_scored(model, write):
    both = write(pd.concat([OLD[:100], OLD[:20], NEW]).sample(frac=1, random_state=0).reset_index(drop=True))
    NEW.to_csv("new.csv", index=False)
    found, alone = evaluated(model, both, "--by", "job"), evaluated(model, "new.csv")
    assert (found["rows_given"], found["rows_matching_training"], found["rows"]) == (280, 120, 160)
    assert found["scores"] == pytest.approx(alone["scores"], rel=1e-5) and alone["rows_matching_training"] == 0
    assert sum(each["rows"] for each in found["segments"].values()) == 160
    piper("report", model, both)
    for text in (piper("evaluate", model, both).stdout, Path("report.html").read_text()):
        assert "120 match training rows" in text and "the other 160" in text


def test_training_rows_alone_get_no_verdict(model):
    OLD.to_csv("old.csv", index=False)
    assert "240 match training rows. No new row" in piper("evaluate", model, "old.csv", status=2).stderr
    forced = evaluated(model, "old.csv", "--all-rows")
    assert (forced["rows"], forced["verdict"]) == (240, [])
    piper("report", model, "old.csv", "--by", "job")
    assert all(part in Path("report.html").read_text() for part in ("No new row is left", "240 validation rows"))


def test_the_weights_of_the_fit_count_unless_the_user_says_otherwise(model):
    NEW.to_csv("new.csv", index=False)
    NEW.drop(columns="w").to_csv("bare.csv", index=False)
    probabilities = load(model).predict_proba(NEW)
    weighted, plain = (-metrics.log_loss(NEW["label"], probabilities, sample_weight=w) for w in (NEW["w"], None))
    assert evaluated(model, "new.csv")["scores"]["neg_log_loss"] == pytest.approx(weighted)
    assert evaluated(model, "new.csv", "--weights", "none")["scores"]["neg_log_loss"] == pytest.approx(plain)
    assert "lacks the fit's weights, 'w'" in piper("evaluate", model, "bare.csv").stderr


def test_new_rows_that_equal_training_rows_by_chance_are_scored():
    def survey(rows, seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.integers(4, size=(rows, 3)), columns=["a", "b", "c"])
        return table.assign(y=np.where(table["a"] + random.normal(size=rows) > 1.5, "yes", "no"))

    old, new = survey(400, 0), survey(300, 1)
    quick(operators="GaussianNB", n_jobs=1).fit(old[["a", "b", "c"]], old["y"]).save("model.piper")
    new.to_csv("new.csv", index=False)
    pd.concat([new, old]).to_csv("both.csv", index=False)
    alone, both = evaluated("model.piper", "new.csv"), evaluated("model.piper", "both.csv")
    assert (alone["rows"], both["rows"], both["rows_matching_training"]) == (300, 300, 400)
    assert both["scores"] == pytest.approx(alone["scores"])


def test_rows_of_the_training_period_are_left_out_even_by_a_compact_model():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2020", periods=300), "x": random.normal(size=300)})
    table["y"] = table["x"] + random.normal(size=300)
    trained = table[:201:2]
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(trained[["day", "x"]], trained["y"])
    model.save("full.piper")
    model.compact().save("compact.piper")
    table.to_csv("all.csv", index=False)
    full, compact = (evaluated(f"{name}.piper", "all.csv") for name in ("full", "compact"))
    counts = ("rows_matching_training", "rows_in_training_period", "rows")
    assert [[each[name] for name in counts] for each in (full, compact)] == [[101, 100, 99], [None, 201, 99]]
    assert full["scores"]["r2"] == pytest.approx(model.score(table[201:], table["y"][201:]))


def test_a_model_of_an_older_format_says_that_it_cannot_tell():
    expected, model = json.loads((DATA / "model-v5-regression.json").read_text()), DATA / "model-v5-regression.piper"
    pd.DataFrame(expected["rows"]).assign(truth=expected["predicted"]).to_csv("rows.csv", index=False)
    assert "keeps no hashes" in piper("evaluate", model, "rows.csv", "--target", "truth").stdout
    assert "It was validated" in piper("show", model).stdout
