"""The share of a fit's time that its workers spend on trials, under every optimizer and search.

Workers could be in trials and yet be waiting for a core, so this also gives the share of all cores that proposing took.
"""

import sys
import time
from pathlib import Path

import joblib
import pandas as pd
from sklearn.datasets import make_classification

from piper_automl import PiperClassifier
from piper_automl.search.optimizers.by_name import OPTIMIZERS

RESULTS = Path(__file__).with_name("results") / "busy.csv"
BUDGET = 25
TARGET = 0.85
# On this table a trial on all rows takes a second or less. Shorter trials leave less time to propose.
X, y = make_classification(6000, 30, n_informative=12, random_state=0)
FITS = {name: {"structure": "(t&e)>e", "optimizer": name} for name in OPTIMIZERS}
FITS |= {name: {"search": name} for name in ("piper", "piper-x", "piper-z")}


def measure(name: str, parameters: dict) -> dict:
    """The time runs from the call of `fit` to the end of its last trial."""
    started = time.process_time()
    board = PiperClassifier(BUDGET, operators="paper", random_state=0, **parameters).fit(X, y).leaderboard_
    available = joblib.cpu_count() * board["elapsed"].max()
    finished = board[board["status"] == "ok"]
    return {
        "fit": name,
        "trials": len(finished),
        "mean_trial_s": finished["seconds"].mean(),
        "busy": board["seconds"].sum() / available,
        "main_process": (time.process_time() - started) / available,
    }


def main() -> None:
    PiperClassifier(None, max_trials=1).fit(X[:100], y[:100])  # Imports the libraries.
    results = pd.DataFrame(measure(name, parameters) for name, parameters in FITS.items()).round(3)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))
    if (results["busy"] - results["main_process"]).min() < TARGET:
        sys.exit(f"The workers had less than {TARGET:.0%} of the cores")


if __name__ == "__main__":
    main()
