"""Print what each heuristic gains, from the results of `fits` and `replays`.

python -m benchmarks.ablation.figures
"""

from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.stages.mean_ratio import MeanRatio

RESULTS = Path(__file__).parents[1] / "results" / "ablation"
# This is added to a classifier's loss, so that a table that is nearly solved decides nothing.
FLOOR = 0.001


def ratios(results: pd.DataFrame, pair: list[str], column: str) -> pd.DataFrame:
    """Compare each run without a heuristic with the run that has them all, and shares its columns in `pair`."""
    losses = results.dropna(subset=column).pivot(index=pair, columns="without", values=column)
    logarithms = np.log(losses.drop(columns="nothing").div(losses["nothing"], axis=0)).groupby("table").mean()
    rows = [
        {
            "Without": name,
            "Loss ratio": str(MeanRatio.of(own.dropna())),
            "Tables": own.count(),
            "Worse": (own > 0).sum(),
            "Better": (own < 0).sum(),
            "Worst": f"{np.exp(own.max()):.3f}",
        }
        for name, own in logarithms.items()
    ]
    return pd.DataFrame(rows)


def main() -> None:
    fits = pd.read_csv(RESULTS / "fits.csv")
    is_classification = fits["log_loss"].notna() | (fits["score"] == "balanced_accuracy")
    fits["loss"] += FLOOR * is_classification
    fits["log_loss"] += FLOOR
    by_default = fits["score"] == "default"
    tables = {
        "Fits": ratios(fits[by_default], ["table", "seed"], "loss"),
        "Fits, by log loss": ratios(fits[by_default], ["table", "seed"], "log_loss"),
        "Fits under balanced accuracy": ratios(fits[fits["score"] == "balanced_accuracy"], ["table", "seed"], "loss"),
        "Intervals": ratios(fits[fits["score"] == "intervals"], ["table", "seed"], "loss"),
        "Replays": ratios(pd.read_csv(RESULTS / "replays.csv"), ["table", "trials"], "loss"),
    }
    for title, table in tables.items():
        print(f"{title}\n{table.to_string(index=False)}\n")


if __name__ == "__main__":
    main()
