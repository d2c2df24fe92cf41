"""Write the figures that the results hold, each beside its target."""

import numpy as np
import pandas as pd

from benchmarks.panel.figures import Comparison
from benchmarks.short_budgets import RESULTS
from benchmarks.short_budgets.fits import RUNS

THREE_PERCENT_AHEAD = 0.97
# The record splits a table once from so many rows on.
LARGE_FROM = 5000


def comparisons(fits: pd.DataFrame, replays: pd.DataFrame) -> list[Comparison]:
    def ratios(ours: pd.Series, theirs: pd.Series) -> pd.Series:
        return np.exp(np.log(ours / theirs).dropna().groupby("table").mean())

    real = fits.set_index(["run", "table", "seed"]).sort_index()["loss"]
    replayed = replays.assign(ratio=replays["surrogate"] / replays["fixed-order"]).set_index("table")
    against_fixed_order = {
        "Replays of three trials": replayed.query("trials == 3")["ratio"],
        "The same, on large tables": replayed.query(f"trials == 3 and rows >= {LARGE_FROM}")["ratio"],
        "Fits of three trials": ratios(real["three-trials"], real["three-trials-fixed-order"]),
        "Fits of 5 s": ratios(real["5-seconds"], real["5-seconds-fixed-order"]),
    }
    return [
        *(Comparison(name, each, THREE_PERCENT_AHEAD) for name, each in against_fixed_order.items()),
        *(
            Comparison(f"Replays of {count} trials", replayed.query(f"trials == {count}")["ratio"])
            for count in (2, 4, 6)
        ),
    ]


def main() -> None:
    fits, replays = pd.read_csv(RESULTS / "fits.csv"), pd.read_csv(RESULTS / "replays.csv")
    table = pd.DataFrame([each.row() for each in comparisons(fits, replays)]).to_markdown(index=False)
    budgets = fits["run"].map({name: each["budget"] for name, each in RUNS.items()})
    late = f"{(fits['seconds'] > budgets).sum()} of {budgets.count()} fits with a time budget took longer than that."
    (RESULTS / "figures.md").write_text(text := f"{table}\n\n{late}\n")
    print(text)


if __name__ == "__main__":
    main()
