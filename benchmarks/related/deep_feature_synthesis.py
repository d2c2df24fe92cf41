"""featuretools' deep feature synthesis with cutoff times, and LightGBM. It goes on from where it stopped.

It needs an environment with featuretools, lightgbm, scikit-learn and pyarrow, and does not import PIPER. With
`--sample`, it only times the features for a few of the cutoff times, and estimates the time for all from that.
"""

import argparse
import time
import warnings
from pathlib import Path

import featuretools as ft
import lightgbm as lgb
import numpy as np
import pandas as pd

from benchmarks.related.tasks import RESULTS, Task, append, tasks_left

# These are its defaults, and those that read the order of a log.
AGGREGATIONS = ["sum", "std", "max", "skew", "min", "mean", "count", "percent_true", "num_unique", "mode"]
AGGREGATIONS_IN_TIME = ["last", "time_since_last", "time_since_first", "avg_time_between"]
BOOSTING = {"learning_rate": 0.03, "feature_fraction": 0.5, "cat_smooth": 50, "num_threads": 1, "verbosity": -1}


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    kinds = {"M": "datetime64[ns]", "O": "category"}
    types = {name: kinds.get(column.dtype.kind) for name, column in frame.items()}
    types |= {name: float for name, column in frame.items() if str(column.dtype) in ("Int64", "Float64")}
    frame = frame.astype({name: object for name, kind in types.items() if kind == "category"})
    return frame.astype({name: kind for name, kind in types.items() if kind})


def entity_set(task: Task) -> ft.EntitySet:
    """Each key becomes a parent of the task and of the tables that have it. A lookup table is that parent itself."""
    tables = {name: plain(table) for name, table in {"task": task.X, **task.tables}.items()}
    lookups = {
        key: name
        for name, table in tables.items()
        for key in table.columns[:1]
        if name != "task" and name not in task.times and table[key].is_unique
    }
    keys = {
        key for key in task.X.columns.drop("at", errors="ignore") if any(key in each for each in task.tables.values())
    }
    entities = ft.EntitySet()
    for key in keys | set(lookups):
        values = pd.concat([table[key].astype(object) for table in tables.values() if key in table]).dropna().unique()
        for table in tables.values():
            if key in table:
                table[key] = pd.Index(values).get_indexer(table[key].astype(object))
        parent = pd.DataFrame({key: range(len(values))})
        if key in lookups:
            parent = parent.merge(tables.pop(lookups[key]), how="left")
        entities.add_dataframe(parent, f"each {key}", index=key)
    for name, table in tables.items():
        own_keys = [key for key in table if key in keys or key in lookups]
        ids = {column: "Categorical" for column in table if column.lower().endswith("id") and column not in own_keys}
        table = table.assign(**{f"{name} row": range(len(table))})
        entities.add_dataframe(table, name, index=f"{name} row", time_index=task.times.get(name), logical_types=ids)
        for key in own_keys:
            entities.add_relationship(f"each {key}", key, name, key)
    return entities


def features(task: Task, entities: ft.EntitySet, rows: np.ndarray) -> pd.DataFrame:
    cutoffs = (
        pd.DataFrame({"instance_id": rows, "time": task.X["at"].iloc[rows].to_numpy("M8[ns]")}) if task.times else None
    )
    # The task's other rows lie in the future too, so nothing may be aggregated from them.
    definitions = ft.dfs(
        entityset=entities,
        target_dataframe_name="task",
        agg_primitives=AGGREGATIONS + (AGGREGATIONS_IN_TIME if task.times else []),
        trans_primitives=[],
        max_depth=3,
        drop_contains=["(task"],
        features_only=True,
    )
    definitions = [each for each in definitions if each.get_name().count("(") <= 1]
    return ft.calculate_feature_matrix(
        definitions,
        entities,
        cutoff_time=cutoffs,
        instance_ids=None if task.times else rows,
        include_cutoff_time=False,
    ).loc[rows]


def predictions(task: Task, matrix: pd.DataFrame) -> np.ndarray:
    """The number of leaves and of rounds is chosen on the last fifth of the training rows."""
    matrix = matrix.select_dtypes(exclude="datetime").reset_index(drop=True)
    matrix = matrix.astype({name: float if each.dtype.kind in "biuf" else "category" for name, each in matrix.items()})
    matrix.columns = [f"column_{place}" for place in range(matrix.shape[1])]
    train = np.random.default_rng(0).permutation(np.flatnonzero(~task.is_test))
    if task.times:
        train = train[np.argsort(task.X["at"].to_numpy()[train], kind="stable")]
    early, late, whole = (
        lgb.Dataset(matrix.iloc[rows], task.y.iloc[rows].astype(float), params=BOOSTING)
        for rows in (*np.split(train, [len(train) * 4 // 5]), train)
    )
    tried = []
    for leaves in (8, 31):
        settings = BOOSTING | {"objective": "binary" if task.has_two_classes else "l2", "num_leaves": leaves}
        booster = lgb.train(settings, early, 1000, [late], callbacks=[lgb.early_stopping(40, verbose=False)])
        tried.append((*booster.best_score["valid_0"].values(), booster.best_iteration, leaves, settings))
    _, rounds, _, settings = min(tried)
    return lgb.train(settings, whole, rounds).predict(matrix[task.is_test])


def measure(task: Task) -> dict:
    started = time.process_time()
    matrix = features(task, entity_set(task), np.arange(len(task.X)))
    seconds = time.process_time() - started
    return {"loss": task.loss(predictions(task, matrix)), "feature_seconds": seconds, "columns": matrix.shape[1]}


def estimate(task: Task, sampled: int) -> dict:
    """Its time goes by the number of distinct cutoff times, since it filters and groups the logs anew for each."""
    cutoffs = np.unique(task.X["at"])
    chosen = cutoffs[((np.arange(sampled) + 0.5) / sampled * len(cutoffs)).astype(int)]
    entities = entity_set(task)
    started = time.process_time()
    features(task, entities, np.flatnonzero(task.X["at"].isin(chosen)))
    seconds = (time.process_time() - started) * len(cutoffs) / sampled
    return {"cutoffs": len(cutoffs), "sampled_cutoffs": sampled, "estimated_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the databases, as tasks.py describes them")
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--sample", type=int, metavar="CUTOFFS")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results = RESULTS / ("featuretools-estimates.csv" if arguments.sample else "featuretools.csv")
    for database, name in tasks_left(arguments.folder, results, arguments.tasks):
        task = Task.read(arguments.folder, database, name)
        measured = estimate(task, arguments.sample) if arguments.sample else measure(task)
        append(results, {"database": database, "task": name, **measured})


if __name__ == "__main__":
    main()
