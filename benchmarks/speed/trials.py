"""How many trials end within a fixed time on the panel's tables of over 15,000 rows, against another checkout.

The folder holds each table of the panel as NAME.parquet. Each fit runs in a new process, and the checkouts take turns.

    python -m benchmarks.speed.trials FOLDER OTHER_CHECKOUT --budget 30
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from benchmarks.panel.tables import TABLES, shuffled_split

_THIS_CHECKOUT = Path(__file__).parents[2]


def fit_once(folder: Path, name: str, budget: float, cores: int) -> dict[str, float]:
    from piper_automl import PiperClassifier, PiperRegressor

    warnings.simplefilter("ignore")
    split = shuffled_split(folder, name, 0)
    if split.classes:
        scoring = "roc_auc" if split.classes == 2 else "neg_log_loss"
        model = PiperClassifier(budget, scoring=scoring, n_jobs=cores, random_state=0)
    else:
        model = PiperRegressor(budget, n_jobs=cores, random_state=0)
    board = model.fit(split.X, split.y).leaderboard_
    predicted = (model.predict_proba if split.classes else model.predict)(split.X_test)
    return {"trials": int((board["status"] == "ok").sum()), "loss": split.loss(predicted)}


def fit_with(checkout: Path, name: str) -> dict[str, float]:
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--only-fit", name]
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    return dict(json.loads(subprocess.check_output(command, env=environment, cwd=_THIS_CHECKOUT)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--budget", type=float, default=30)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--tables", nargs="+", default=list(TABLES.query("in_panel and rows > 15000").index))
    parser.add_argument("--only-fit", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only_fit:
        print(json.dumps(fit_once(given.folder, given.only_fit, given.budget, given.cores)))
        return
    checkouts = {"other": given.other.resolve(), "this": _THIS_CHECKOUT}
    fits = {(name, side): fit_with(path, name) for name in given.tables for side, path in checkouts.items()}
    results = pd.DataFrame(fits).T.unstack()
    print(results.to_string())
    for figure in ("trials", "loss"):
        print(f"Geometric mean ratio of {figure}: {gmean(results[figure, 'this'] / results[figure, 'other']):.3f}")


if __name__ == "__main__":
    main()
