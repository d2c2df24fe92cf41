"""What AllCombinations gains in a default fit, against a plain recipe of the same idea. It resumes.

    python -m benchmarks.panel.combinations TABLES [--budget 10 --cores 2 --seeds 0 --only NAME...]

The recipe is LightGBM on the out-of-fold target mean and the count of every column, pair and triple.
"""

import argparse
import time
import warnings
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from benchmarks.panel.category_tables import GENERATED
from benchmarks.panel.tables import RESULTS, Split, shuffled_split, split_of
from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.operators.catalogues import CATALOGUES

NAMES = [*GENERATED, "basket_fraud", "lecture_ratings"]
PATH = RESULTS / "combinations.csv"


def default_fit(split: Split, given: argparse.Namespace, **settings) -> np.ndarray:
    settings |= {"n_jobs": given.cores, "random_state": split.seed}
    if split.classes:
        model = PiperClassifier(given.budget, scoring="roc_auc", **settings)
        return model.fit(split.X, split.y).predict_proba(split.X_test)
    return PiperRegressor(given.budget, **settings).fit(split.X, split.y).predict(split.X_test)


def without(split: Split, given: argparse.Namespace) -> np.ndarray:
    operators = CATALOGUES["classification" if split.classes else "regression"]["default"].operators
    return default_fit(split, given, operators=[each.name for each in operators if each.name != "AllCombinations"])


def recipe(split: Split, given: argparse.Namespace) -> np.ndarray:
    """A tenth of the training rows chooses the number of rounds, and then it is fitted on all."""
    both, rows = pd.concat([split.X, split.X_test], ignore_index=True), len(split.X)
    tuples = [list(each) for length in (1, 2, 3) for each in combinations(both.columns, length)]
    groups = np.column_stack([both.groupby(each, dropna=False, observed=True).ngroup() for each in tuples])
    encoder = TargetEncoder(target_type="continuous", smooth=1, cv=KFold(10, shuffle=True, random_state=0))
    means = np.vstack([encoder.fit_transform(groups[:rows], split.y), encoder.transform(groups[rows:])])
    counts = np.column_stack([np.bincount(each[:rows], minlength=len(both))[each] for each in groups.T])
    counts[:rows] -= 1
    X, X_test = np.split(np.hstack([means, counts]), [rows])

    kind = LGBMClassifier if split.classes else LGBMRegressor
    model = kind(
        n_estimators=1000, learning_rate=0.05, colsample_bytree=0.3, max_bin=63, n_jobs=given.cores, verbose=-1
    )
    held = rows // 10
    stop = early_stopping(20, verbose=False)
    model.fit(X[held:], split.y[held:], eval_set=[(X[:held], split.y[:held])], callbacks=[stop])
    model.set_params(n_estimators=model.best_iteration_).fit(X, split.y)
    return model.predict_proba(X_test) if split.classes else model.predict(X_test)


def main() -> None:
    systems = {each.__name__: each for each in (default_fit, without, recipe)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--systems", nargs="+", default=list(systems), choices=systems)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = pd.read_csv(PATH).to_dict("records") if PATH.exists() else []
    for name, seed, system in product(given.only, given.seeds, given.systems):
        run = {"table": name, "seed": seed, "budget": given.budget, "cores": given.cores, "system": system}
        if any(run.items() <= row.items() for row in rows):
            continue
        is_generated = name in GENERATED
        split = split_of(*GENERATED[name](seed), 2, seed) if is_generated else shuffled_split(given.folder, name, seed)
        started = time.perf_counter()
        loss = split.loss(systems[system](split, given))
        rows.append(run | {"loss": loss, "seconds_with_predicting": time.perf_counter() - started})
        pd.DataFrame(rows).to_csv(PATH, index=False, float_format="%.5g")
    print(pd.DataFrame(rows).pivot_table("loss", ["table", "seed", "budget", "cores"], "system"))


if __name__ == "__main__":
    main()
