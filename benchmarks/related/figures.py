"""Write the figures that the results hold, each beside its target, and fail if one is missed.

The folder's marks.csv has, in its column `analyst`, each task's loss for LightGBM on the columns that an analyst would
write first: the lookups joined, and each log's count, recency and means over all of the past.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.panel.figures import FLOOR, LEVEL
from benchmarks.related.tasks import RESULTS

# The design was worked out on these. The other databases were only measured.
WORKED_ON = ("grocery", "baseball", "flights")
MOST_MEAN, AHEAD, TIMES_AS_FAST, TIMES_THE_TABLES = 0.68, 0.98, 10, 3


def mean_in_words(ratios: pd.Series) -> str:
    means = np.random.default_rng(0).choice(np.log(ratios), (10_000, len(ratios))).mean(axis=1)
    low, high = np.exp(np.quantile(means, [0.025, 0.975]))
    return f"{np.exp(np.log(ratios).mean()):.3f} ({low:.3f} to {high:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the databases, as tasks.py describes them")
    marks = pd.read_csv(parser.parse_args().folder / "marks.csv", index_col="task")
    ours, peer = (pd.read_csv(RESULTS / f"{name}.csv", index_col="task") for name in ("piper", "featuretools"))
    floor = FLOOR * (marks["kind"] == "binary")
    table = ours[["database", "loss", "fit_seconds"]].assign(
        to_analyst=(ours["loss"] + floor) / (marks["analyst"] + floor),
        to_featuretools=(ours["loss"] + floor) / (peer["loss"] + floor),
        times_as_fast_to_join=peer["feature_seconds"] / ours["join_seconds"],
        times_as_fast_with_choice=peer["feature_seconds"] / ours["seconds_to_first_trial"],
    )
    print(table.to_markdown(floatfmt=".4g"), end="\n\n")
    is_worked_on = table["database"].isin(WORKED_ON)
    for name, tasks in {"All": table, "Worked on": table[is_worked_on], "Others": table[~is_worked_on]}.items():
        print(f"{name}: {mean_in_words(tasks['to_analyst'])} of the analyst's loss")
    compared = table.dropna()
    print(f"{len(compared)} tasks: {mean_in_words(compared['to_featuretools'])} of featuretools' loss\n")

    largest = pd.read_csv(RESULTS / "scale.csv").sort_values("events").iloc[-1]
    targets = {
        f"At most {MOST_MEAN} of the analyst's loss": np.exp(np.log(table["to_analyst"]).mean()) <= MOST_MEAN,
        "Never behind the analyst": (table["to_analyst"] <= LEVEL).all(),
        "Always ahead of featuretools": (compared["to_featuretools"] < AHEAD).all(),
        f"Always {TIMES_AS_FAST} times as fast to join": (compared["times_as_fast_to_join"] >= TIMES_AS_FAST).all(),
        "The longest log within its budget": largest["fit_seconds"] <= largest["budget"],
        f"That log in {TIMES_THE_TABLES} times its memory": largest["peak_mb"]
        <= TIMES_THE_TABLES * largest["tables_mb"],
    }
    for name, is_met in targets.items():
        print(f"{name}: {'met' if is_met else 'missed'}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
