"""The BLDS poster's experiment: 1 - AUROC against time on 3,072 pipelines, replayed on a simulated clock."""

import pandas as pd

from benchmarks.papers.command import Scale, parse_arguments
from benchmarks.papers.comparison import Comparison
from benchmarks.papers.replay import System, replay_all
from benchmarks.papers.report import report
from piper_automl import DAUB
from piper_automl.search.optimizers.by_name import OPTIMIZERS

# The six largest binary tables of the PIPER paper that we have copies of. The poster does not name its ten.
TWO_CORES = Scale((1486, 179, 1461, 1053, 1489, 41146), budget=60, runs=6)
FULL = Scale((*TWO_CORES.datasets, 4532, 23517, 41138, 41150), budget=2 * 3600, runs=10)

POSTER: dict[str, System] = {
    "BLDS(1)": (OPTIMIZERS["blds"], 1),
    "BLDS(2)": (OPTIMIZERS["blds-2"], 1),
    "CMAB": (OPTIMIZERS["cmab"], 1),
    "DAUB": (DAUB(candidates=3072), 1),
    "Hyperband": (OPTIMIZERS["hyperband"], 1),
    "random": (OPTIMIZERS["random"], 1),
}
BEYOND: dict[str, System] = {
    "DAUB on 50": (OPTIMIZERS["daub"], 1),
    "warm BLDS(1)": (OPTIMIZERS["blds-warm"], 1),
    "BLDS(1) on 2 workers": (OPTIMIZERS["blds"], 2),
}
PAIRS = [
    *(("BLDS(1)", other) for other in POSTER if other != "BLDS(1)"),
    *((other, "random") for other in ("BLDS(2)", "CMAB", "DAUB", "Hyperband", "DAUB on 50")),
    ("DAUB on 50", "DAUB"),
    ("warm BLDS(1)", "BLDS(1)"),
    ("BLDS(1) on 2 workers", "BLDS(1)"),
]


def share_on_all_rows(comparison: Comparison) -> pd.DataFrame:
    reached = {(r.system, r.name, r.seed): r.notes["largest_size"] == r.notes["all_rows"] for r in comparison.runs}
    return pd.Series(reached).groupby(level=[0, 1]).mean().unstack().loc[comparison.systems].round(2)


def main() -> None:
    experiment, systems = parse_arguments("blds-poster", __doc__, TWO_CORES, FULL), POSTER | BEYOND
    runs = replay_all(experiment, systems)
    comparison = Comparison(runs, len(experiment.scale.datasets) * len(systems), without_answer=0.5)
    tables = {
        "Differences": comparison.differences(PAIRS),
        "Time to random search's final loss, as a ratio": comparison.time_ratios("random"),
        "Share of runs that trained a pipeline on all rows": share_on_all_rows(comparison),
    }
    report(experiment, comparison, "1 - AUROC", tables)


if __name__ == "__main__":
    main()
