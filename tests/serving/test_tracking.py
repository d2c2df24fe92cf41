"""`mlflow_experiment=` and `models:/` addresses, against a real `mlflow server` and the embedded store."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from click.testing import CliRunner
from sklearn.metrics import accuracy_score
from support import DATA, FIXED, ROOT, credit_table, environment, piper, prices_table, quick, wait_until
from support import run as run_command

from piper_automl import BestFirst, PiperError, PiperRegressor, PiperWarning
from piper_automl.cli import main
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.flow import FLOW_FEATURES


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


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the real server, until one has `silent_from` in its path. Then it answers none."""

    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if server.unanswered or server.silent_from in self.path:
            server.unanswered.append(self.path)
            server.closing.wait()
            return
        headers = {"Content-Type": self.headers["Content-Type"]}
        answer = requests.request(self.command, server.behind + self.path, data=body, headers=headers)
        self.send_response(answer.status_code)
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_PUT = do_GET


@pytest.fixture
def relay(server, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.behind, relay.unanswered, relay.closing = server[0], [], threading.Event()
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{relay.server_port}")
        yield relay
        relay.closing.set()
        relay.shutdown()


@pytest.fixture(scope="module")
def released(server, tmp_path_factory):
    """The model `released`, whose two versions are the sample of a registered surrogate, and a portfolio."""
    client, folder = mlflow.MlflowClient(server[0]), tmp_path_factory.mktemp("registered")
    shutil.unpack_archive(DATA / "registered-surrogate-v1.zip", folder)
    shutil.copy(DATA / "portfolio-v1.json", folder / "portfolio.json")
    run = client.create_run(client.create_experiment("released")).info
    client.log_artifacts(run.run_id, folder, "model")
    client.create_registered_model("released")
    for _ in range(2):
        client.create_model_version("released", f"{run.artifact_uri}/model", run.run_id)
    return folder


def test_a_fit_logs_its_settings_surrogate_and_scores_and_mlflow_loads_its_model(client, credit):
    search = BestFirst(completions=3)
    model = quick(structure=None, search=search, max_trials=4, mlflow_experiment="credit", mlflow_whole_model=True).fit(
        *credit
    )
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


def test_mlflow_loads_a_logged_regressor(client):
    X, y = prices_table()
    model = quick(PiperRegressor, mlflow_experiment="prices").fit(X, y)
    assert client.get_run(model.mlflow_run_id_).data.metrics["validation_score"] == model.best_score_
    assert np.array_equal(mlflow.pyfunc.load_model(f"runs:/{model.mlflow_run_id_}/model").predict(X), model.predict(X))


def test_a_fit_that_fails_ends_its_run(client, credit):
    with pytest.raises(PiperError, match="scoring"):
        quick(scoring=lambda model, X, y: 1 / 0, mlflow_experiment="failing").fit(*credit)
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


def test_an_artifact_store_that_raises_anything_costs_a_warning_and_the_run_ends(client, credit, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    client.create_experiment("in a bucket", "s3://bucket/folder")
    with pytest.warns(PiperWarning, match="Cannot log the model.*boto3"):
        model = quick(mlflow_experiment="in a bucket").fit(*credit)
    assert model.score(*credit) > 0.8 and client.get_run(model.mlflow_run_id_).info.status == "FAILED"


@pytest.mark.parametrize("silent_from", ["experiments", "mlflow-artifacts", "runs/update"])
def test_a_server_that_falls_silent_is_left_waiting_and_the_model_is_kept(relay, credit, silent_from):
    relay.silent_from = silent_from
    with pytest.warns(PiperWarning) as said:
        model = quick(time_budget=4, mlflow_experiment="silent").fit(*credit)
    assert any("gave no answer" in str(each.message) for each in said)
    assert len(relay.unanswered) == 1 and model.predict(credit[0]).shape == (240,)
    assert (model.mlflow_run_id_ is None) == (silent_from == "experiments")


def test_a_server_that_refuses_the_connection_fails_before_any_trial(credit, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(PiperError, match=r"Cannot start a run.*refused"):
            quick(mlflow_experiment="credit").fit(*credit)


@pytest.mark.parametrize(
    ("parameter", "silent_from"), [("surrogate", "surrogate.npz"), ("portfolio", "model-versions")]
)
def test_a_silent_registry_ends_the_fit_with_an_error(relay, released, credit, parameter, silent_from):
    relay.silent_from, earlier = silent_from, set(threading.enumerate())
    with pytest.raises(PiperError, match=r"Cannot load models:/released/1 from.*no answer within 3\.0 seconds"):
        quick(time_budget=4, structure=None, **{parameter: "models:/released/1"}).fit(*credit)
    # Python waits for every executor's thread before it exits.
    assert not any("ArtifactRepository" in each.name for each in set(threading.enumerate()) - earlier)
    assert len(relay.unanswered) == 1


def test_the_latest_version_loads_from_a_registry_that_is_named_alone(server, released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", server[0])
    surrogate, origin = load_surrogate("models:/released/latest")
    assert surrogate.digest == load_surrogate(DATA / "surrogate-v2.npz")[0].digest and origin.version == 2
    assert not any(tmp_path.iterdir())


def test_mlflow_loads_a_registered_surrogate_of_format_1(released):
    rows = pd.read_csv(ROOT / "data/meta_dataset.csv", nrows=20).assign(**dict.fromkeys(FLOW_FEATURES, 1))
    expected = load_surrogate(DATA / "surrogate-v2.npz")[0].predict(rows)
    assert np.array_equal(mlflow.pyfunc.load_model(released).predict(rows), expected)


def test_mlflow_loads_a_logged_model_of_format_1(tmp_path):
    shutil.unpack_archive(DATA / "logged-model-v1.zip", tmp_path)
    loaded, rows = mlflow.pyfunc.load_model(tmp_path), credit_table(seed=1)[0][:12]
    expected = json.loads((DATA / "logged-model-v1.json").read_text())
    assert loaded.predict(rows).tolist() == expected["labels"]
    assert loaded.get_raw_model().predict_proba(rows) == pytest.approx(np.array(expected["probabilities"]), abs=1e-5)


def test_a_logged_model_with_ones_own_operator_loads_for_whoever_trusts_it(client, credit, tmp_path, monkeypatch):
    (tmp_path / "own_operator.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    own = import_module("own_operator").Own()
    model = quick(operators=[own], mlflow_experiment="own", mlflow_whole_model=True).fit(*credit)
    address = f"runs:/{model.mlflow_run_id_}/model"
    with pytest.raises(PiperError, match=r"own_operator\.Own.*PIPER_TRUST"):
        mlflow.pyfunc.load_model(address)
    monkeypatch.setenv("PIPER_TRUST", "numpy.dtype, own_operator.Own")
    assert np.array_equal(mlflow.pyfunc.load_model(address).predict(credit[0]), model.predict(credit[0]))
    source = client.download_artifacts(model.mlflow_run_id_, "model/code/source.zip", str(tmp_path))
    assert {"own_operator.py", "piper_automl/pyfunc.py"} <= set(zipfile.ZipFile(source).namelist())


@pytest.mark.slow
def test_under_autolog_a_fit_adds_no_run_and_the_users_next_estimator_does(client):
    script = """
import mlflow
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from piper_automl import PiperClassifier
mlflow.set_experiment("automatic")
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
PiperClassifier(None, max_trials=1, cv=2, n_jobs=1, search="piper").fit(*load_iris(return_X_y=True))
GaussianNB().fit(*load_iris(return_X_y=True))
"""
    run_command(sys.executable, "-c", script)
    runs = client.search_runs(client.get_experiment_by_name("automatic").experiment_id)
    assert [each.data.tags["estimator_name"] for each in runs] == ["GaussianNB"]


COMMAND = "from piper_automl.cli import main; main('fit sklearn:iris --surrogate models:/absent/1'.split())"


@pytest.mark.parametrize(
    ("entrance", "choice", "is_on"),
    [
        (COMMAND, {}, False),
        ("import piper_automl.stages.register", {}, False),
        ("import piper_automl.stages.register", {"MLFLOW_DISABLE_TELEMETRY": "false"}, True),
    ],
    ids=["command", "stage", "turned on"],
)
def test_mlflows_telemetry_is_set_up_only_if_the_user_turned_it_on(tmp_path, entrance, choice, is_on):
    """Neither entrance gets as far as an event. MLflow looks for signs of CI, so the environment starts empty."""
    script = f"""
import sys
try:
    {entrance}
finally:
    print(sys.modules["mlflow.telemetry.client"].get_telemetry_client() is not None)
"""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {"HOME": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=bare | choice, capture_output=True)
    assert ended.stdout.split() == [str(is_on).encode()], ended.stderr


def test_the_command_logs_in_the_current_folder_and_leaves_the_users_run_alone(tmp_path, monkeypatch):
    (folder := tmp_path / "my%20proj").mkdir()
    monkeypatch.chdir(folder)
    options = "--time-budget none --max-trials 1 --structure t>e --mlflow-experiment iris"
    ended = CliRunner().invoke(main, f"fit sklearn:iris {options}")
    client = mlflow.MlflowClient(mlflow.get_tracking_uri())
    (run,) = client.search_runs(client.get_experiment_by_name("iris").experiment_id)
    assert f"runs:/{run.info.run_id}/model" in ended.stdout and list(folder.glob("mlruns/**/model.piper"))
    assert list(tmp_path.iterdir()) == [folder] and (folder / "mlflow.db").exists()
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


def test_the_command_saves_first_and_logs_the_model_that_it_saved(client, credit, tmp_path):
    credit[0].assign(y=credit[1]).to_csv(data := tmp_path / "credit.csv", index=False)
    flags = "--target", "y", "--holdout", 0.2, "--drop", "age", "--mlflow-experiment", "saved"
    run_id = piper("fit", data, *flags, "-o", saved := tmp_path / "model.piper", *FIXED).stdout.split("/")[-2]
    logged = client.download_artifacts(run_id, "model/data/model.piper", str(tmp_path / "logged"))
    assert piper("show", logged, "--json").stdout == piper("show", saved, "--json").stdout
    assert saved.stat().st_mtime * 1000 < client.get_run(run_id).info.end_time
