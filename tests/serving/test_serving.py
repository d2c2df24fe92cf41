"""A saved model that is logged later, and served by `mlflow models serve` where PIPER is not installed."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from support import DATA, credit_table, environment, model_of, piper, prices_table, quick, wait_until

from piper_automl import PiperError, PiperRegressor
from piper_automl.serving.tracking.model_folder import save_for_mlflow

NEW = credit_table(12, seed=1)[0].replace("chef", "baker").astype({"job": "category"}).assign(income=np.arange(12) * 9)
CELLS = NEW.astype(object).where(NEW.notna(), None)
LONG_CODES = 1234567890123456789 + np.arange(4)
CSV = {"Content-Type": "text/csv"}
# It takes the installed package out of every path that leads to it.
WITHOUT_PIPER = """
import os, sys
sys.path[:] = [each for each in sys.path if not os.path.isdir(os.path.join(each, "piper_automl"))]
"""


@pytest.fixture(scope="module")
def logged(credit_model, tmp_path_factory):
    """The model's folder and its run."""
    with chdir(folder := tmp_path_factory.mktemp("store")):
        credit_model.save("model.piper")
        address = piper("log", "model.piper", "--mlflow-experiment", "later", "--mlflow-whole-model").stdout.strip()
    run = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db").get_run(address.split("/")[1])
    return next(folder.glob("mlruns/**/MLmodel")).parent, run


@pytest.fixture(scope="module")
def ask(logged, tmp_path_factory):
    with server_of(logged[0], tmp_path_factory.mktemp("site")) as ask:
        yield ask


@pytest.fixture(scope="module")
def european(tmp_path_factory):
    """A model of a table with decimal commas and long codes, its folder, and a way to ask its server."""
    sizes, codes = np.random.default_rng(0).integers(1000, 99_000, 200), np.arange(200) % 4
    X = pd.DataFrame({"size": [f"{each:,}".replace(",", ".") + ",5" for each in sizes], "code": LONG_CODES[codes]})
    X = X.astype({"code": "category"}).assign(size=X["size"].mask(X.index < 3, "unknown"))
    model, scratch = quick(PiperRegressor, operators="Ridge", n_jobs=1), tmp_path_factory.mktemp("european")
    save_for_mlflow(model_of(model.fit(X, sizes / 1000 + 10 * codes)), scratch / "model", scratch)
    with server_of(scratch / "model", tmp_path_factory.mktemp("site")) as ask:
        yield model, scratch / "model", ask


@contextmanager
def server_of(folder, site):
    site.joinpath("sitecustomize.py").write_text(WITHOUT_PIPER)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    options = ["-m", folder, "--host", "127.0.0.1", "--port", str(port), "--env-manager", "local"]
    without = environment(PYTHONPATH=str(site))
    assert subprocess.run([sys.executable, "-c", "import piper_automl"], env=without, capture_output=True).returncode
    command = [sys.executable, "-m", "mlflow", "models", "serve", *options]
    server = subprocess.Popen(command, cwd=site, env=without, start_new_session=True)

    def is_up():
        assert server.poll() is None
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_up)
        yield lambda **request: requests.post(f"http://127.0.0.1:{port}/invocations", timeout=60, **request)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_server_answers_every_form_of_request(ask, credit_model):
    bodies = [
        {"dataframe_split": CELLS.to_dict("split")},
        {"dataframe_records": CELLS.to_dict("records")},
        {"instances": CELLS.to_dict("records")},
        {"inputs": CELLS.to_dict("records")},
        {"inputs": CELLS.to_dict("list")},
        {"inputs": NEW.astype("string").fillna("").to_dict("list")},
    ]
    expected = credit_model.predict(NEW).tolist()
    for body in bodies:
        assert ask(json=body).json() == {"predictions": expected}, body
        table = pd.DataFrame(ask(json=body | {"params": {"proba": True}}).json()["predictions"])
        assert table.pop("prediction").tolist() == expected and list(table) == ["probability_bad", "probability_good"]
        assert table.to_numpy() == pytest.approx(credit_model.predict_proba(NEW))
    for kind, body in {"text/csv": NEW.to_csv(index=False), "application/vnd.apache.parquet": NEW.to_parquet()}.items():
        assert ask(data=body, headers={"Content-Type": kind}).json() == {"predictions": expected}, kind
    assert ask(json={"inputs": CELLS.to_dict("records")[0]}).json() == {"predictions": expected[:1]}
    refusal = ask(json={"dataframe_records": [{"income": 50}]})
    assert refusal.status_code == 400 and "job" in refusal.text and len(set(expected)) == 2


def test_the_server_gives_adverse_reasons(ask, credit_model):
    params = {"reasons": 2, "adverse": True, "label": "bad"}
    answer = ask(json={"dataframe_records": CELLS.to_dict("records"), "params": params})
    table, expected = pd.DataFrame(answer.json()["predictions"]), credit_model.reasons(NEW, 2, "bad", adverse=True)
    assert table["reason_1"].fillna("").tolist() == expected["reason_1"].fillna("").tolist()
    assert table["reason_1_effect"].tolist() == pytest.approx(expected["reason_1_effect"].tolist())


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_csv_is_read_with_the_models_conventions(european, separator):
    body = f"size,code\n76.705,{LONG_CODES[1]}\n2.000,{LONG_CODES[3]}\n".replace(",", separator)
    assert european[2](data=body, headers=CSV).json()["predictions"] == pytest.approx([86.7, 32], abs=2)


