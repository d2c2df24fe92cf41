"""`mlflow_experiment=`, against a real `mlflow server` and the embedded store."""

import os
import signal
import socket
import subprocess
import sys

import mlflow
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import accuracy_score
from support import credit_table, environment, quick, wait_until

from piper_automl import BestFirst, PiperError, PiperWarning
from piper_automl.cli import main
from piper_automl.surrogate.loading import load_surrogate


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *options, "--workers", "1"],
        cwd=folder,
        env=environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
        start_new_session=True,
    )
    try:
        wait_until(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}", folder
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server[0])
    return mlflow.MlflowClient()


def test_a_fit_logs_its_settings_surrogate_and_scores_and_mlflow_loads_its_model(client, credit):
    search = BestFirst(completions=3)
    model = quick(structure=None, search=search, max_trials=4, mlflow_experiment="credit").fit(*credit)
    run = client.get_run(model.mlflow_run_id_)
    assert run.info.status == "FINISHED" and client.get_experiment(run.info.experiment_id).name == "credit"
    logged = {"max_trials": "4", "search.completions": "3", "surrogate_version": "champion (packaged)"}
    assert logged.items() <= run.data.params.items()
    assert run.data.params["surrogate_digest"] == load_surrogate(None)[0].digest

    curve = sorted(client.get_metric_history(run.info.run_id, "best_score"), key=lambda point: point.step)
    by_time = model.leaderboard_.sort_values("elapsed")
    assert [point.value for point in curve] == by_time["score"].cummax().tolist()
    assert [(point.timestamp - run.info.start_time) / 1000 for point in curve] == pytest.approx(
        by_time["elapsed"].tolist(), abs=0.002
    )
    assert run.data.metrics["validation_score"] == model.best_score_

    new = credit_table(seed=1)[0]
    loaded = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    assert np.array_equal(loaded.predict(new), model.predict(new))
    assert np.array_equal(loaded.get_raw_model().predict_proba(new), model.predict_proba(new))


def test_a_fit_that_fails_ends_its_run(client, credit):
    with pytest.raises(PiperError, match="scoring"):
        quick(scoring="accurasy", mlflow_experiment="failing").fit(*credit)
    (run,) = client.search_runs(client.get_experiment_by_name("failing").experiment_id)
    assert run.info.status == "FAILED"


def test_a_run_that_cannot_be_written_to_any_more_costs_a_warning_and_not_the_model(client, server, credit):
    experiment, address = client.create_experiment("vanishing"), server[0]

    def deleting_the_run(model, X, y):
        from mlflow import MlflowClient

        for run in MlflowClient(address).search_runs(experiment):
            MlflowClient(address).delete_run(run.info.run_id)
        return accuracy_score(y, model.predict(X))

    with pytest.warns(PiperWarning, match="Cannot log the model.*The fit itself succeeded"):
        model = quick(scoring=deleting_the_run, mlflow_experiment="vanishing").fit(*credit)
    assert model.score(*credit) > 0.8


def test_the_command_logs_in_the_current_folder_and_leaves_the_users_run_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--time-budget none --max-trials 1 --structure t>e --mlflow-experiment iris"
    ended = CliRunner().invoke(main, f"fit sklearn:iris {options}")
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs(client.get_experiment_by_name("iris").experiment_id)
    assert f"runs:/{run.info.run_id}/model" in ended.stdout and list(tmp_path.glob("mlruns/**/model.piper"))
    assert not mlflow.active_run() and not mlflow.is_tracking_uri_set()


def test_a_store_that_is_no_database_fails_before_any_trial(tmp_path, monkeypatch, credit):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlflow.db").write_text("not a database\n" * 100)
    with pytest.raises(PiperError, match="Cannot start a run of 'credit' in the MLflow store sqlite:///"):
        quick(mlflow_experiment="credit").fit(*credit)


@pytest.mark.parametrize("name", ["", 7])
def test_an_experiment_needs_a_name(credit, name):
    with pytest.raises(PiperError, match="mlflow_experiment must be the name of an experiment"):
        quick(mlflow_experiment=name).fit(*credit)
