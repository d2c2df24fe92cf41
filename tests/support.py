"""Tables and shortcuts that several test files use."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from piper_automl import PiperClassifier
from piper_automl.cli import main
from piper_automl.engine.engine import Engine
from piper_automl.engine.setup import Setup
from piper_automl.grammar import Structure
from piper_automl.model.file import read_info, read_model
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.problems.classification import Classification
from piper_automl.problems.regression_scores import regression_for
from piper_automl.tables.features import Features
from piper_automl.validation.folds import plan_folds
from piper_automl.validation.inputs import Inputs

ROOT = Path(__file__).resolve().parent.parent
DATA, STARTUP = ROOT / "tests/data", ROOT / "tests/startup"
QUICK = ["--time-budget", "none", "--max-trials", "1", "--seed", "0", "--cv", "2"]
FIXED = [*QUICK, "--structure", "N>e"]
# For tests of what runs the operators, which need a choice among them and no good model.
CHEAP = ["StandardScaler", "MinMaxScaler", "PCA", "LogisticRegression", "GaussianNB", "KNeighbors"]
PAPER, DEFAULT = (CATALOGUES["classification"][name] for name in ("paper", "default"))
# The packaged portfolio has not measured Gaussian processes, so they get early places whatever a surrogate says.
MEASURED_OPERATORS = [each.name for each in DEFAULT.operators if each.name != "GaussianProcess"]


def credit_table(rows=240, seed=0):
    """Numbers, categories and gaps. The label needs both a number and a category."""
    random = np.random.default_rng(seed)
    income, job = random.normal(50, 15, rows).round(1), random.choice(["clerk", "chef", "pilot"], rows)
    label = np.where(income + 25 * (job == "pilot") + random.normal(0, 2, rows) > 58, "good", "bad")
    X = pd.DataFrame({"income": income, "job": job, "age": random.integers(18, 80, rows).astype(float)})
    X.loc[::11, "age"] = np.nan
    X.loc[5::37, "job"] = None
    return X, pd.Series(label, name="class")


def prices_table(rows=240, seed=0):
    """The same columns, and a price that needs both a number and a category."""
    X, _ = credit_table(rows, seed)
    noise = np.random.default_rng(seed + 100).normal(0, 20, rows)
    return X, (500 + 10 * X["income"] + 250 * (X["job"] == "pilot") + noise).round(2).rename("price")


def reviews_table(rows=300, seed=0):
    """Free text and dates. The label needs both a word and the day of the week."""
    random = np.random.default_rng(seed)
    words = [f"word{number}" for number in range(40)]
    praises, days = (
        random.random(rows) < 0.6,
        pd.Timestamp("2021") + pd.to_timedelta(random.integers(900, size=rows), "D"),
    )
    texts = [
        " ".join(random.permutation([*random.choice(words, 6), "Superb!" if each else "dull"])) for each in praises
    ]
    X = pd.DataFrame({"review": texts, "day": days, "price": random.lognormal(7, 1, rows).round(2)})
    X.loc[::29, "review"] = None
    return X, pd.Series(np.where(praises & (days.day_of_week < 5), "yes", "no"), name="returns")


def orders_table(rows, seed=0):
    """Texts, names, ids and two dates, with gaps. Another seed gives other ids."""
    random, reviews = np.random.default_rng(seed), reviews_table(rows, seed)[0]
    shipped = reviews["day"] + pd.to_timedelta(random.integers(1, 500, rows), "h")
    customers = [f"name{each}" for each in random.integers(30 * seed, 30 * seed + 70, rows)]
    return reviews.assign(shipped=shipped.mask(random.random(rows) < 0.05), customer=customers)


def quick(kind=PiperClassifier, **parameters):
    settings = {"time_budget": None, "max_trials": 1, "structure": "N>e", "cv": 3, "random_state": 0}
    return kind(**settings | parameters)


def piper(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def info_of(estimator):
    """What its saved file says of a fitted estimator."""
    with tempfile.TemporaryDirectory() as folder:
        estimator.save(path := Path(folder, "model.piper"))
        return read_info(path)


def model_of(estimator):
    with tempfile.TemporaryDirectory() as folder:
        estimator.save(path := Path(folder, "model.piper"))
        return read_model(path)


def as_features(numbers):
    return Features.of_numbers("numbers", np.asarray(numbers, float))


def engine_on(X, y, *extra_operators, base=PAPER, cv=3, weights=None, groups=None, **setup):
    """Of a regression, if the `base` catalogue is."""
    is_of_numbers = base.for_symbol("e")[0].problems == ("regression",)
    read, scoring = (
        (partial(regression_for, scoring="r2"), "r2") if is_of_numbers else (Classification.learn, "accuracy")
    )
    table = replace(Inputs(X, y, read, weights, groups).prepared(None), originals=None)
    catalogue = Catalogue((*base.operators, *extra_operators))
    return Engine(table, plan_folds(table, cv, 0), Setup(catalogue, scoring, 0, 2, **setup))


def pipeline(structure, *steps, base=PAPER):
    """A step is an operator's name, or a name and its parameters."""
    defaults = {operator.name: operator.defaults for operator in base.operators}
    pairs = [(step, {}) if isinstance(step, str) else step for step in steps]
    return Pipeline(Structure.parse(structure), tuple(Step.of(n, defaults.get(n, {}) | given) for n, given in pairs))


def run_trial(engine, tried, timeout=None):
    engine.submit(tried, timeout)
    return engine.collect()


def python_path(*folders):
    return os.pathsep.join(map(str, (*folders, STARTUP)))


def environment(**changes):
    """Commands come from the environment that runs the tests, whether or not it is activated."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | changes


def run(*command, cwd=None, check=True, **changes):
    ended = subprocess.run(list(map(str, command)), cwd=cwd, env=environment(**changes), capture_output=True, text=True)
    assert not (check and ended.returncode), ended.stdout + ended.stderr
    return ended


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
