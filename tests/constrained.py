"""Tables that tempt a model to break its constraints, and a search for the rows on which it does."""

import numpy as np
import onnxruntime
import pandas as pd

from piper_automl import load
from piper_automl.estimators.base import model_of
from piper_automl.serving.script.script import script_of

MONOTONE = {"debt": 1, "income": -1, "defaults": 1}
# Sums of floats may differ in their last digits from one row of a batch to another.
ROUNDING = 1e-12


def loans_table(rows=400, seed=0):
    """The risk follows the constraints on the whole, and breaks each of them for some rows."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": random.lognormal(3, 0.6, rows).round(2),
            "income": random.normal(50, 15, rows).round(1),
            "defaults": random.poisson(0.6, rows),
            "age": random.integers(18, 80, rows).astype(float),
            "job": random.choice(["clerk", "chef", "pilot"], rows),
            "branch": random.choice([f"branch {each}" for each in range(12)], rows),
        }
    )
    waves = np.log(X["debt"]) + np.sin(X["debt"] / 4) - X["income"] / 20 * np.where(X["job"] == "pilot", -0.3, 1)
    risk = waves + np.where(X["defaults"] == 2, -1, X["defaults"]) + X["age"] / 40 + random.normal(0, 0.3, rows)
    X.loc[::9, "income"] = np.nan
    X.loc[::11, "age"] = np.nan
    return X, risk.rename("risk")


def claims_table(rows=1500, seed=0):
    """Return policies, their claims, and the true mean of the claims."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "years": random.uniform(0.02, 3, rows).round(3),
            "zone": random.choice(["city", "town", "country"], rows),
            "power": random.normal(100, 25, rows).round(),
        }
    )
    rate = 0.3 * (1 + 3 * np.exp((18 - X["age"]) / 8)) * np.where(X["zone"] == "city", 2, 1) * X["power"] / 100
    mean = rate.clip(0.01) * X["years"]
    return X, pd.Series(random.poisson(mean), name="claims"), mean


def values_to_try(column):
    """Values that the rows have, values between them, and values far outside their range."""
    known = np.nanquantile(column.to_numpy(float), np.linspace(0, 1, 25))
    far = np.ptp(known) * np.array([0.1, 1, 30, 1e6, 1e40])
    return np.unique([*known, *(known[1:] + known[:-1]) / 2, *known[0] - far, *known[-1] + far])


def steps_along(predict, X, name, values=None):
    """Give each row each value in turn, and return how its prediction changes from one to the next."""
    values = values_to_try(X[name]) if values is None else values
    grid = X.loc[X.index.repeat(len(values))].reset_index(drop=True)
    grid[name] = pd.concat([pd.Series(values)] * len(X), ignore_index=True)
    predicted = np.asarray(predict(grid), float)
    return np.diff(predicted.reshape(len(X), len(values), *predicted.shape[1:]), axis=1)


def broken_constraints(predict, X, monotone=MONOTONE):
    """Return the worst step against each constraint that some row breaks."""
    worst = {name: (direction * steps_along(predict, X, name)).min() for name, direction in monotone.items()}
    return {name: step for name, step in worst.items() if not step >= -ROUNDING}


def outcome_of(model):
    """The number, or the probability of the second class."""
    return (lambda X: model.predict_proba(X)[:, 1]) if hasattr(model, "predict_proba") else model.predict


def outcome_in_onnx(model, path):
    model.to_onnx(path)
    session = onnxruntime.InferenceSession(path)

    def predict(X):
        given = {
            each.name: X[each.name].to_numpy(object if "string" in each.type else float)
            for each in session.get_inputs()
        }
        answers = session.run(None, given)[-1]
        return answers[:, 1] if answers.ndim == 2 else answers

    return predict


def forms_of(model, X, y, folder):
    """Return a function that predicts with each form that the model can take. X and y are rows that are new to it."""
    model.save(folder / "model.piper")
    names = {"__name__": "exported"}
    exec(script_of(model_of(model)), names)
    compact = model.compact(for_onnx=True)
    return {
        "fitted": outcome_of(model),
        "loaded": outcome_of(load(folder / "model.piper")),
        "refitted": outcome_of(model.refit(X, y)),
        "compact": outcome_of(compact),
        "script": outcome_of(names["build"]().fit(X, y)),
        "onnx": outcome_in_onnx(compact, folder / "compact.onnx"),
    }


def logged(model, folder, monkeypatch):
    """Return the model as MLflow serves it."""
    import mlflow

    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
    return mlflow.pyfunc.load_model(f"runs:/{model.log_to_mlflow('constraints')}/model")
