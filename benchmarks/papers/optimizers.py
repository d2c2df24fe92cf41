"""Every optimizer on the fixed chain, with parameters to tune, real workers and a real clock."""

from functools import partial

from benchmarks.datasets import PAPER_DATASETS
from benchmarks.papers.command import Scale, parse_arguments, run_all
from benchmarks.papers.comparison import Comparison
from benchmarks.papers.piper_runs import CHAIN, run_piper, warm_up
from benchmarks.papers.report import report
from piper_automl.search.optimizers.by_name import OPTIMIZERS

TWO_CORES = Scale((179, 1053, 1461, 1475, 4538, 41146), budget=15, runs=3)
FULL = Scale(PAPER_DATASETS, budget=4 * 3600, runs=10)
SYSTEMS = {name: partial(run_piper, structure=CHAIN, optimizer=name) for name in OPTIMIZERS}
PAIRS = [*((name, "random") for name in SYSTEMS if name != "random"), ("admm-blds", "admm"), ("blds-warm", "blds")]


def main() -> None:
    experiment = parse_arguments("optimizers", __doc__, TWO_CORES, FULL)
    warm_up()
    comparison = Comparison(run_all(experiment, SYSTEMS), len(experiment.scale.datasets) * len(SYSTEMS), 1)
    tables = {
        "Differences": comparison.differences(PAIRS),
        "Time to random search's final loss, as a ratio": comparison.time_ratios("random"),
    }
    report(experiment, comparison, "error", tables)


if __name__ == "__main__":
    main()
