"""What a refitted or compact model says of its errors and its cost."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error
from support import DATA, info_of, model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, load
from piper_automl.serving.compaction.comparison_rows import require_closer_than_a_constant


def shops(rows, seed, noise=1.0):
    """Half of the rows are of 30 common shops, and the others of 200 rarer ones."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 10, 230)
    shop = np.where(random.random(rows) < 0.5, random.integers(30, size=rows), random.integers(30, 230, rows))
    X = pd.DataFrame({"shop": [f"shop {each}" for each in shop], "size": random.normal(size=rows)})
    return X, pd.Series(effects[shop] + 2 * X["size"] + random.normal(0, noise, rows), name="sales")


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def model():
    estimator = quick(PiperRegressor, structure="(N&t)>e", operators=["TargetMeans", "Ridge"], n_jobs=1)
    return estimator.fit(*shops(4000, 1))


@pytest.mark.parametrize(("rows", "noise"), [(300, 1), (4000, 6)], ids=["fewer rows", "noisier rows"])
def test_a_refit_measures_its_own_intervals(model, rows, noise):
    refitted = model.refit(*shops(rows, 2, noise), allow_fewer_rows=True)
    assert coverage(refitted, *shops(3000, 3, noise)) == pytest.approx(0.9, abs=0.05)


def test_a_refit_with_groups_has_the_intervals_of_new_groups(model):
    X, y = shops(1500, 2)
    new_X, new_y = shops(3000, 3)
    assert coverage(model.refit(X, y, groups=X["shop"]), new_X.assign(shop="a new shop"), new_y) > 0.8


def test_a_refit_that_lacks_the_groups_of_the_fit_has_no_intervals():
    X, y = shops(200, 2)
    grouped = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X[["size"]], y, groups=X["shop"])
    assert grouped.refit(X, y).predict_interval(X[:3]).shape == (3, 2)
    with pytest.warns(PiperWarning, match="give refit the groups"):
        refitted = grouped.refit(X[["size"]], y)
    with pytest.raises(PiperError, match="no record of its errors"):
        refitted.predict_interval(X[:3])


def test_a_change_that_no_rows_measured_has_no_cost_and_no_intervals():
    X, y = shops(150, 1)
    small = quick(PiperRegressor, operators="KNeighbors", n_jobs=1).fit(X[["size"]], y + 10 * X["size"]).compact()
    assert small.compaction_ is None and "%" not in " ".join(info_of(small).lineage.sentences)
    with pytest.raises(PiperError, match="give compact labelled rows"):
        small.predict_interval(shops(5, 2)[0])
    measuring, new = ((X, y + 10 * X["size"]) for X, y in (shops(1000, 2), shops(3000, 3)))
    assert coverage(small.compact(*measuring), *new) == pytest.approx(0.9, abs=0.04)


def test_new_rows_measure_the_cost_and_the_intervals_and_training_rows_do_not(model):
    new, seen = shops(1000, 2), shops(4000, 1)
    with pytest.warns(PiperWarning, match="Leaving out 4000 of 5000 rows"):
        small = model.compact(*map(pd.concat, zip(seen, new, strict=True)), for_onnx=True)
    losses = [root_mean_squared_error(new[1], each.predict(new[0])) for each in (model, small)]
    assert [small.compaction_["full_loss"], small.compaction_["compact_loss"]] == pytest.approx(losses)
    assert losses[1] < 1.01 * losses[0] and coverage(small, *shops(3000, 3)) == pytest.approx(0.9, abs=0.04)


def test_condensing_measures_its_cost_and_widens_the_intervals():
    random = np.random.default_rng(0)
    # The function has more bends than a fifth of the rows can follow.
    X = random.uniform(size=(3400, 2))
    y = np.sin(22 * X[:, 0]) * np.sin(22 * X[:, 1]) + random.normal(0, 0.1, 3400)
    full = quick(PiperRegressor, operators="KernelRidge", n_jobs=1).fit(X[:400], y[:400])
    small = full.compact()
    before, after = (root_mean_squared_error(y[400:], each.predict(X[400:])) for each in (full, small))
    said = small.compaction_["compact_loss"] / small.compaction_["full_loss"]
    assert said > 1.05 and said == pytest.approx(after / before, rel=0.15)
    assert coverage(small, X[400:], y[400:]) == pytest.approx(0.9, abs=0.05)


def test_a_compact_model_that_is_worse_than_a_constant_is_not_saved(tmp_path):
    X, y = shops(200, 1)
    quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, y).save(path := tmp_path / "full.piper")
    X, y = shops(200, 2)
    X.assign(sales=-y).to_csv(data := tmp_path / "new.csv", index=False)
    refusal = piper("compact", path, data, "-o", tmp_path / "small.piper", status=2)
    assert "than a constant" in refusal.stderr and not (tmp_path / "small.piper").exists()


def test_without_labels_a_copy_that_is_further_from_the_model_than_a_constant_is_refused():
    X, y = shops(200, 1)
    full, opposite = (model_of(quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, each)) for each in (y, -y))
    with pytest.raises(PiperError, match="than a constant"):
        require_closer_than_a_constant(full, opposite, None, "")


@pytest.mark.parametrize(
    ("sentence", "keeps_its_cost"),
    [
        ("Refitted on 50 rows, with no search and no validation", True),
        ("It no longer tells the rare levels of 'shop' apart, which may cost more than follows", False),
    ],
)
def test_a_changed_model_of_format_5_loses_the_intervals_of_its_original(sentence, keeps_its_cost, tmp_path):
    with zipfile.ZipFile(DATA / "model-v5-compact.piper") as old, zipfile.ZipFile(tmp_path / "new.piper", "w") as new:
        header = json.loads(old.read("model.json"))
        header["info"]["lineage"]["sentences"].insert(0, sentence)
        new.writestr("model.json", json.dumps(header))
        new.writestr("fitted.skops", old.read("fitted.skops"))
    changed, expected = load(tmp_path / "new.piper"), json.loads((DATA / "model-v5-compact.json").read_text())
    X = pd.DataFrame(expected["rows"])
    assert changed.predict(X) == pytest.approx(expected["predicted"])
    assert bool(changed.compaction_) == keeps_its_cost
    with pytest.raises(PiperError, match="before it was compacted or refitted"):
        changed.predict_interval(X)
