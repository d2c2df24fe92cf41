"""Compact models: what they keep, what they hold, and what they say that it cost."""

import json
import os
from dataclasses import replace
from threading import Thread

import numpy as np
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.tree import DecisionTreeRegressor
from support import ROOT, credit_table, info_of, model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.engine.step_fit import uncalibrated
from piper_automl.operators.learners.kernel_condenser import KernelCondenser, _condensed
from piper_automl.operators.learners.kernel_solutions import Piece
from piper_automl.serving.compaction.compact_copy import compacted
from piper_automl.serving.compaction.members import made_of, members_of


def waves(seed, rows=400):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + random.normal(0, 0.2, rows)


@pytest.fixture(scope="module")
def ensemble(credit, tmp_path_factory):
    quick(structure=None, max_trials=12, surrogate=ROOT / "models/heuristics/forest").fit(*credit).save(
        path := tmp_path_factory.mktemp("full") / "model.piper"
    )
    return path


def test_with_no_rows_it_keeps_less_predicts_as_well_and_tells_its_cost_in_validation(ensemble, tmp_path):
    said = piper("compact", ensemble, "-o", path := tmp_path / "small.piper").stdout
    full, small, (X, y) = load(ensemble), load(path), credit_table(2000, seed=1)
    assert small.score(X, y) > full.score(X, y) - 0.015 and path.stat().st_size < ensemble.stat().st_size
    assert np.array_equal(full.compact().predict_proba(X), small.predict_proba(X))
    cost, shown = small.compaction_, json.loads(piper("show", path, "--json").stdout)
    assert (cost["measured_on"], cost["rows"]) == ("validation", 240) and f"{cost['compact_loss']:.4f}" in said
    assert cost["full_loss"] == pytest.approx(full.leaderboard_["log_loss"][0], rel=0.15)
    assert shown["best_score"] is small.best_score_ is None and not shown["keeps_training_rows"]
    assert sum(each["weight"] for each in shown["members"]) == pytest.approx(1) and full.compaction_ is None


def test_labelled_rows_measure_the_cost_and_do_not_change_the_model(ensemble, tmp_path):
    (X, y), full = credit_table(300, seed=1), load(ensemble)
    X.assign(**{"class": y}).to_csv(data := tmp_path / "new.csv", index=False)
    said = piper("compact", ensemble, data, "-o", path := tmp_path / "small.piper").stdout
    assert "on 300 new rows" in said
    small = load(path)
    losses = [log_loss(y, each.predict_proba(X)) for each in (full, small)]
    assert [small.compaction_["full_loss"], small.compaction_["compact_loss"]] == pytest.approx(losses)
    assert small.holdout_score_ == pytest.approx(small.score(X, y))
    assert np.array_equal(small.predict_proba(X), full.compact().predict_proba(X))


def test_a_kernel_machine_gives_up_its_rows_even_when_it_is_refitted():
    full, new = quick(PiperRegressor, operators="KernelRidge", n_jobs=1).fit(*waves(0)), waves(1)
    for small, (X, _) in ((full.compact(), waves(0)), (full.compact().refit(*waves(2)), waves(2))):
        model = model_of(small)
        for machine in (uncalibrated(each).estimator for each in model.pipeline.fitted[model.pipeline.nodes[-1].key]):
            held = machine.root_.points + machine.root_.centre
            assert len(held) <= len(X) / 5 and np.abs(held[:, None] - machine.points_of(X)).max(axis=2).min() > 1e-4
        assert not model.info.composition.row_keepers and small.score(*new) > full.score(*new) - 0.05


@pytest.mark.parametrize(
    "operator",
    ["KNeighbors", pytest.param(DecisionTreeRegressor(max_depth=5), marks=pytest.mark.slow)],
    ids=["ours", "own"],
)
def test_a_learner_that_may_hold_rows_is_distilled(operator):
    full, new = quick(PiperRegressor, operators=[operator], n_jobs=1).fit(*waves(0, 200)), waves(1)
    small = full.compact()
    assert small.score(*new) > full.score(*new) - 0.05 and small.compaction_ is None
    info = info_of(small)
    assert (
        not info.composition.row_keepers
        and "Distilled" in info.lineage.sentences[0]
        and "To measure it" in info.lineage.sentences[1]
    )


def test_rows_that_measure_a_distilled_model_do_not_teach_it():
    full, (X, y) = quick(PiperRegressor, operators="KNeighbors", n_jobs=1).fit(*waves(0, 100)), waves(1)
    small, (others, truth) = full.compact(X, y), waves(2)
    assert np.array_equal(small.predict(others), full.compact().predict(others))
    assert small.compaction_["rows"] == 400
    assert small.compaction_["compact_loss"] == pytest.approx(root_mean_squared_error(y, small.predict(X)))
    low, high = small.predict_interval(others).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.05)


def test_mistakes_are_named(ensemble, credit):
    full, (X, y) = load(ensemble), credit
    for given, message in (
        ((None, y), "y only with X"),
        ((X[:5],), "at least 20 rows"),
        ((X, y[:30]), "one value for"),
    ):
        with pytest.raises(PiperError, match=message):
            full.compact(*given)
    with pytest.raises(PiperError, match="Only 0 of these 240 rows are new"):
        full.compact(X, y)


def test_the_command_takes_its_rows_from_a_pipe(ensemble, tmp_path):
    X, y = credit_table(50, seed=1)
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_text, args=(X.assign(**{"class": y}).to_csv(index=False),), daemon=True).start()
    assert "on 50 new rows" in piper("compact", ensemble, pipe, "-o", tmp_path / "small.piper").stdout


def test_a_kernel_machine_that_hardly_counts_is_left_out_with_its_rows_and_never_condensed(monkeypatch):
    X, y = waves(0)
    full = model_of(quick(PiperRegressor, operators="KernelRidge", n_jobs=1).fit(X, y))
    linear = model_of(quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, y))
    members = [
        replace(members_of(each, each.pipeline)[0], weight=weight) for each, weight in ((full, 0.01), (linear, 0.99))
    ]
    both = made_of(full, members, keeps_calibration=False)
    both = both.with_info(composition=replace(both.info.composition, row_keepers=("KernelRidge",)))
    monkeypatch.setattr(KernelCondenser, "condensed", lambda *_: pytest.fail("It was condensed"))
    small = compacted(both, None, None, None, for_onnx=False)
    assert "KernelRidge" not in {node.step.operator for node in small.pipeline.nodes}
    assert small.pipeline.fitted.keys() == {node.key for node in small.pipeline.nodes}
    assert not small.info.composition.row_keepers


def test_condensing_keeps_the_trend_of_a_kernel_that_also_follows_the_noise_of_each_row():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 600, 12))
    y = np.sin(X[:, :1]) + random.normal(size=(600, 1))
    # The first term is broad and reads one column. The second is so narrow that no row is near another.
    points, new_points = (np.hstack([each * np.r_[1, [0.02] * 11], each * 1.5]) * 0.5**0.5 for each in (X, new))
    full = Piece(points, y, np.full(600, 0.01), "matern+matern", (0.5, 0.5))
    wanted = full.predict(new_points)
    assert ((_condensed(full).predict(new_points) - wanted) ** 2).mean() < 0.25 * wanted.var()
