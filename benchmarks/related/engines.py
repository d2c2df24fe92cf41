"""The same windows in NumPy, Polars and DuckDB, on one thread: why PIPER computes them in NumPy.

Each engine takes the count, sum and maximum over three windows for every row. It needs polars and duckdb.
"""

import os
import time

import numpy as np
import pandas as pd

from benchmarks.related.tasks import RESULTS, append
from piper_automl.related.history.database import Database
from piper_automl.related.history.features import DAY, Feature, Field, Source, Window
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.link import Link

EVENTS, ROWS, KEYS, DAYS = 2_000_000, 50_000, 10_000, (7, 28, 182)


def with_numpy(rows: pd.DataFrame, log: pd.DataFrame) -> np.ndarray:
    link = Link("log", ("key",), ("key",), time="time")
    features = tuple(
        Feature(statistic, Source((link,)), Field("amount", "number"), Window(days * DAY))
        for days in DAYS
        for statistic in ("count", "sum", "maximum")
    )
    recipe = HistoryRecipe(features, tuple(map(repr, features)))
    return recipe.compute(Database(rows, rows["time"].to_numpy(), [link], {"log": log})).to_numpy()


def with_polars(rows: pd.DataFrame, log: pd.DataFrame) -> np.ndarray:
    """The rows are put among the events, and a rolling window is read off at them."""
    import polars as pl

    asked = pl.from_pandas(rows).with_row_index("row")
    both = pl.concat([pl.from_pandas(log), asked], how="diagonal").sort("key", "time")
    both = both.with_columns(is_event=pl.col("row").is_null().cast(float), amount=pl.col("amount").fill_null(0))
    columns = [
        rolling("time", f"{days}d", closed="left").over("key").alias(f"{days} {place}")
        for days in DAYS
        for place, rolling in enumerate(
            (pl.col("is_event").rolling_sum_by, pl.col("amount").rolling_sum_by, pl.col("amount").rolling_max_by)
        )
    ]
    return both.select("row", *columns).drop_nulls("row").sort("row").drop("row").to_numpy()


def with_duckdb(rows: pd.DataFrame, log: pd.DataFrame) -> np.ndarray:
    import duckdb

    connection = duckdb.connect(config={"threads": 1})
    connection.register("asked", rows.reset_index(names="row"))
    connection.register("log", log)
    columns = ", ".join(
        f"{statistic}(amount) FILTER (log.time >= asked.time - INTERVAL {days} DAY)"
        for days in DAYS
        for statistic in ("count", "sum", "max")
    )
    matching = f"log.key = asked.key AND log.time < asked.time AND log.time >= asked.time - INTERVAL {max(DAYS)} DAY"
    query = f"SELECT {columns} FROM asked LEFT JOIN log ON {matching} GROUP BY row ORDER BY row"
    return connection.sql(query).df().to_numpy(float, na_value=np.nan)


def main() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    random = np.random.default_rng(0)
    rows, log = (
        pd.DataFrame({"key": random.integers(KEYS, size=size), "time": random.integers(365 * DAY // 1000, size=size)})
        for size in (ROWS, EVENTS)
    )
    rows, log = (each.assign(time=each["time"].astype("datetime64[us]")) for each in (rows, log))
    log["amount"] = random.exponential(size=EVENTS)
    expected = np.nan_to_num(with_numpy(rows, log))
    (RESULTS / "engines.csv").unlink(missing_ok=True)
    for engine in (with_numpy, with_polars, with_duckdb):
        engine(rows[:10], log[:10])
        started = time.process_time()
        result = engine(rows, log)
        seconds = time.process_time() - started
        np.testing.assert_allclose(np.nan_to_num(result), expected, atol=1e-6)
        append(RESULTS / "engines.csv", {"engine": engine.__name__.removeprefix("with_"), "seconds": seconds})


if __name__ == "__main__":
    main()
