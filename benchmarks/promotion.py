"""How often `compare` promotes a challenger that is only as good as the champion. It goes on from where it stopped.

The target depends on two columns alike. The champion reads one, and the challenger is the same fitted model reading the
other, so the two are exactly as good. Each repetition draws new rows. The last cases have a better challenger.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import ttest_rel

from piper_automl import PiperClassifier, PiperRegressor, PiperWarning, compare

RESULTS = Path(__file__).parent / "results" / "promotion.csv"
FIT = {"time_budget": None, "max_trials": 1, "structure": "N>e", "cv": 2, "n_jobs": 1, "random_state": 0}
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    """`rows` draws the columns. The challenger's column counts `advantage` times as much as the champion's."""

    rows: Callable[[Random], pd.DataFrame]
    has_classes: bool = False
    scoring: str | None = None
    known_to_the_fit: str | None = None
    copies: int = 1
    advantage: float = 1

    def drawn(self, random: Random) -> tuple[pd.DataFrame, np.ndarray]:
        X = self.rows(random)
        signal = (X["a"] + self.advantage * X["b"]).to_numpy()
        y = random.random(len(X)) < expit(signal - 1.5) if self.has_classes else signal + random.standard_t(3, len(X))
        rows = np.repeat(np.arange(len(X)), self.copies)
        return X.iloc[rows].reset_index(drop=True), y[rows]


def independent(count: int) -> Callable[[Random], pd.DataFrame]:
    return lambda random: pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])


def in_units(name: str, sizes: Callable[[Random], Any], own_share: float = 0.3) -> Callable[[Random], pd.DataFrame]:
    """Most of each column's value is shared by the rows of a unit."""

    def rows(random: Random) -> pd.DataFrame:
        counts = sizes(random)
        units = np.repeat(np.arange(len(counts)), counts)
        values = random.normal(size=(len(counts), 2))[units] + own_share * random.normal(size=(len(units), 2))
        labels = pd.Timestamp("2024") + pd.to_timedelta(units, "D") if name == "day" else units
        return pd.DataFrame(values, columns=["a", "b"]).assign(**{name: labels})

    return rows


def unequal(count: int) -> Callable[[Random], np.ndarray]:
    return lambda random: np.ceil(random.lognormal(2, 1, count)).astype(int)


CASES = {
    "number with heavy tails": Case(independent(300)),
    "number, 25 rows": Case(independent(25)),
    "classes": Case(independent(300), has_classes=True),
    "classes by accuracy": Case(independent(300), has_classes=True, scoring="accuracy"),
    "classes by AUC": Case(independent(100), has_classes=True, scoring="roc_auc"),
    "5 groups": Case(in_units("shop", unequal(5)), known_to_the_fit="shop"),
    "30 groups of unequal size": Case(in_units("shop", unequal(30)), known_to_the_fit="shop"),
    "ids that no fit knew of": Case(in_units("customer_id", unequal(30))),
    "14 days": Case(in_units("day", lambda _: [25] * 14), known_to_the_fit="day"),
    "each row five times": Case(independent(80), has_classes=True, copies=5),
    "same features, other targets": Case(in_units("visit", lambda _: [10] * 30, own_share=0)),
}
CASES |= {f"better: {name}": replace(CASES[name], advantage=2) for name in ("classes", "30 groups of unequal size")}


@cache
def models(has_classes: bool, known: str | None) -> list[Any]:
    random = np.random.default_rng(12345)
    X, y = Case(independent(1000), has_classes).drawn(random)
    extra = {"day": pd.date_range("2021", periods=len(X))} if known == "day" else {}
    groups = pd.Series(np.arange(len(X)) // 10, name=known) if known == "shop" else None
    kind, operator = (PiperClassifier, "LogisticRegression") if has_classes else (PiperRegressor, "Ridge")
    tables = (pd.DataFrame({name: X["a"], **extra}) for name in ("a", "b"))
    return [kind(operators=operator, **FIT).fit(table, y, groups=groups) for table in tables]


def row_losses(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    if isinstance(model, PiperRegressor):
        return (model.predict(X) - y) ** 2
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y.astype(int)])


def promotions(case: Case, seeds: range) -> dict[str, int]:
    """Count them for `compare`, and for a paired t-test of the rows' losses at the same level."""
    old, new = models(case.has_classes, case.known_to_the_fit)
    counts = {"promoted": 0, "by_t_test": 0}
    for seed in seeds:
        X, y = case.drawn(np.random.default_rng(seed))
        counts["promoted"] += compare(old, new, X, y, scoring=case.scoring).promote
        test = ttest_rel(row_losses(old, X, y), row_losses(new, X, y), alternative="greater")
        counts["by_t_test"] += int(test.pvalue < 0.025)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=400, help="In steps of 50.")
    repetitions = parser.parse_args().repetitions
    warnings.simplefilter("ignore", PiperWarning)
    done = pd.read_csv(RESULTS, index_col="case").to_dict("index") if RESULTS.exists() else {}
    for start in range(0, repetitions, 50):
        for name, case in CASES.items():
            totals = done.setdefault(name, {"repetitions": 0, "promoted": 0, "by_t_test": 0})
            if totals["repetitions"] == start:
                for key, count in (promotions(case, range(start, start + 50)) | {"repetitions": 50}).items():
                    totals[key] += count
                pd.DataFrame.from_dict(done, "index").to_csv(RESULTS, index_label="case")
    table = pd.DataFrame.from_dict(done, "index")
    print(table[["promoted", "by_t_test"]].div(table["repetitions"], axis="index").map("{:.1%}".format))


if __name__ == "__main__":
    main()
