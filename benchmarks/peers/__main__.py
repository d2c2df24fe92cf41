"""Compare PIPER with its peers. Runs that the output folder holds are not repeated."""

import argparse
from dataclasses import asdict, astuple
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.datasets import BENCH, load
from benchmarks.peers import standings
from benchmarks.peers.contest import machine_pace, run_entry
from benchmarks.peers.entries import ENTRIES, SYSTEMS
from piper_automl.files import write_text

RESULTS = Path(__file__).parents[1] / "results"
KEY = ["dataset", "split", *standings.ENTRY]
COLUMNS = [*KEY, "name", "error", "log_loss", *standings.COSTS, "pace_ms", "failure"]
DECIMALS = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, nargs="+", default=list(BENCH), metavar="ID", help="OpenML ids")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), help="run only these")
    parser.add_argument("--budgets", type=int, nargs="+", default=[10, 60, 300], help="run only these, in seconds")
    parser.add_argument("--splits", type=int, default=3, help="for PIPER and the forest")
    parser.add_argument("--peer-splits", type=int, default=1, help="for the others, at about 4 hours each")
    parser.add_argument("--output", type=Path, help="the folder for results")
    parser.add_argument("--report", action="store_true", help="run nothing, and report on the runs so far")
    given = parser.parse_args()
    given.output = given.output or RESULTS / ("peers" if set(given.datasets) <= set(BENCH) else "peers-other")
    return given


def run_missing(given: argparse.Namespace, path: Path) -> None:
    runs = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {tuple(run[column] for column in KEY) for run in runs}
    splits = () if given.report else range(max(given.splits, given.peer_splits))
    for split, dataset in product(splits, given.datasets):
        missing = [
            entry
            for entry in ENTRIES
            if entry.system in given.systems
            and entry.budget in given.budgets
            and split < (given.peer_splits if SYSTEMS[entry.system].requirements else given.splits)
            and (dataset, split, *astuple(entry)) not in done
        ]
        if missing:
            name, X, y = load(dataset)
        for entry in missing:
            measured = {"pace_ms": machine_pace(), **run_entry(entry, X, y, split)}
            runs.append({"dataset": dataset, "split": split, "name": name, **asdict(entry), **measured})
            write_text(path, pd.DataFrame(runs, columns=COLUMNS).round(DECIMALS).to_csv(index=False))
            outcome = measured.get("failure") or round(measured["error"], 4)
            print(f"{name}, split {split}, {entry}: {outcome}", flush=True)


def plot(summary: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for system, points in summary.xs("accuracy", level="metric").groupby("system"):
        seconds = points["median fit_s"].clip(lower=0.1)
        axes.scatter(seconds, points["error"], label=system)
        if system != "forest":
            for (_, budget), *point in zip(points.index, seconds, points["error"], strict=True):
                axes.annotate(f"{budget} s", point, (-6, -3), textcoords="offset points", ha="right", fontsize=8)
    axes.set(xscale="log", xlabel="median seconds taken (labels give the budget)", ylabel="mean test error")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    given = parse_arguments()
    run_missing(given, path := given.output / "runs.csv")
    if not path.exists() or standings.shared_splits(runs := standings.finished(pd.read_csv(path))).empty:
        raise SystemExit("No entry has run every dataset yet")
    tables = {
        "Summary": standings.summary(runs),
        "PIPER against each peer": standings.duels(runs),
        "Each split": standings.by_split(runs),
        "Test error": standings.by_dataset(runs, "accuracy"),
        "Test log loss": standings.by_dataset(runs, "log_loss"),
    }
    shown = {title: table.reset_index().to_markdown(index=False) for title, table in tables.items() if len(table)}
    text = "# peers\n" + "".join(f"\n## {title}\n\n{table}\n" for title, table in shown.items())
    write_text(given.output / "tables.md", text)
    plot(tables["Summary"], given.output / "error.png")
    print(text)


if __name__ == "__main__":
    main()
