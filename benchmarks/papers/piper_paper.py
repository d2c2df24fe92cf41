"""The PIPER paper's Figures 2 and 3 and Table 1: its searches against ADMM and MOSAIC on a fixed chain, and TPOT.

MOSAIC is our implementation, on the same operators as the others. The paper ran its authors', which has many more.
"""

from functools import partial

import pandas as pd

from benchmarks.datasets import PAPER_DATASETS
from benchmarks.papers.command import Scale, parse_arguments, run_all
from benchmarks.papers.comparison import ROWS, Comparison
from benchmarks.papers.piper_runs import CHAIN, run_piper, warm_up
from benchmarks.papers.report import report
from benchmarks.papers.splits import Split

TWO_CORES = Scale((3, 15, 23, 29, 31, 36, 54, 188, 991, 1067, 1489, 1492), budget=60, runs=1)
FULL = Scale(PAPER_DATASETS, budget=4 * 3600, runs=10)
# The errors that the paper prints for PIPER_X.
TABLE_1 = {29: 0.0818, 991: 0.0014, 1492: 0.2797, 41167: 0.2658}


def run_tpot(split: Split, budget: float, seed: int) -> dict:
    """The paper's population is 100. In a minute that would be about three generations, so short runs get TPOT's 50."""
    from benchmarks.papers import tpot_runs

    return tpot_runs.run_tpot(split, budget, seed, population=100 if budget >= 600 else 50)


SYSTEMS = {
    "PIPER": partial(run_piper, search="piper"),
    "PIPER_X": partial(run_piper, search="piper-x"),
    "PIPER_Z": partial(run_piper, search="piper-z"),
    "ADMM": partial(run_piper, structure=CHAIN, optimizer="admm"),
    "MOSAIC": partial(run_piper, structure=CHAIN, optimizer="mosaic"),
    "TPOT": run_tpot,
}
PAIRS = [
    *((search, peer) for peer in ("ADMM", "MOSAIC", "TPOT") for search in ("PIPER", "PIPER_X", "PIPER_Z")),
    ("PIPER_X", "PIPER"),
    ("PIPER_Z", "PIPER"),
    ("MOSAIC", "ADMM"),
    ("ADMM", "TPOT"),
]


def beside_table_1(comparison: Comparison) -> pd.DataFrame:
    lines = {}
    for dataset, name in {run.dataset: run.name for run in comparison.runs if run.dataset in TABLE_1}.items():
        lines[f"{dataset} {name}"] = line = {"the paper's": TABLE_1[dataset]}
        for rows, words in ROWS.items():
            errors = comparison.each_loss(rows, comparison.budget).loc[name, "PIPER_X"]
            line[words] = f"{errors.mean():.4f} ({errors.min():.4f} to {errors.max():.4f})"
    return pd.DataFrame.from_dict(lines, orient="index")


def structures_found(comparison: Comparison) -> pd.DataFrame:
    found = pd.DataFrame({"system": run.system, **run.notes} for run in comparison.runs if "PIPER" in run.system)
    found["is_graph"] = found["structure"].str.contains("&")
    return found.groupby("system").agg(
        **{
            "distinct winners": ("structure", "nunique"),
            "share with a union": ("is_graph", lambda values: round(values.mean(), 2)),
            "median structures tried": ("structures", "median"),
            "most seconds of search": ("search_seconds", "max"),
        }
    )


def main() -> None:
    experiment = parse_arguments("piper-paper", __doc__, TWO_CORES, FULL)
    warm_up()
    comparison = Comparison(run_all(experiment, SYSTEMS), len(experiment.scale.datasets) * len(SYSTEMS), 1)
    tables = {
        "Differences": comparison.differences(PAIRS),
        "PIPER_X beside Table 1: the mean error, and its range over the runs": beside_table_1(comparison),
        "Structures": structures_found(comparison),
    }
    report(experiment, comparison, "error", tables)


if __name__ == "__main__":
    main()
