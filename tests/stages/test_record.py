import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support import DATA, ROOT, credit_table, prices_table

from piper_automl import PiperError
from piper_automl.stages.heuristic import heuristic
from piper_automl.stages.portfolio import portfolio
from piper_automl.stages.project import CHECKPOINTS, EARLIER_MEASUREMENTS, HEURISTICS, PORTFOLIO, RECORD
from piper_automl.stages.record.recording import PipelineRecording, Recording
from piper_automl.stages.record.stage import read_record, record
from piper_automl.stages.record.tables import SplitTable
from piper_automl.surrogate.portfolio.portfolio import read_portfolios

TABLES = [{"source": "credit.csv", "target": "class"}, {"source": "prices.csv", "target": "price"}]


def params_with(**changes):
    params = yaml.safe_load((ROOT / "params.yaml").read_text()) | {"folder": ".", "n_jobs": 1}
    return params | {"record": params["record"] | {"candidates": 2, "datasets": TABLES} | changes}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    for name, (X, y) in {"credit": credit_table(), "prices": prices_table()}.items():
        X.assign(**{y.name: y}).to_csv(folder / f"{name}.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        record(params_with())
    return folder


@pytest.fixture
def project(measured, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(measured, tmp_path / "project"))
    return tmp_path / "project"


def test_it_holds_each_pipelines_errors_on_validation_and_test_rows_and_no_cell(project):
    credit, prices = read_record()
    assert (credit.problem_name, prices.problem_name) == ("classification", "regression")
    for recording, most in ((credit, 0.4), (prices, 0.2)):
        assert (recording.rows, recording.validation_rows) == (168, 168) and recording.described["rows"] == 168
        for result in recording.by_pipeline.values():
            losses = recording.problem.losses(result.loss_inputs(recording.problem_name))
            assert len(losses) == 240 and 0 < losses[168:].mean() < most and min(result.seconds) > 0
    header = np.load(RECORD / "credit.npz")["header"].tobytes().decode()
    assert not any(word in header for word in ("income", "pilot", "good"))


@pytest.mark.parametrize("problem", ["classification", "regression"])
@pytest.mark.parametrize("seed", range(5))
def test_a_byte_a_row_keeps_the_loss_of_a_blend(problem, seed):
    random = np.random.default_rng(seed)
    if problem == "classification":
        exact, loss = random.beta(10.0**seed / 10 + 1, 1, (2, 2000)), lambda each: -np.log(each).mean()
    else:
        exact, loss = random.standard_t(4, (2, 2000)) / 10.0**seed, lambda each: np.square(each).mean()
    kept = np.array([PipelineRecording.of((), each, problem, False).loss_inputs(problem) for each in exact])
    assert loss(kept.mean(axis=0)) == pytest.approx(loss(exact.mean(axis=0)), rel=0.01)


def test_only_new_candidates_and_changed_files_are_measured(project, capsys):
    before = (RECORD / "prices.npz").read_bytes()
    (project / "credit.csv").write_text((project / "credit.csv").read_text().replace("pilot", "chef", 1))
    record(params_with())
    assert "credit: 2 pipelines" in capsys.readouterr().err and (RECORD / "prices.npz").read_bytes() == before
    record(params_with(candidates=3))
    assert capsys.readouterr().err.count(": 1 pipelines") == 2


def test_new_candidates_are_never_added_to_predictions_of_other_rows(project, capsys, monkeypatch):
    replace(Recording.read(RECORD / "prices.npz"), split_digest="").write(RECORD / "prices.npz")
    credit_before = Recording.read(RECORD / "credit.npz")
    fold_plans = SplitTable.fold_plans
    monkeypatch.setattr(SplitTable, "fold_plans", lambda rows, seed: fold_plans(rows, seed + 1))
    record(params_with())
    assert "pipelines" not in capsys.readouterr().err
    record(params_with(candidates=3))
    assert capsys.readouterr().err.count(": 3 pipelines") == 2
    credit, prices = read_record()
    assert prices.split_digest and credit.split_digest != credit_before.split_digest
    assert not any(
        np.array_equal(old.codes, credit.by_pipeline[key].codes) for key, old in credit_before.by_pipeline.items()
    )


def test_an_interrupted_dataset_goes_on_from_its_trials(project, capsys, monkeypatch):
    write = Recording.write

    def write_and_stop(self, path):
        write(self, path)
        raise KeyboardInterrupt

    whole = Recording.read(RECORD / "credit.npz")
    (RECORD / "credit.npz").unlink()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recording, "write", write_and_stop)
        record(params_with())
    capsys.readouterr()
    record(params_with())
    assert "credit: 1 pipelines" in capsys.readouterr().err and not any(CHECKPOINTS.iterdir())
    again = Recording.read(RECORD / "credit.npz")
    assert all(np.array_equal(each.codes, again.by_pipeline[key].codes) for key, each in whole.by_pipeline.items())


def test_an_absent_file_keeps_its_recording_and_is_named_where_it_has_none(project, capsys):
    (project / "credit.csv").unlink()
    record(params_with(datasets=[*TABLES, {"source": "absent.csv", "target": "y"}]))
    assert "lacks them: 'absent.csv'" in capsys.readouterr().err
    assert [each.dataset for each in read_record()] == ["credit", "prices"]
    with pytest.raises(PiperError, match="at least two tables"):
        record(params_with(datasets=TABLES[:1]))


def test_measurements_of_format_1_are_learned_from_and_replayed(project):
    EARLIER_MEASUREMENTS.mkdir()
    shutil.copy(DATA / "measurements-v1.npz", EARLIER_MEASUREMENTS / "diabetes.npz")
    record(params_with())
    first, *others = (earlier := read_record()[-1]).by_pipeline.values()
    assert (len(others), len(first.codes), earlier.validation_rows) == (2, 768, 384)
    assert -np.log(first.loss_inputs("classification")).mean() == pytest.approx(0.49258, abs=1e-4)
    portfolio(params_with())
    heuristic("forest", params_with())
    learned = read_portfolios(PORTFOLIO / "portfolio.json")["classification"]
    assert "diabetes" in learned.datasets and earlier.by_pipeline.keys() <= set(learned.orders["small"])
    assert "diabetes" in (HEURISTICS / "forest/losses.csv").read_text()


@pytest.mark.parametrize("version", [2, 3])
def test_a_recording_of_each_format_is_still_read(version):
    recording = Recording.read(DATA / f"recording-v{version}.npz")
    expected = json.loads((DATA / f"recording-v{version}.json").read_text())
    assert bool(recording.split_digest) == (version == 3)
    results = recording.by_pipeline.items()
    losses = {key.outline: recording.problem.losses(each.loss_inputs("regression")).mean() for key, each in results}
    assert losses == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"datasets": [TABLES[0], {"source": "elsewhere/Credit.csv", "target": "y"}]}, "called 'credit'"),
        ({"datasets": [{"source": "credit.csv", "label": "class"}]}, "A dataset is openml:ID"),
        ({"datasets": [TABLES[0] | {"problem": "ranking"}]}, "The problem of credit.csv"),
        ({"datasets": [TABLES[0] | {"target": "job", "problem": "regression"}]}, "credit.csv: .* no numbers"),
        ({"datasets": ["openml:2"]}, "give 'openml:2' their names"),
        ({"candidates": "all"}, "record.candidates"),
    ],
)
def test_a_wrong_setting_is_named_and_loses_no_recording(project, changes, message):
    before = (RECORD / "credit.npz").read_bytes()
    with pytest.raises(PiperError, match=message):
        record(params_with(**changes))
    assert (RECORD / "credit.npz").read_bytes() == before
