"""The peak memory of a fit with 300 classes, for the whole tree of processes. A page that they share counts once.

    python -m benchmarks.speed.many_classes [SECONDS]

To measure another checkout, put its `src` first on PYTHONPATH.
"""

import sys

import psutil
from sklearn.metrics import log_loss

from benchmarks.reliability.measuring import generated, peak_megabytes
from piper_automl import PiperClassifier

ROWS = 30_000
COLUMNS = 20
CLASSES = 300
TEST_ROWS = 3000
WORKERS = 2
TARGET_MEGABYTES = 1000


def main(seconds: float) -> None:
    X, y = generated(ROWS + TEST_ROWS, COLUMNS, CLASSES)
    model = PiperClassifier(seconds, n_jobs=WORKERS, random_state=0)
    before = psutil.Process().memory_full_info().pss / 1e6
    with peak_megabytes() as added:
        model.fit(X[:ROWS], y[:ROWS])
    peak = before + added[0]
    loss = log_loss(y[ROWS:], model.predict_proba(X[ROWS:]), labels=range(CLASSES))
    trials = (model.leaderboard_["status"] == "ok").sum()
    print(f"{peak:.0f} MB at the peak, {trials} trials, and a log loss of {loss:.4f} on test rows")
    if peak > TARGET_MEGABYTES:
        sys.exit(f"The fit took more than {TARGET_MEGABYTES} MB")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 60)
