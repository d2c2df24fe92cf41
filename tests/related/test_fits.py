"""Related tables beside the other settings of a fit: splits, the run folder, the limits, a cluster and MLflow."""

import json

import numpy as np
import pandas as pd
import pytest
from shop import cheap, counts_before, counts_events, days, shop
from sklearn.model_selection import KFold
from support import info_of, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning, Related

pytestmark = pytest.mark.filterwarnings("ignore:No pipeline beat")

X, y, TABLES = shop(customers=40)
LINES = {"lines": TABLES["lines"][["customer", "bought_at"]]}


@pytest.mark.parametrize("way", ["forwards", "shuffled", "groups", "splitter"])
def test_the_rows_that_chose_the_columns_are_never_scored(way):
    """Other targets in the scored rows leave the columns as they are."""
    is_in_time = way in ("forwards", "splitter")
    rows = X if is_in_time else X.assign(customer=range(len(X)), at=days(190))
    related = LINES if is_in_time else {"lines": LINES["lines"].assign(customer=np.arange(1200) % len(X))}
    groups = np.arange(len(X)) // 8 if way == "groups" else None
    scored = set()

    def scoring(estimator, given, truth):
        scored.update(given.index)
        return np.mean(estimator.predict(given) == truth)

    def columns_for(target):
        model = cheap(scoring=scoring, cv=KFold(4) if way == "splitter" else 2, max_trials=1)
        model.fit(rows, target, groups=groups, related=related)
        assert info_of(model).scores.splitting.validation == way
        return model.join(rows, related).columns.tolist()

    columns = columns_for(y)
    is_scored = y.index.isin(scored)
    assert 0 < is_scored.sum() < len(y)
    assert columns_for(y ^ (is_scored & (y.index % 2 == 0))) == columns


def test_a_run_goes_on_with_the_same_columns_and_refuses_other_tables(tmp_path):
    first = cheap(run_dir=tmp_path).fit(X, y, related=LINES)
    header = json.loads((tmp_path / "run.json").read_text())
    # A later call must take the columns from the folder, since its own time budget could choose others.
    assert header["related"]["recipe"]["names"] == first.join(X, LINES).columns[2:].tolist()
    again = cheap(run_dir=tmp_path, time_budget=30).fit(X, y, related=LINES)
    assert np.array_equal(again.predict_proba(X, LINES), first.predict_proba(X, LINES))
    assert again.leaderboard_["seconds"].equals(first.leaderboard_["seconds"])

    log = LINES["lines"]
    for other in ({"lines": log[1:]}, {"lines": log.assign(note="a")}, {"lines": Related(log, delay="1h")}, TABLES):
        with pytest.raises(PiperError, match="has other related tables or links"):
            cheap(run_dir=tmp_path).fit(X, y, related=other)
    with pytest.raises(PiperError, match="is of other data"):
        cheap(run_dir=tmp_path).fit(X, y)


def test_a_run_without_related_tables_does_not_take_them_later(tmp_path):
    cheap(run_dir=tmp_path).fit(X, y)
    with pytest.raises(PiperError, match="has other related tables or links"):
        cheap(run_dir=tmp_path).fit(X, y, related=LINES)


def test_a_budget_too_short_for_any_trial_still_gives_a_model_that_joins():
    with pytest.warns(PiperWarning):
        model = quick(time_budget=0.001, max_trials=None, structure=None, n_jobs=1).fit(X, y, related=TABLES)
    assert counts_events(model.join(X, TABLES), X, TABLES["lines"])
    assert len(model.predict(X, TABLES)) == len(X)


@pytest.mark.slow
def test_a_memory_limit_leaves_room_for_fewer_columns():
    rows, target, tables = shop(customers=200, cutoffs=np.arange(30, 210, 0.9))
    free, limited = (cheap(memory_limit=limit).fit(rows, target, related=tables) for limit in (None, "50MB"))
    assert limited.n_features_in_ < free.n_features_in_
    assert counts_events(limited.join(rows[-200:], tables), rows[-200:], tables["lines"])


def test_the_key_and_the_time_may_be_the_index():
    rows = X.set_index(["customer", "at"])
    model = cheap().fit(rows.assign(size=np.arange(len(X)) % 7), y, related=LINES)
    flat = model.join(rows.assign(size=1), LINES)
    assert flat.index.equals(rows.index)
    assert counts_events(flat, X, LINES["lines"])
    assert info_of(model).scores.splitting.time == "at"


def test_with_an_exposure_predictions_stay_proportional_to_it():
    years = np.resize([0.5, 1, 2, 0], len(X))
    claims = np.random.default_rng(0).poisson(years * counts_before(X, LINES["lines"], 28))
    model = quick(PiperRegressor, exposure="years", operators=["LightGBM"], cv=2, n_jobs=1)
    with pytest.warns(PiperWarning, match="an exposure of 0"):
        model.fit(X.assign(years=years), claims, related=LINES)
    one, three = (model.predict(X.assign(years=each), LINES) for each in (1, 3))
    assert np.ptp(one)
    assert three == pytest.approx(3 * one)


def test_a_key_or_the_time_cannot_be_constrained():
    with pytest.raises(PiperError, match="'customer' links the related tables, so it cannot be monotone"):
        quick(n_jobs=1, monotone={"customer": 1}).fit(X, y, related=LINES)


def test_a_refit_takes_no_generated_column_for_a_sign_of_synthetic_rows():
    """Regular events make a key's counts grow in a straight line, as interpolated rows do."""
    random = np.random.default_rng(0)
    log = pd.DataFrame({"customer": np.repeat(range(60), 100), "bought_at": days([*range(0, 200, 2)] * 60)})
    log = log.assign(**{name: np.repeat(random.normal(size=60), 100) for name in "abcd"})
    rows = shop(60, cutoffs=range(20, 200, 20))[0]
    target = pd.Series(random.normal(size=60)[rows["customer"] - 1] + rows["at"].dt.dayofyear / 100)
    model = cheap(PiperRegressor).fit(rows, target, related={"lines": log})
    assert info_of(model.refit(rows, target, related={"lines": log})).training.rows == len(rows)


@pytest.mark.slow
def test_a_cluster_gives_the_same_model():
    from benchmarks.reliability.loopback import loopback_cluster

    with loopback_cluster(workers=1) as cluster:
        remote = cheap(cluster=cluster.address).fit(X, y, related=TABLES)
    local = cheap().fit(X, y, related=TABLES)
    assert remote.predict_proba(X, TABLES) == pytest.approx(local.predict_proba(X, TABLES))


@pytest.mark.slow
def test_a_logged_model_serves_the_flat_table(tmp_path, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    model = quick(operators=["LightGBM"], n_jobs=1, mlflow_experiment="shop").fit(X, y, related=TABLES)
    served = mlflow.pyfunc.load_model(f"runs:/{model.mlflow_run_id_}/model")
    assert served.predict(model.join(X, TABLES)).tolist() == model.predict(X, TABLES).tolist()
