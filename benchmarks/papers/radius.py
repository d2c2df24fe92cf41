"""Calibrate the scale of BLDS's confidence radius, on datasets that no reported figure uses.

In the stored runs the datasets share their seeds, which makes the intervals somewhat narrow. A new run gives each its
own, and will differ.
"""

from dataclasses import replace

from benchmarks.papers.command import Scale, parse_arguments
from benchmarks.papers.comparison import Comparison
from benchmarks.papers.replay import replay_all
from benchmarks.papers.report import report
from piper_automl import BLDS

TWO_CORES = Scale((151, 722, 40983, 1050), budget=30, runs=4)
SCALES = {f"{scale:g}": (BLDS(radius_scale=scale), 1) for scale in (0.01, 0.03, 0.1, 0.3, 1)}


def main() -> None:
    experiment = parse_arguments("radius", __doc__, TWO_CORES, replace(TWO_CORES, budget=2 * 3600, runs=10))
    runs = replay_all(experiment, SCALES)
    report(experiment, Comparison(runs, len(experiment.scale.datasets) * len(SCALES), 0.5), "1 - AUROC", {})


if __name__ == "__main__":
    main()
