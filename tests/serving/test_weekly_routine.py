"""The manual's weekly routine, run by a shell as it is written, against a real MLflow store."""

import re

import mlflow
import numpy as np
import pandas as pd
import pytest
from support import ROOT, credit_table, quick, run

from piper_automl import load

SECTION = (ROOT / "docs/approval.md").read_text().partition("## The weekly routine")[2]
PROMOTE, FIRST_TIME, WEEKLY = re.findall(r"```(?:py|sh)\n(.*?)```", SECTION, re.DOTALL)


@pytest.mark.slow
def test_the_alias_moves_to_a_better_model_and_only_then(tmp_path, monkeypatch):
    def shell(script):
        return run("sh", "-c", script, check=False)

    def champion():
        return int(mlflow.MlflowClient().get_model_version_by_alias("credit", "champion").version)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    (X, y), history, latest = (credit_table(rows, seed) for seed, rows in enumerate((200, 600, 300)))
    noisy = y.mask(np.arange(len(y)) % 3 == 0, "good")
    quick(operators="LogisticRegression", n_jobs=1).fit(X, noisy).save("model.piper")
    for name, part in {"history.csv": history, "latest.csv": latest}.items():
        pd.concat(part, axis="columns").to_csv(name, index=False)
    (tmp_path / "promote.py").write_text(PROMOTE)

    without_a_champion = shell(WEEKLY)
    assert without_a_champion.returncode == 2 and "Cannot load models:/credit@champion" in without_a_champion.stderr
    assert (shell(FIRST_TIME).returncode, champion()) == (0, 1)

    better = shell(WEEKLY)
    assert (better.returncode, champion()) == (0, 2) and "Promote the challenger" in better.stdout, better.stderr
    served = mlflow.pyfunc.load_model("models:/credit@champion")
    challenger = load("challenger.piper")
    probabilities = served.predict(latest[0], {"proba": True})["probability_good"]
    assert probabilities.to_numpy() == pytest.approx(challenger.predict_proba(latest[0])[:, 1])
    logged = mlflow.get_run(mlflow.MlflowClient().get_model_version("credit", "2").run_id)
    assert logged.data.tags["piper.data_hash"] == challenger.record_["data_hash"]

    the_same = shell(WEEKLY)
    assert (the_same.returncode, champion()) == (0, 2) and "The champion stays" in the_same.stdout