def test_long_codes_stay_exact_beside_a_null(european):
    ask, rows = european[2], [{"size": 50_000.0, "code": code} for code in (*LONG_CODES.tolist(), None)]
    pq.write_table(pa.Table.from_pylist(rows), parquet := pa.BufferOutputStream())
    answers = [
        ask(json={"dataframe_records": rows}),
        ask(json={"inputs": rows}),
        ask(data="size,code\n" + "".join(f"50000,{row['code'] or ''}\n" for row in rows), headers=CSV),
        ask(data=parquet.getvalue().to_pybytes(), headers={"Content-Type": "application/vnd.apache.parquet"}),
    ]
    for answer in answers:
        assert answer.json()["predictions"][:4] == pytest.approx([50, 60, 70, 80], abs=2)


def test_text_among_numbers_is_refused_unless_fit_saw_it(european):
    ask, code = european[2], str(LONG_CODES[0])
    refusals = [
        ask(json={"dataframe_records": [{"size": "lots", "code": code}]}),
        ask(json={"inputs": {"size": [5000] * 30 + ["lots"], "code": [code] * 31}}),
        ask(data=f"size,code\n5000,{code}\nlots,{code}\n", headers=CSV),
    ]
    for refusal in refusals:
        assert refusal.status_code == 400
        assert "Column 'size' is read as numbers, and cannot take 'lots'" in refusal.json()["message"]
    for missing in (None, "", "NA", "unknown"):
        assert ask(json={"dataframe_records": [{"size": missing, "code": code}]}).status_code == 200
    assert ask(data=f"size,code\n1,5,{code}\n", headers=CSV).status_code == 400


@pytest.mark.parametrize("params", [{"intervall": 0.9}, {"proba": True}])
def test_unknown_params_are_refused(european, params):
    (_, folder, ask), rows = european, [{"size": 5000, "code": "1"}]
    refusal = ask(json={"dataframe_records": rows, "params": params})
    assert refusal.status_code == 400 and "This model takes 'interval'" in refusal.json()["message"]
    with pytest.raises(PiperError, match=f"Unknown params: {next(iter(params))!r}"):
        mlflow.pyfunc.load_model(folder).predict(pd.DataFrame(rows), params)


def test_a_far_value_is_bounded_in_a_served_model(european):
    answer = european[2](json={"dataframe_records": [{"size": 9e9, "code": str(LONG_CODES[0])}]})
    assert 100 < answer.json()["predictions"][0] < 200


def test_its_example_is_made_up_and_is_a_request(ask, logged, credit):
    body = json.loads((logged[0] / "serving_input_example.json").read_text())
    example = pd.DataFrame(**body["dataframe_split"])
    assert len(ask(json=body).json()["predictions"]) == len(example) > 0 and example.merge(credit[0]).empty


def test_it_has_a_signature_and_its_scores_and_needs_only_public_libraries(logged, credit_model):
    loaded, run = mlflow.pyfunc.load_model(logged[0]), logged[1]
    assert loaded.metadata.signature.inputs.input_names() == ["income", "job", "age"]
    assert np.array_equal(loaded.predict(NEW), credit_model.predict(NEW))
    assert run.info.status == "FINISHED" and run.data.metrics["validation_score"] == credit_model.best_score_
    needs = (logged[0] / "requirements.txt").read_text()
    assert "lightgbm==" in needs and "piper" not in needs


def test_a_refitted_regressor_of_unnamed_columns_logs_no_score_and_gives_intervals(logged, monkeypatch):
    monkeypatch.chdir(next(each for each in logged[0].parents if (each / "mlflow.db").exists()))
    X, y = prices_table()[0].to_numpy(), prices_table()[1]
    model = quick(PiperRegressor, n_jobs=1).fit(X, y).refit(X[:200], y[:200])
    run_id = model.log_to_mlflow("later")
    assert not mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}").get_run(run_id).data.metrics
    loaded = mlflow.pyfunc.load_model(next(Path().glob(f"mlruns/**/{run_id}/**/MLmodel")).parent)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    bounds = loaded.predict(X, {"interval": 0.8})[["lower", "upper"]]
    assert np.array_equal(bounds, model.predict_interval(X, 0.8))
    quantiles = loaded.predict(X, {"quantiles": [0.1, 0.5]})[["q0.1", "q0.5"]]
    assert np.array_equal(quantiles, model.predict_quantiles(X, [0.1, 0.5]))


def test_mlflow_loads_a_logged_model_of_format_2(tmp_path):
    shutil.unpack_archive(DATA / "logged-model-v2.zip", tmp_path)
    table = mlflow.pyfunc.load_model(tmp_path).predict(credit_table(seed=1)[0][:12], {"proba": True})
    expected = json.loads((DATA / "logged-model-v1.json").read_text())
    assert table.pop("prediction").tolist() == expected["labels"]
    assert table.to_numpy() == pytest.approx(np.array(expected["probabilities"]), abs=1e-5)
