"""The loss with the memory of repeats over the loss without it, from one fit. It goes on from where it stopped.

On the test rows that repeat a training row, it also gives the log loss or the RMSE beside that of plain extra trees.
The folder holds each table as NAME.parquet.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import root_mean_squared_error

from benchmarks.panel.figures import FLOOR
from benchmarks.panel.tables import TABLES, Split, as_target, split_of
from piper_automl import PiperClassifier, PiperRegressor, PiperWarning
from piper_automl.estimators.base import model_of
from piper_automl.problems.classification import log_loss

RESULTS = Path(__file__).with_name("results") / "repeats.csv"
# Further tables of classes from OpenML, with their targets.
OPENML = {"PhishingWebsites": "Result", "kc2": "problems", "pc1": "defects", "spambase": "class", "vote": "Class"}
# In each of these, at least 5% of the rows have the same features as another.
WITH_REPEATS = (
    *OPENML,
    *("basket_fraud", "letter", "pc3", "travel_insurance"),
    *("concrete", "cps88wages", "health_insurance_hours", "hotel_rates", "protein"),
)
# Orders of products. Each has a problem, the spread of an effect that only the product tells, and that of the noise.
GENERATED = {
    "generated, copies agree": ("classification", 1, 0),
    "generated, copies partly agree": ("classification", 1, 0.7),
    "generated, copies tell nothing": ("classification", 0, 1),
    "generated, a number": ("regression", 1, 0.5),
}
PRODUCTS, ORDERS = 3000, 8000
CASES = (
    *((name, "as it is") for name in GENERATED),
    *((name, "as it is") for name in WITH_REPEATS),
    *((name, "oversampled") for name in ("basket_fraud", "kc2", "pc1", "travel_insurance")),
    *((name, "drawn with replacement") for name in ("health_insurance_hours", "kc2")),
)
SEED = 1
SECONDS, SECONDS_FOR_A_SMALL_TABLE, SMALL = 10, 3, 2000
# Extra trees give many probabilities of 0, and one such mistake would decide their log loss.
SMOOTHING = 1e-3


def table_for(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series, str]:
    """Return the features, the target and the problem."""
    if name not in GENERATED:
        X = pd.read_parquet(folder / f"{name}.parquet")
        y = X.pop(OPENML.get(name) or TABLES.target[name])
        return X, y, TABLES.problem.get(name, "classification")
    problem, hidden, noise = GENERATED[name]
    random = np.random.default_rng(SEED)
    products = pd.DataFrame(random.normal(size=(PRODUCTS, 7)).round(2), columns=[*"abcdef", "hidden"])
    X = products.sample(ORDERS, replace=True, random_state=SEED, ignore_index=True)
    y = X["a"] + X["b"] * X["c"] + hidden * X.pop("hidden") + random.normal(0, noise, ORDERS)
    return X, y if problem == "regression" else y > 0, problem


def split_for(folder: Path, name: str, case: str) -> Split:
    """Only the training rows are resampled."""
    X, y, problem = table_for(folder, name)
    split = split_of(X, *as_target(y, problem), SEED)
    random, rows = np.random.default_rng(SEED), np.arange(len(split.y))
    if case == "oversampled":
        counts = np.bincount(split.y)
        rows = random.permutation(np.r_[rows, random.choice(rows[split.y == counts.argmin()], np.ptp(counts))])
    elif case == "drawn with replacement":
        rows = random.choice(rows, len(rows))
    return replace(split, X=split.X.iloc[rows].reset_index(drop=True), y=split.y[rows])


def by_extra_trees(split: Split) -> np.ndarray:
    both = pd.concat([split.X, split.X_test])
    numbers = both.apply(lambda column: column if column.dtype.kind in "fi" else pd.factorize(column)[0]).fillna(-1)
    training, test = numbers[: len(split.y)], numbers[len(split.y) :]
    if not split.classes:
        return ExtraTreesRegressor(random_state=SEED).fit(training, split.y).predict(test)
    probabilities = ExtraTreesClassifier(random_state=SEED).fit(training, split.y).predict_proba(test)
    return (1 - SMOOTHING) * probabilities + SMOOTHING / split.classes


def losses_of(split: Split, predicted: np.ndarray, is_repeat: np.ndarray) -> dict[str, float]:
    on_repeats = log_loss if split.classes else root_mean_squared_error
    return {
        "loss": split.loss(predicted),
        "log_loss": log_loss(predicted, split.y_test) if split.classes else np.nan,
        "on_repeats": on_repeats(predicted[is_repeat], split.y_test[is_repeat]),
    }


def measured(split: Split) -> dict[str, float]:
    kind = PiperClassifier if split.classes else PiperRegressor
    budget = SECONDS if len(split.y) > SMALL else SECONDS_FOR_A_SMALL_TABLE
    started = time.perf_counter()
    model = model_of(kind(budget, n_jobs=1, random_state=SEED).fit(split.X, split.y))
    found = {"share_of_budget": (time.perf_counter() - started) / budget, "remembered": len(model.repeats or ())}
    trained, tested = (pd.util.hash_pandas_object(each, index=False) for each in (split.X, split.X_test))
    is_repeat = tested.isin(trained).to_numpy()
    found["share_of_repeats"] = is_repeat.mean()
    predicted = {"extra_trees": by_extra_trees(split)}
    model.predictions(split.X_test[:10], 1)
    for name, each in {"with": model, "without": replace(model, repeats=None)}.items():
        started = time.process_time()
        predictions = each.predictions(split.X_test, 1)
        found[f"seconds_{name}"] = time.process_time() - started
        predicted[name] = predictions if split.classes else model.answers(predictions)
    for name, each in predicted.items():
        found |= {f"{measure}_{name}": loss for measure, loss in losses_of(split, each, is_repeat).items()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", PiperWarning)
    rows = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    for name, case in CASES:
        if all((row["table"], row["case"]) != (name, case) for row in rows):
            rows.append({"table": name, "case": case} | measured(split_for(folder, name, case)))
            pd.DataFrame(rows).to_csv(RESULTS, index=False, float_format="%.5g")
    found = pd.DataFrame(rows).set_index(["table", "case"])
    floors = FLOOR * found["log_loss_with"].notna()
    ratios = {
        name: (found[f"{name}_with"] + floors) / (found[f"{name}_without"] + floors) for name in ("loss", "log_loss")
    }
    ratios["seconds"] = found["seconds_with"] / found["seconds_without"]
    print(found.filter(regex="remembered|repeats").assign(**ratios).round(3).to_string())


if __name__ == "__main__":
    main()
