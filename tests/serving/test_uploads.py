"""What goes to MLflow holds no training row, unless the user asks for the whole model."""

import zipfile
from contextlib import chdir

import mlflow
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from support import model_of, piper, quick

from piper_automl import PiperError, load
from piper_automl.engine.step_fit import uncalibrated
from piper_automl.model.file import read_model
from piper_automl.utils.deadline import Deadline

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
X, Y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X.iloc[:, :8]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(autouse=True)
def _in_the_store(folder):
    with chdir(folder):
        yield


def uploaded(folder, run_id):
    """The run's data, and its model's file."""
    run = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db").get_run(run_id)
    return run.data, next(folder.glob(f"mlruns/**/{run_id}/**/model.piper"))


def rows_in_kernels(path):
    """How many training rows the file's kernel machines hold."""
    model, most = read_model(path), 0
    outputs = model.pipeline.outputs(model.info.encoder.features_of(X))
    for node in (each for each in model.pipeline.nodes if each.step.operator == "KernelRidge"):
        for machine in (uncalibrated(each).estimator for each in model.pipeline.fitted[node.key]):
            rows = machine.points_of(np.hstack([outputs[key].dense for key in node.inputs]))
            distances = np.abs(rows[:, None] - machine.root_.points - machine.root_.centre).max(axis=2)
            most = max(most, int((distances.min(axis=1) < 1e-4).sum()))
    return most


def ensemble(**more):
    operators = ["StandardScaler", "KernelRidge", "LogisticRegression"]
    return quick(structure=None, operators=operators, max_trials=4, n_jobs=1, **more).fit(X, Y)


@pytest.fixture(scope="module")
def logged(folder):
    with chdir(folder):
        model = ensemble(mlflow_experiment="tumours")
    model.save(folder / "whole.piper")
    return model


def test_a_fit_uploads_a_labelled_copy_without_rows_and_keeps_the_whole_model(logged, folder):
    run, path = uploaded(folder, logged.mlflow_run_id_)
    assert rows_in_kernels(folder / "whole.piper") == len(X) and rows_in_kernels(path) == 0
    assert np.array_equal(logged.predict_proba(X), ensemble().predict_proba(X))
    copy = load(path)
    assert read_model(path).row_hashes is None and (copy.predict(X) == logged.predict(X)).mean() > 0.97
    assert run.tags["piper.model"] == "condensed copy" and "The loss went from" in run.tags["mlflow.note.content"]
    assert run.metrics["compact_loss"] == copy.compaction_["compact_loss"] < 1.2 * run.metrics["full_loss"]
    assert run.metrics["validation_score"] == logged.best_score_ and "whole model's" in run.tags["mlflow.note.content"]


def test_the_whole_model_is_uploaded_only_on_request(logged, folder):
    def by_command(*flags):
        return piper("log", "whole.piper", "--mlflow-experiment", "tumours", *flags).stdout.split("/")[1]

    assert rows_in_kernels(uploaded(folder, by_command())[1]) == 0
    run, path = uploaded(folder, by_command("--mlflow-whole-model"))
    assert rows_in_kernels(path) == len(X) and run.tags["piper.model"] == "whole"
    assert run.metrics["validation_score"] == logged.best_score_
    with pytest.raises(PiperError, match="whole_model must be True or False"):
        logged.log_to_mlflow("tumours", whole_model="false")


def test_with_no_time_to_condense_a_member_is_left_out_and_that_is_measured(logged):
    from piper_automl.serving.compaction.upload_copy import copy_for_upload

    whole = model_of(logged)
    copy = copy_for_upload(whole, Deadline(0))
    assert (
        len(copy.info.composition.members) < len(whole.info.composition.members)
        and not copy.info.composition.row_keepers
    )
    assert "The loss went from" in copy.info.lineage.sentences[-1]


def test_nearest_neighbours_are_distilled_and_measured_on_the_holdout(folder):
    model = quick(operators="KNeighbors", holdout=0.4, n_jobs=1, mlflow_experiment="tumours").fit(X[::4], Y[::4])
    run, path = uploaded(folder, model.mlflow_run_id_)
    assert not read_model(path).info.composition.row_keepers and load(path).compaction_["measured_on"] == "given"
    assert run.metrics["holdout_score"] == model.holdout_score_
    assert run.metrics["condensed_holdout_score"] == load(path).holdout_score_
    assert log_loss(Y[1::4], load(path).predict_proba(X[1::4])) < 1.2 * log_loss(Y[1::4], model.predict_proba(X[1::4]))


def test_a_model_without_rows_predicts_the_same_and_loses_hashes_and_quoted_cells(folder):
    class Quoting(GaussianNB):
        def fit(self, X, y):
            raise ValueError(f"cannot take the row {X[0].tolist()}")

    operators = ["LogisticRegression", Quoting()]
    model = quick(operators=operators, optimizer="random", max_trials=4, n_jobs=1, mlflow_experiment="tumours").fit(
        X, Y
    )
    run, path = uploaded(folder, model.mlflow_run_id_)
    assert "cannot take the row" in " ".join(model.warnings_)
    assert np.array_equal(load(path).predict_proba(X), model.predict_proba(X)) and read_model(path).row_hashes is None
    assert run.metrics["validation_score"] == model.best_score_
    with zipfile.ZipFile(path) as archive:
        texts = archive.read("model.json"), (path.parents[2] / "leaderboard.csv").read_bytes()
    for text in texts:
        assert b"ValueError" in text and b"cannot take the row" not in text
