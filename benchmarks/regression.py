"""Ten seconds of `PiperRegressor` against default LightGBM, a default forest and ridge, and fail below the target.

Give it a folder of Parquet files, each with the target as its last column. It goes on from where it stopped.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from piper_automl import PiperRegressor

RESULTS = Path(__file__).with_name("results") / "regression"
BUDGET, LEVEL, TARGET_SHARE, SEEDS = 10, 1.02, 0.9, (0, 1)


def encoding(of_levels, of_numbers):
    return make_column_transformer((of_levels, make_column_selector(dtype_include="category")), remainder=of_numbers)


def peers() -> dict:
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=200, sparse_output=False)
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return {
        "lightgbm": LGBMRegressor(verbose=-1, random_state=0),
        "forest": make_pipeline(encoding(ordinal, "passthrough"), RandomForestRegressor(n_jobs=-1, random_state=0)),
        "ridge": make_pipeline(encoding(one_hot, scaled), RidgeCV()),
    }


def for_peers(X: pd.DataFrame) -> pd.DataFrame:
    """Numbers and categories, with a date as its time, month and day of the week."""
    columns = []
    for _, column in X.items():
        if column.dtype.kind == "M":
            columns += [(column - column.min()).dt.total_seconds(), column.dt.month, column.dt.day_of_week]
        else:
            columns.append(
                column.astype(float) if column.dtype.kind in "biuf" else column.astype(str).astype("category")
            )
    return pd.concat(columns, axis=1, ignore_index=True).add_prefix("column_")


def split(X: pd.DataFrame, y: pd.Series, seed: int) -> list:
    return train_test_split(X, y.astype(float), test_size=0.3, random_state=seed)


def measure_peers(X: pd.DataFrame, y: pd.Series, seed: int) -> dict:
    X_train, X_test, y_train, y_test = split(for_peers(X), y, seed)
    return {
        name: root_mean_squared_error(y_test, peer.fit(X_train, y_train).predict(X_test))
        for name, peer in peers().items()
    }


def measure_piper(X: pd.DataFrame, y: pd.Series, seed: int) -> dict:
    X_train, X_test, y_train, y_test = split(X, y, seed)
    started = time.monotonic()
    model = PiperRegressor(BUDGET, random_state=seed).fit(X_train, y_train)
    seconds = time.monotonic() - started
    rmse = root_mean_squared_error(y_test, model.predict(X_test))
    return {"piper": rmse, "seconds": round(seconds, 2), "trials": len(model.leaderboard_)}


def measured(measure, tables: list[Path], seeds: list[int], path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for seed, table in ((seed, table) for seed in seeds for table in tables):
        if not any((row["table"], row["seed"]) == (table.stem, seed) for row in rows):
            X = pd.read_parquet(table)
            y = X.pop(X.columns[-1])
            rows.append({"table": table.stem, "seed": seed, **measure(X, y, seed)})
            pd.DataFrame(rows).to_csv(path, index=False, float_format="%.6g")
    return pd.DataFrame(rows).set_index(["table", "seed"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    given = parser.parse_args()
    tables = sorted(given.folder.glob("*.parquet"))
    RESULTS.mkdir(exist_ok=True)
    theirs = measured(measure_peers, tables, given.seeds, RESULTS / "peers.csv")
    ours = measured(measure_piper, tables, given.seeds, RESULTS / "piper.csv")
    logs = np.log(ours["piper"] / theirs.min(axis=1)).dropna().groupby("table").mean()
    means = np.random.default_rng(0).choice(logs, (10_000, len(logs))).mean(axis=1)
    low, high = np.exp(np.quantile(means, [0.025, 0.975]))
    share, late = (np.exp(logs) <= LEVEL).mean(), (ours["seconds"] > BUDGET).sum()
    print(np.exp(logs).sort_values().round(3).to_string())
    print(f"RMSE against the best peer: {np.exp(logs.mean()):.3f} ({low:.3f} to {high:.3f})")
    print(f"Level or ahead on {share:.0%}. {late} late, and the longest took {ours['seconds'].max()} s")
    if share < TARGET_SHARE or late:
        sys.exit("Regression misses a target")


if __name__ == "__main__":
    main()
