"""Measure PIPER, AutoGluon and a default forest on tasks of the AutoML Benchmark.

It takes about six hours on two idle cores, goes on from where it stopped, and ends with the figures and a plot.
"""

import argparse
import signal
import subprocess
from pathlib import Path

from benchmarks.panel.systems import LIBRARIES
from benchmarks.papers.piper_runs import warm_up
from benchmarks.published import figures, plot
from benchmarks.published.datasets import FOLDS
from benchmarks.published.elsewhere import python_with_autogluon
from benchmarks.published.runs import AUTOGLUON, ENTRIES, missing, read_runs, run_all
from piper_automl.utils.atomic_writes import write_text

RESULTS = Path(__file__).parents[1] / "results" / "published"


def parse_arguments() -> argparse.Namespace:
    parser, systems = argparse.ArgumentParser(description=__doc__), list(dict.fromkeys(each.system for each in ENTRIES))
    parser.add_argument("--systems", nargs="+", choices=systems, default=systems, help="run only these")
    parser.add_argument("--folds", type=int, default=FOLDS, help="stop after so many")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="one that has it; otherwise uv installs it")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for results")
    parser.add_argument("--report", action="store_true", help="run nothing, and report on the runs so far")
    return parser.parse_args()


def run_missing(given: argparse.Namespace, path: Path) -> None:
    fits = missing(path, given.systems, given.folds)
    python = [str(given.autogluon.absolute())] if given.autogluon else python_with_autogluon()
    systems = {entry.system for *_, entry in fits}
    if AUTOGLUON.system in systems:  # An environment that does not work must not be recorded as its failure.
        subprocess.run([*python, "-c", f"import {', '.join(LIBRARIES['autogluon'])}"], check=True)
    if "piper" in systems:
        warm_up()
    # Left to itself, a fit takes Ctrl-C as the end of its budget, and its loss would be recorded.
    signal.signal(signal.SIGINT, lambda *arguments: signal.default_int_handler(*arguments))
    run_all(fits, path, python)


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
