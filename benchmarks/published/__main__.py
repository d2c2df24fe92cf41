"""Measure PIPER and a default forest on tasks of the AutoML Benchmark.

It takes a little over two hours on two idle cores, goes on from where it stopped, and ends with the figures and a plot.
"""

import argparse
import signal
from pathlib import Path

from benchmarks.papers.piper_runs import warm_up
from benchmarks.published import figures, plot
from benchmarks.published.datasets import FOLDS
from benchmarks.published.runs import ENTRIES, missing, read_runs, run_all
from piper_automl.utils.atomic_writes import write_text

RESULTS = Path(__file__).parents[1] / "results" / "published"


def parse_arguments() -> argparse.Namespace:
    parser, systems = argparse.ArgumentParser(description=__doc__), list(dict.fromkeys(each.system for each in ENTRIES))
    parser.add_argument("--systems", nargs="+", choices=systems, default=systems, help="run only these")
    parser.add_argument("--folds", type=int, default=FOLDS, help="stop after so many")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for results")
    parser.add_argument("--report", action="store_true", help="run nothing, and report on the runs so far")
    return parser.parse_args()


def run_missing(given: argparse.Namespace, path: Path) -> None:
    fits = missing(path, given.systems, given.folds)
    if any(entry.system == "piper" for *_, entry in fits):
        warm_up()
    # Left to itself, a fit takes Ctrl-C as the end of its budget, and its loss would be recorded.
    signal.signal(signal.SIGINT, lambda *arguments: signal.default_int_handler(*arguments))
    run_all(fits, path)


def main() -> None:
    given = parse_arguments()
    path = given.output / "runs.csv"
    if not given.report:
        run_missing(given, path)
    if (runs := read_runs(path)).empty:
        raise SystemExit(f"{path} has no runs yet")
    write_text(given.output / "figures.md", text := figures.as_markdown(runs))
    print(text)
    plot.draw(figures.against_published(runs), given.output / "ratios.png")


if __name__ == "__main__":
    main()
