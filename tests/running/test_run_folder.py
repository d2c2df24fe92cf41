import json
import os
import pickle
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import ShuffleSplit
from support import CHEAP, DATA, credit_table, environment, piper, prices_table, quick, wait_until

from piper_automl import PiperClassifier, PiperError, PiperRegressor, PiperWarning, load
from piper_automl.search.budget import TimeBudget, TrialLimits


def in_folder(folder, **parameters):
    return quick(**{"structure": None, "max_trials": 5, "run_dir": folder, "cv": None} | parameters)


def trials_in(folder):
    """Without a line that a kill cut short."""
    path = folder / "trials.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line)["trial"] for line in lines if line.startswith('{"trial"') and line.endswith("]}}")]


def has_no_repeat(records):
    return len({str((each["structure"], each["steps"], each["rows"])) for each in records}) == len(records)


@pytest.fixture(scope="module")
def finished(credit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    return folder, in_folder(folder).fit(*credit)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


def test_a_killed_fit_goes_on_and_meanwhile_refuses_a_second_one(tmp_path):
    folder, output = tmp_path / "run", tmp_path / "model.piper"
    arguments = ["fit", "sklearn:wine", "--time-budget=none", "--cv=2", f"--run-dir={folder}", "-o", str(output)]
    process = subprocess.Popen(
        [sys.executable, "-m", "piper_automl", *arguments, "--max-trials", "999"], env=environment()
    )
    try:
        wait_until(lambda: len(trials_in(folder)) >= 3)
        process.send_signal(signal.SIGSTOP)  # Or it might finish first.
        assert "Another fit is running" in piper(*arguments, "--max-trials", 9, status=2).stderr
    finally:
        process.kill()
        process.wait()
    before = trials_in(folder)
    piper(*arguments, "--max-trials", len(before) + 3)
    after = trials_in(folder)
    assert after[: len(before)] == before and len(after) == len(before) + 2 and has_no_repeat(after)
    assert load(output).score(*load_wine(return_X_y=True, as_frame=True)) > 0.95


def test_a_finished_run_gives_its_model_again_with_no_trial(credit, finished, folder):
    again = in_folder(folder).fit(*credit)
    assert trials_in(folder) == trials_in(finished[0])
    assert np.allclose(again.predict_proba(credit[0]), finished[1].predict_proba(credit[0]))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"random_state": None},
        {"structure": "t>e", "optimizer": "hyperopt", "operators": CHEAP},
        {"structure": "t>e", "optimizer": "blds", "operators": CHEAP},
        {"search": "piper-x", "operators": CHEAP, "cv": 2},
        {"search": "piper-z", "operators": CHEAP, "cv": 2},
    ],
    ids=["auto", "no seed", "hyperopt", "blds", "piper-x", "piper-z"],
)
def test_a_finished_run_takes_more_trials_and_repeats_none(credit, tmp_path, settings):
    in_folder(tmp_path, **settings).fit(*credit)
    before = trials_in(tmp_path)
    model = in_folder(tmp_path, max_trials=9, n_jobs=1, **settings).fit(*credit)
    after = trials_in(tmp_path)
    assert after[: len(before)] == before and len(after) == len(before) + 4 and has_no_repeat(after)
    # The ensemble is a trial of the leaderboard alone, and there is none if a single pipeline is best.
    blends = model.leaderboard_["pipeline"].str.contains("Blend").sum()
    assert len(model.leaderboard_) == len(after) + blends <= 9 and model.score(*credit_table(seed=1)) > 0.8


def test_a_later_call_keeps_the_sample_until_it_can_afford_more_rows(tmp_path):
    X = np.random.default_rng(0).normal(size=(20_000, 100))
    y, settings = X[:, 0] + X[:, 1] > 0, {"operators": ["GaussianNB"], "max_trials": 1, "n_jobs": 1}
    for _ in range(2):
        with pytest.warns(PiperWarning, match="memory_limit allows no more"):
            assert len(in_folder(tmp_path, memory_limit="50MB", **settings).fit(X, y).leaderboard_) == 1
    for _ in range(2):
        model = in_folder(tmp_path, **settings).fit(X, y)
        assert not model.warnings_ and model.leaderboard_["status"].tolist() == ["ok", "outdated"]
    model.save(tmp_path / ".model")
    assert "20000 rows" in piper("show", tmp_path / ".model").stdout and len(trials_in(tmp_path)) == 2


