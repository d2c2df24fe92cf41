"""Fit PIPER on each task, telling it only the time column of each log. It goes on from where it stopped."""

import argparse
import time
import warnings
from pathlib import Path

from benchmarks.related.tasks import RESULTS, Task, append, tasks_left
from piper_automl import PiperClassifier, PiperRegressor, PiperWarning, Related


def measure(task: Task, budget: float, cores: int) -> dict:
    related = {name: Related(table, time=task.times.get(name)) for name, table in task.tables.items()}
    model = PiperClassifier(scoring="roc_auc") if task.has_two_classes else PiperRegressor()
    model.set_params(time="at" if "at" in task.X else None, time_budget=budget, n_jobs=cores, random_state=0)
    started = time.monotonic()
    model.fit(task.X[~task.is_test], task.y[~task.is_test], related=related)
    fitted = time.monotonic()
    # All rows are joined, as they are for featuretools.
    flat = model.join(task.X, related)
    joined = time.monotonic()
    test = flat[task.is_test]
    return {
        "database": task.database,
        "task": task.name,
        "budget": budget,
        "cores": cores,
        "loss": task.loss(model.predict_proba(test)[:, 1] if task.has_two_classes else model.predict(test)),
        "fit_seconds": fitted - started,
        # Linking, choosing the columns and computing them all lie before the first trial.
        "seconds_to_first_trial": (model.leaderboard_["elapsed"] - model.leaderboard_["seconds"]).min(),
        "join_seconds": joined - fitted,
        "columns": flat.shape[1] - task.X.shape[1],
        "trials": len(model.leaderboard_),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the databases, as tasks.py describes them")
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--results", type=Path, default=RESULTS / "piper.csv")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", PiperWarning)
    for database, name in tasks_left(arguments.folder, arguments.results, arguments.tasks):
        task = Task.read(arguments.folder, database, name)
        append(arguments.results, measure(task, arguments.budget, arguments.cores))


if __name__ == "__main__":
    main()
