"""Nine quantiles from one fit, against one LightGBM for each. It goes on from where it stopped.

The folder holds each regression table of panel/tables.csv as NAME.parquet.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping

from benchmarks.panel.tables import TABLES, Split, shuffled_split
from piper_automl import PiperRegressor, PiperWarning, load
from piper_automl.stages.mean_ratio import MeanRatio

RESULTS = Path(__file__).with_name("results") / "quantiles"
LEVELS = np.arange(1, 10) / 10
SECONDS = 10
MOST_ROWS = 10_000
MOST_ROUNDS = 400
LARGE = 5000


def piper(split: Split, model_path: Path | None) -> np.ndarray:
    if model_path and model_path.exists():
        return load(model_path).predict_quantiles(split.X_test, LEVELS)
    model = PiperRegressor(SECONDS, n_jobs=1, random_state=split.seed).fit(split.X, split.y)
    if model_path:
        model.save(model_path)
    return model.predict_quantiles(split.X_test, LEVELS)


def lightgbm(split: Split) -> np.ndarray:
    """A fifth of the rows choose each model's rounds. It is then fitted on all, and crossed quantiles are sorted."""
    both = pd.concat([split.X, split.X_test], ignore_index=True)
    columns = []
    for _, column in both.items():
        if column.dtype.kind == "M":
            columns += [(column - column.min()).dt.total_seconds(), column.dt.month, column.dt.day_of_week]
        else:
            columns.append(
                column.astype(float) if column.dtype.kind in "biuf" else column.astype(str).astype("category")
            )
    both = pd.concat(columns, axis=1, ignore_index=True).add_prefix("column_")
    X, X_test, y, cut = both[: len(split.X)], both[len(split.X) :], split.y, len(split.X) // 5
    quantiles = []
    for level in LEVELS:
        model = LGBMRegressor(objective="quantile", alpha=level, n_estimators=MOST_ROUNDS, n_jobs=1, verbose=-1)
        model.fit(X[cut:], y[cut:], eval_set=[(X[:cut], y[:cut])], callbacks=[early_stopping(20, verbose=False)])
        quantiles.append(model.set_params(n_estimators=model.best_iteration_ or 1).fit(X, y).predict(X_test))
    return np.sort(np.column_stack(quantiles))


def scores(quantiles: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Where targets equal a quantile, its level may be anywhere from the share below it to the share at or below it."""
    errors = truth[:, None] - quantiles
    misses = LEVELS.clip((errors < 0).mean(axis=0), (errors <= 0).mean(axis=0)) - LEVELS
    return {"pinball": np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(), "worst_miss": np.abs(misses).max()}


def measured(system: str, folder: Path, models: Path | None) -> pd.DataFrame:
    path = RESULTS / f"{system}.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for name in TABLES.query("problem == 'regression'").index.difference([row["table"] for row in rows]):
        split = shuffled_split(folder, name, 0)
        split = replace(split, **{part: getattr(split, part)[:MOST_ROWS] for part in ("X", "y", "X_test", "y_test")})
        quantiles = lightgbm(split) if system == "lightgbm" else piper(split, models and models / f"{name}.piper")
        rows.append({"table": name} | scores(quantiles, split.y_test))
        pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5g")
    return pd.DataFrame(rows).set_index("table")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, help="a folder that keeps the fitted models")
    given = parser.parse_args()
    warnings.simplefilter("ignore", PiperWarning)
    RESULTS.mkdir(exist_ok=True)
    theirs, ours = (measured(system, given.folder, given.models) for system in ("lightgbm", "piper"))
    ratios = ours["pinball"] / theirs["pinball"]
    print(ours.assign(ratio=ratios, lightgbms_worst_miss=theirs["worst_miss"]).sort_values("ratio").round(3))
    print(f"Pinball loss over LightGBM's: mean {MeanRatio.of(np.log(ratios))}, median {ratios.median():.3f}")
    for name, found in {"PIPER": ours, "LightGBM": theirs}.items():
        misses = found["worst_miss"][TABLES["rows"] > LARGE]
        print(f"{name}: all nine are within 3 points on {(misses <= 0.03).sum()} of {len(misses)} large tables")


if __name__ == "__main__":
    main()
