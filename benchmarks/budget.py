"""Fit every benchmark dataset on a short budget. Report the share of it that `fit` took, and the test error.

scikit-learn's default forest, on the same features and split, gives the errors a scale.
"""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks.datasets import BENCH, load
from benchmarks.search_time import timed
from piper_automl import PiperClassifier
from piper_automl.tables.encoder import Encoder

RESULTS = Path(__file__).with_name("results") / "budget.csv"
BUDGET = 10


def measure(dataset_id: int) -> dict:
    name, X, y = load(dataset_id)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model, seconds = timed(PiperClassifier(BUDGET, random_state=0).fit, X_train, y_train)
    encoder = Encoder.learn(X_train)
    train, test = (encoder.features(encoder.codes(part)) for part in (X_train, X_test))
    forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(train, y_train)
    return {
        "dataset": name,
        "share_of_budget": seconds / BUDGET,
        "trials_ok": model.leaderboard_["score"].count(),
        "error": 1 - model.score(X_test, y_test),
        "forest_error": 1 - forest.score(test, y_test),
        "structure": model.structure_,
    }


def main() -> None:
    results = pd.DataFrame(map(measure, BENCH)).round(4)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))
    print(results[["error", "forest_error"]].mean().to_string())


if __name__ == "__main__":
    main()