def test_boosting_that_the_deadline_cut_short_is_finished_by_a_later_call(credit, tmp_path, monkeypatch):
    settings = {"structure": "(N&e)>e", "operators": "LightGBM", "max_trials": 1, "time_budget": 3600, "cv": 2}
    with monkeypatch.context() as patched:
        patched.setattr(TimeBudget, "limits", lambda *_, **__: TrialLimits(stop_rounds_after=0))
        hurried = in_folder(tmp_path, **settings).fit(*credit)
    later, fresh = in_folder(tmp_path, **settings).fit(*credit), in_folder(None, **settings).fit(*credit)
    assert later.leaderboard_["log_loss"].tolist() == fresh.leaderboard_["log_loss"].tolist()
    assert hurried.leaderboard_["log_loss"][0] > later.leaderboard_["log_loss"][0]


def test_a_later_call_that_finishes_boosting_also_repeats_its_refit(credit, tmp_path, monkeypatch):
    split = ShuffleSplit(1, test_size=0.3, random_state=0)
    settings = {"structure": "N>e", "operators": "LightGBM", "max_trials": 1, "time_budget": 3600, "cv": split}
    with monkeypatch.context() as patched:
        patched.setattr(TimeBudget, "limits", lambda *_, **__: TrialLimits(stop_rounds_after=0))
        hurried = in_folder(tmp_path, **settings).fit(*credit).predict_proba(credit[0])
    later = in_folder(tmp_path, **settings).fit(*credit).predict_proba(credit[0])
    assert later == pytest.approx(in_folder(None, **settings).fit(*credit).predict_proba(credit[0]))
    assert later != pytest.approx(hurried)


def test_the_folder_is_private_and_pickles_that_others_could_write_are_not_loaded(credit, finished, folder):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(folder.parent / "ran"),)

    assert finished[0].stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    for path in folder.glob("nodes/*.pickle"):
        path.write_bytes(pickle.dumps(Planted()))
    with pytest.warns(PiperWarning, match="Others could write"):
        again = in_folder(folder).fit(*credit)
    assert not (folder.parent / "ran").exists() and folder.stat().st_mode & 0o777 == 0o700
    assert np.allclose(again.predict_proba(credit[0]), finished[1].predict_proba(credit[0]))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_folder_is_refused(credit, folder):
    os.chown(folder, 12345, -1)
    with pytest.raises(PiperError, match="belongs to another user"):
        in_folder(folder).fit(*credit)


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[:-1], y[:-1]),
        lambda X, y: (X.assign(income=X["income"].mask(X.index == 3, 1)), y),
        lambda X, y: (X.rename(columns={"age": "years"}), y),
        lambda X, y: (X, y[::-1]),
        lambda X, y: (X, y.str.upper()),
        lambda X, y: (X, y, np.arange(len(y)) + 1),
        lambda X, y: (X, y, None, np.arange(len(y)) // 3),
    ],
)
def test_other_data_is_refused(credit, folder, change):
    before = trials_in(folder)
    with pytest.raises(PiperError, match="of other data"):
        in_folder(folder, max_trials=9).fit(*change(*credit))
    assert trials_in(folder) == before


@pytest.mark.parametrize("setting", [{"scoring": "roc_auc"}, {"random_state": 1}, {"cv": 4}, {"operators": "paper"}])
def test_other_settings_are_refused_by_name(credit, folder, setting):
    with pytest.raises(PiperError, match=f"has {next(iter(setting))}="):
        in_folder(folder, **setting).fit(*credit)


