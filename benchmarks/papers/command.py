"""The options that every experiment takes, and the loop of those that run on a real clock."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.papers.runs import RESULTS, Ledger, Run, system_seed
from benchmarks.papers.splits import Split, load_split


@dataclass(frozen=True)
class Scale:
    datasets: tuple[int, ...]
    budget: float
    runs: int


@dataclass(frozen=True)
class Experiment:
    name: str
    scale: Scale
    folder: Path
    only_reports: bool


def parse_arguments(name: str, description: str, two_cores: Scale, full: Scale) -> Experiment:
    parser = argparse.ArgumentParser(description=description)
    published = f"{len(full.datasets)} datasets, {full.budget / 3600:g} hours and {full.runs} runs"
    parser.add_argument("--full", action="store_true", help=f"the published scale: {published}")
    parser.add_argument("--datasets", type=int, nargs="+", metavar="ID", help="OpenML ids")
    parser.add_argument("--budget", type=float, help=f"seconds for one run (default: {two_cores.budget:g})")
    parser.add_argument("--runs", type=int, help=f"of each system on each dataset (default: {two_cores.runs})")
    parser.add_argument("--output", type=Path, help="the folder for results; runs that it holds are not repeated")
    parser.add_argument("--report", action="store_true", help="run nothing, and report on the runs so far")
    given = parser.parse_args()
    base = full if given.full else two_cores
    scale = Scale(tuple(given.datasets or base.datasets), given.budget or base.budget, given.runs or base.runs)
    # The docs show the default folder, so another scale must not write over it.
    is_documented = (scale.datasets, scale.budget) == (two_cores.datasets, two_cores.budget)
    return Experiment(name, scale, given.output or RESULTS / (name if is_documented else f"{name}-other"), given.report)


def run_all(experiment: Experiment, systems: Mapping[str, Callable[[Split, float, int], dict]]) -> list[Run]:
    """One run at a time on every core, and seed after seed, so that a command that is stopped leaves whole seeds."""
    ledger, scale = Ledger(experiment.folder / "runs.jsonl"), experiment.scale
    for seed, dataset in () if experiment.only_reports else product(range(scale.runs), scale.datasets):
        if missing := [name for name in systems if not ledger.has(dataset, name, seed, scale.budget)]:
            split = load_split(dataset, seed)
            for name in missing:
                measured = systems[name](split, scale.budget, system_seed(dataset, seed))
                ledger.add(Run(dataset, split.name, name, seed, scale.budget, **measured))
    return ledger.matching(scale.datasets, systems, scale.runs, scale.budget)
