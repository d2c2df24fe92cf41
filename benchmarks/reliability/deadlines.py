"""The tables of params.yaml under the default strategy and one other, and generated tables under all of them.

Those that are files are left out if they are not in its `folder`.
"""

from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
import yaml
from sklearn.dummy import DummyClassifier, DummyRegressor

from benchmarks.panel.tables import as_target
from benchmarks.reliability.measuring import ESTIMATORS, Cases, Row, generated_for, in_a_new_process, timed_fit
from piper_automl.files.sources import read_source
from piper_automl.search.optimizers.by_name import OPTIMIZERS
from piper_automl.stages.project import PARAMS, Params
from piper_automl.stages.record.tables import ListedTable

_LARGE = {"a million rows": (1_001_000, 20, 2), "5,000 columns": (3000, 5000, 2)}
GENERATED = {"classification": _LARGE | {"300 classes": (31_000, 20, 300)}, "regression": _LARGE}
SEARCHES = ("auto", "piper", "piper-x", "piper-z")
SHORTEST = 5
_MOST_TEST_ROWS = 1000


def allowed(budget: Any) -> Any:
    return 1.05 * budget + 0.5


def _params() -> Params:
    return yaml.safe_load(PARAMS.read_bytes())


def _listed(problem: str) -> dict[str, ListedTable]:
    params = _params()
    listed = map(ListedTable.of, params["datasets"] + params["record"]["datasets"])
    own = {each.source: each for each in listed if (each.problem or "classification") == problem}
    return {each.name: each for each in own.values() if not (path := each.file(params)) or path.exists()}


def cases(problem: str) -> Cases:
    pairs = cycle(product(SEARCHES, ["auto", *OPTIMIZERS]))
    runs: list[tuple] = []
    for table in _listed(problem):
        runs += [(table, "auto", "auto", SHORTEST), (table, *next(pairs), SHORTEST)]
    for table in GENERATED[problem]:
        runs += [(table, search, "auto", SHORTEST) for search in SEARCHES] + [(table, "auto", "auto", 30)]
        runs += [(table, search, optimizer, SHORTEST) for search, optimizer in zip(cycle(SEARCHES), OPTIMIZERS)]
    warm = {" ".join(map(str, run)): partial(_fit, problem, *run) for run in runs}
    # A process's first fit also waits for its workers to import their libraries.
    return warm | {
        f"{table} {search} first": partial(in_a_new_process, _fit, problem, table, search, "auto", SHORTEST)
        for table in GENERATED[problem]
        for search in SEARCHES[:2]
    }


def _read(problem: str, table: str) -> tuple[pd.DataFrame, np.ndarray]:
    if table in GENERATED[problem]:
        X, y = generated_for(problem, *GENERATED[problem][table])
        return pd.DataFrame(X), y
    listed = _listed(problem)[table]
    X, y = read_source(str(listed.file(_params()) or listed.source)).split(listed.target)
    return X, as_target(y, problem)[0]


def _fit(problem: str, table: str, search: str, optimizer: str, budget: int) -> Row:
    X, y = _read(problem, table)
    is_test = np.random.default_rng(0).permutation(len(y)) < min(_MOST_TEST_ROWS, len(y) // 3)
    train, test = ((X[rows], y[rows]) for rows in (~is_test, is_test))
    model = ESTIMATORS[problem](budget, search=search, optimizer=optimizer, random_state=0)
    row = {"table": table, "search": search, "optimizer": optimizer} | timed_fit(model, *train)
    constant = DummyClassifier() if problem == "classification" else DummyRegressor()
    return row | {"score": model.score(*test), "constant_score": constant.fit(*train).score(*test)}


def figures(rows: pd.DataFrame) -> Row:
    worst = rows.loc[(rows["seconds"] / rows["budget"]).idxmax()]
    return {
        "Fits with a deadline": f"{len(rows)} on {rows['table'].astype(str).nunique()} tables",
        "Later than the budget": (rows["seconds"] > rows["budget"]).sum(),
        "Later than promised": (rows["seconds"] > allowed(rows["budget"])).sum(),
        "The latest": f"{worst['seconds']:.2f} s for a budget of {worst['budget']} s ({worst['case']})",
        "Fits that fell back on the baseline": rows["is_baseline"].sum(),
    }


def holds(rows: pd.DataFrame) -> bool:
    return bool((rows["seconds"] <= allowed(rows["budget"])).all())
