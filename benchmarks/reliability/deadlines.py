"""Every dataset under the default strategy and one other, and three generated tables under all of them."""

from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks.datasets import BENCH, CONFIRM, MORE_OF_THE_PAPER, load
from benchmarks.reliability.measuring import Cases, Row, generated, in_a_new_process, timed_fit
from piper_automl import PiperClassifier
from piper_automl.optimizers.named import OPTIMIZERS
from piper_automl.stages.project import PARAMS
from piper_automl.stages.record.tables import Listed

GENERATED = {
    "a million rows": (1_001_000, 20, 2),
    "5,000 columns": (3000, 5000, 2),
    "300 classes": (31_000, 20, 300),
}
SEARCHES = ("auto", "piper", "piper-x", "piper-z")
SHORTEST = 5
_MOST_TEST_ROWS = 1000


def allowed(budget: Any) -> Any:
    return 1.05 * budget + 0.5


def cases() -> Cases:
    params = yaml.safe_load(PARAMS.read_bytes())
    listed = map(Listed.of, params["datasets"] + params["record"]["datasets"])
    sources = {each.source for each in listed if each.source.startswith("openml:") and each.problem != "regression"}
    learned = [int(each.removeprefix("openml:")) for each in sources]
    pairs = cycle(product(SEARCHES, ["auto", *OPTIMIZERS]))
    runs: list[tuple] = []
    for table in sorted([*learned, *BENCH, *CONFIRM, *MORE_OF_THE_PAPER]):
        runs += [(table, "auto", "auto", SHORTEST), (table, *next(pairs), SHORTEST)]
    for table in GENERATED:
        runs += [(table, search, "auto", SHORTEST) for search in SEARCHES] + [(table, "auto", "auto", 30)]
        runs += [(table, search, optimizer, SHORTEST) for search, optimizer in zip(cycle(SEARCHES), OPTIMIZERS)]
    warm = {" ".join(map(str, run)): partial(_fit, *run) for run in runs}
    # A process's first fit also waits for its workers to import their libraries.
    return warm | {
        f"{table} {search} first": partial(in_a_new_process, _fit, table, search, "auto", SHORTEST)
        for table in GENERATED
        for search in SEARCHES[:2]
    }


def _fit(table: int | str, search: str, optimizer: str, budget: int) -> Row:
    X, y = generated(*GENERATED[table]) if isinstance(table, str) else load(table)[1:]
    X, y = pd.DataFrame(X), pd.Series(y)
    is_test = np.random.default_rng(0).permutation(len(y)) < min(_MOST_TEST_ROWS, len(y) // 3)
    model = PiperClassifier(budget, search=search, optimizer=optimizer, random_state=0)
    row = {"table": str(table), "search": search, "optimizer": optimizer} | timed_fit(model, X[~is_test], y[~is_test])
    majority = (y[is_test] == y[~is_test].mode()[0]).mean()
    return row | {"accuracy": model.score(X[is_test], y[is_test]), "majority": majority}


def figures(rows: pd.DataFrame) -> Row:
    worst = rows.loc[(rows["seconds"] / rows["budget"]).idxmax()]
    return {
        "Fits with a deadline": f"{len(rows)} on {rows['table'].astype(str).nunique()} tables",
        "Later than promised": (rows["seconds"] > allowed(rows["budget"])).sum(),
        "Worst overshoot": f"{worst['seconds']:.2f} s for a budget of {worst['budget']} s ({worst['case']})",
        "Fits that fell back on the baseline": rows["is_baseline"].sum(),
    }


def holds(rows: pd.DataFrame) -> bool:
    return bool((rows["seconds"] <= allowed(rows["budget"])).all())