def test_a_folder_of_other_files_is_left_alone(credit, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(PiperError, match="holds other files"):
        in_folder(tmp_path).fit(*credit)
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_line_cut_short_costs_only_itself(credit, folder):
    with (folder / "trials.jsonl").open("a") as journal:
        journal.write('\n{"trial":{"number":5,"sta')
    assert len(in_folder(folder, max_trials=7).fit(*credit).leaderboard_) == 7 and len(trials_in(folder)) == 6


def test_lost_nodes_are_fitted_again(credit, finished, folder):
    shutil.rmtree(folder / "nodes")
    again = in_folder(folder).fit(*credit)
    assert again.leaderboard_["trial"].tolist() == finished[1].leaderboard_["trial"].tolist()
    assert np.allclose(again.predict_proba(credit[0]), finished[1].predict_proba(credit[0]))


def test_a_newer_format_is_named(credit, folder):
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"format": 99}))
    with pytest.raises(PiperError, match="has format 99"):
        in_folder(folder).fit(*credit)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_folder_of_each_format_goes_on(credit, tmp_path, version):
    shutil.unpack_archive(DATA / f"run-v{version}.zip", tmp_path)
    before = trials_in(tmp_path)
    model = in_folder(tmp_path, max_trials=6, cv=2).fit(*credit)
    assert len(before) == 3 and trials_in(tmp_path)[:3] == before
    # Format 1's nodes are fitted again. Another processor rounds otherwise, and its line then replaces the trial's.
    standing = list({each["number"]: each for each in trials_in(tmp_path)}.values())
    for then, now in zip(before, standing[:3], strict=True):
        # Since that release, LightGBM is given missing values as such, so fitting it again gives other trees.
        has_changed = version == 1 and then["steps"][-1][0] == "LightGBM"
        assert now["steps"] == then["steps"]
        assert now["score"] == pytest.approx(then["score"], abs=0.03 if has_changed else 1e-6)
    assert has_no_repeat(standing if version == 1 else trials_in(tmp_path))
    assert json.loads((tmp_path / "run.json").read_text())["format"] == 3
    assert model.leaderboard_["status"].tolist() == ["ok"] * 6 and model.score(*credit_table(seed=1)) > 0.9


@pytest.mark.parametrize("version", [2, 3])
def test_the_stored_nodes_of_a_released_folder_give_its_model_with_no_new_fit(credit, tmp_path, version):
    shutil.unpack_archive(DATA / f"run-v{version}.zip", tmp_path)
    stored = {path.name: path.read_bytes() for path in tmp_path.glob("nodes/*-fitted.*")}
    model = in_folder(tmp_path, max_trials=4, cv=2).fit(*credit)
    assert len(trials_in(tmp_path)) == 3 and model.score(*credit_table(seed=1)) > 0.9
    assert stored and all((tmp_path / "nodes" / name).read_bytes() == content for name, content in stored.items())


@pytest.mark.parametrize(
    ("problem", "table"), [(PiperClassifier, credit_table), (PiperRegressor, prices_table)], ids=["classes", "prices"]
)
def test_no_stored_node_names_a_module_of_piper_so_that_modules_may_move(tmp_path, problem, table):
    in_folder(tmp_path, kind=problem, cv=2, max_trials=4).fit(*table())
    stored = [path.read_bytes() for path in tmp_path.glob("nodes/*")]
    assert any(b"calibrat" in content or b"transformer" in content for content in stored)
    assert not any(b"piper_automl" in content for content in stored)


@pytest.mark.parametrize("case", ["stack", "copies", "time"])
def test_flattered_trials_of_format_1_stay_on_record_and_cannot_win(credit, tmp_path, case):
    shutil.unpack_archive(DATA / "run-v1-flattered.zip", tmp_path)
    X, y = credit
    rows = np.arange(240) % 160 if case == "copies" else np.arange(240)
    X = X.iloc[rows].assign(**{"day": pd.date_range("2020", periods=240)} if case == "time" else {})
    structure = "(N&e)>e" if case == "stack" else "N>e"
    model = quick(structure=structure, operators="GaussianNB", cv=2, run_dir=tmp_path / case).fit(X, y.iloc[rows])
    assert model.leaderboard_.set_index("trial")["status"].to_dict() == {1: "outdated", 2: "ok"}
