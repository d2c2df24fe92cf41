"""What costs save, what intervals cover, and whether the top reason is the cause. It goes on from where it stopped.

The folder holds each table of panel/tables.csv, and those of OPENML, as NAME.parquet.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import train_test_split

from benchmarks.panel.tables import TABLES
from piper_automl import PiperClassifier, PiperRegressor, PiperWarning

RESULTS = Path(__file__).parent / "results" / "decisions"
# Further tables of two classes, with their targets.
OPENML = {
    "banknote-authentication": "Class",
    "climate-model-simulation-crashes": "outcome",
    "electricity": "class",
    "kc2": "problems",
    "mushroom": "class",
    "oil_spill": "class",
    "pc1": "defects",
    "sa-heart": "Class",
    "thoracic-surgery": "Class",
    "vote": "Class",
}
TARGETS = TABLES.target.to_dict() | OPENML
FIT = {"time_budget": 3, "n_jobs": 1}
SEEDS = (0, 1)
MOST_FITTED_ROWS, MOST_HELD_ROWS, HELD_SHARE = 3000, 10_000, 0.3
CAUSES = ("level", "threshold", "word", "pair")


def split(folder: Path, name: str, seed: int, stratified: bool) -> list:
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop(TARGETS[name])
    fitted = min(round((1 - HELD_SHARE) * len(X)), MOST_FITTED_ROWS)
    sizes = {"train_size": fitted, "test_size": min(len(X) - fitted, MOST_HELD_ROWS)}
    return train_test_split(X, y, **sizes, stratify=y if stratified else None, random_state=seed)


def has_two_classes(folder: Path, name: str) -> bool:
    return pd.read_parquet(folder / f"{name}.parquet", columns=[TARGETS[name]]).iloc[:, 0].nunique() == 2


def costs(folder: Path, name: str, seed: int) -> dict:
    """Missing the rarer class costs 5, and a false alarm 1."""
    X, X_held, y, y_held = split(folder, name, seed, stratified=True)
    common, rare = y.value_counts().index[:2]
    model = PiperClassifier(costs={(rare, common): 5, (common, rare): 1}, **FIT, random_state=seed).fit(X, y)
    answers = {"cost": model.predict(X_held), "plain_cost": model.set_params(costs=None).predict(X_held)}
    prices = np.where(y_held == rare, 5, 1)
    return {"held_rows": len(X_held)} | {key: int(prices @ (each != y_held)) for key, each in answers.items()}


def intervals(folder: Path, name: str, seed: int) -> dict:
    X, X_held, y, y_held = split(folder, name, seed, stratified=False)
    lower, upper = PiperRegressor(**FIT, random_state=seed).fit(X, y).predict_interval(X_held, 0.9).T
    narrow, wide = np.quantile(upper - lower, [0.1, 0.9])
    return {"held_rows": len(X_held), "coverage": y_held.between(lower, upper).mean(), "narrow": narrow, "wide": wide}


def made_up(cause: str, rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table, its signal, and a mask of the rows that the cause moves. Three other columns move every row less."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 10)), columns=[f"x{nth}" for nth in range(10)])
    X["shop"] = [f"shop {each}" for each in random.integers(20, size=rows)]
    words = random.choice([f"word{nth}" for nth in range(60)], (rows, 6))
    X["note"] = [" ".join(each) for each in words]
    is_moved = {
        "level": X["shop"].isin(["shop 3", "shop 11"]),
        "threshold": X["x0"] > 1.2,
        "word": (words == "word7").any(axis=1),
        "pair": (X["x0"] > 0.5) & (X["x4"] > 0.5),
    }[cause]
    return X, (4 * is_moved + 0.5 * X["x1"] - 0.4 * X["x2"] + 0.3 * X["x3"]).to_numpy(), np.asarray(is_moved)


def reasons(name: str, seed: int) -> dict:
    """For a pair, either of its columns counts."""
    problem, cause = name.split()
    (X, signal, _), random = made_up(cause, MOST_FITTED_ROWS, 3 * seed), np.random.default_rng(3 * seed + 2)
    if problem == "number":
        model = PiperRegressor(**FIT, random_state=seed).fit(X, signal + random.normal(0, 0.5, len(X)))
    else:
        model = PiperClassifier(**FIT, random_state=seed).fit(X, random.random(len(X)) < expit(signal - 2))
    X_held, _, is_moved = made_up(cause, 1000, 3 * seed + 1)
    started = time.monotonic()
    first = model.reasons(X_held, 1)["reason_1"][is_moved]
    causes = {"level": ["shop"], "threshold": ["x0"], "word": ["note"], "pair": ["x0", "x4"]}[cause]
    return {
        "moved_rows": len(first),
        "found": first.isin(causes).sum(),
        "seconds": round(time.monotonic() - started, 1),
    }


def measured(file: str, names: Iterable[str], measure: Callable[[str, int], dict]) -> pd.DataFrame:
    path = RESULTS / file
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for seed, name in product(SEEDS, names):
        if all((row["table"], row["seed"]) != (name, seed) for row in rows):
            rows.append({"table": name, "seed": seed} | measure(name, seed))
            pd.DataFrame(rows).to_csv(path, index=False, float_format="%.4g")
    return pd.DataFrame(rows).set_index(["seed", "table"])


def tell(title: str, saved: pd.DataFrame, covered: pd.Series, found: pd.DataFrame) -> None:
    dearer, outside = saved.index[saved["cost"] > saved["plain_cost"]], covered.index[~covered.between(0.87, 0.93)]
    ratio = np.median((saved["cost"] + 1) / (saved["plain_cost"] + 1))
    print(title)
    print(f"  Costs: no dearer on {len(saved) - len(dearer)} of {len(saved)}, median ratio {ratio:.2f}. Not:", *dearer)
    print(f"  Intervals: 87 to 93% on {len(covered) - len(outside)} of {len(covered)}. Not:", *outside)
    print(f"  Reasons: the cause is first in {found['found'].sum()} of {found['moved_rows'].sum()} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", PiperWarning)
    RESULTS.mkdir(exist_ok=True)
    of_classes = [*TABLES.query("problem == 'classification'").index, *OPENML]
    saved = measured("costs.csv", filter(partial(has_two_classes, folder), of_classes), partial(costs, folder))
    of_numbers = TABLES.query("problem == 'regression' and rows > 1000").index
    covered = measured("intervals.csv", of_numbers, partial(intervals, folder))["coverage"]
    found = measured("reasons.csv", [f"{kind} {cause}" for kind in ("number", "class") for cause in CAUSES], reasons)
    for seed in SEEDS:
        tell(f"Split {seed}", saved.loc[seed], covered.loc[seed], found.loc[seed])
    tell("Both", saved, covered, found)
    tell("Both, by table", saved.groupby("table").sum(), covered.groupby("table").mean(), found)


if __name__ == "__main__":
    main()
