"""Time the search for a structure, meta-features included, on every benchmark dataset.

Each time is also given as a ratio to one fit of scikit-learn's default forest on the same table, in the same run.
"""

import importlib
import time
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from benchmarks.datasets import BENCH, load
from piper_automl import BestFirst
from piper_automl.engine.engine import Engine
from piper_automl.engine.setup import Setup
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.portfolio.loading import portfolio_for
from piper_automl.runtime.deadline import Deadline
from piper_automl.search.guidance import Guidance
from piper_automl.search.plan import Guide
from piper_automl.search.variants import Search
from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.loading import PACKAGED, load_surrogate
from piper_automl.validation.folds import plan_folds

RESULTS = Path(__file__).with_name("results") / "search_time.csv"
SEEDS = range(5)


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def measure(dataset_id: int, guide: Guide) -> dict:
    name, X, y = load(dataset_id)
    table, preparing = timed(table_to_measure, X, y)
    setup, endless = Setup(CATALOGUES["classification"]["default"], "accuracy", 0, 1), Deadline(None)
    with Engine(table, plan_folds(table, 3, 0), setup) as engine:
        guidance = partial(Guidance, guide.surrogate, engine, portfolio_for("classification").costs, endless)
        searches = [Search(guide, guidance(), seed, endless) for seed in SEEDS]
    slowest = max((search.record(search.first) for search in searches), key=lambda record: record.seconds)
    _, describing = timed(guide.surrogate.meta_features.describe, table)
    _, forest = timed(RandomForestClassifier(random_state=0).fit, table.features().dense, table.truth)
    return {
        "dataset": name,
        "rows": len(X),
        "columns": X.shape[1],
        "prepare_s": preparing,
        "meta_features_s": describing,
        "slowest_search_s": slowest.seconds,
        "to_one_forest": slowest.seconds / forest,
        "weighed": len(slowest.weighed),
        "found": slowest.found,
    }


def main() -> None:
    surrogates, loading = timed(lambda: {name: load_surrogate(name) for name in PACKAGED})
    _, importing = timed(importlib.import_module, "pymfe.mfe")
    results = pd.DataFrame(
        {"surrogate": name} | measure(dataset_id, Guide(BestFirst(), *surrogate))
        for name, surrogate in surrogates.items()
        for dataset_id in BENCH
    ).round(3)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))
    print(f"Loading the surrogates: {loading:.3f} s. Importing pymfe, once in a process: {importing:.2f} s.")
    print(f"Slowest search: {results['slowest_search_s'].max():.2f} s")


if __name__ == "__main__":
    main()
