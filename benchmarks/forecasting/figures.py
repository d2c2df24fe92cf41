"""Print the figures of the committed results. A mean is geometric, with a 95% interval from resampling the panels."""

import numpy as np
import pandas as pd

from benchmarks.forecasting.panels import RESULTS, results_in
from piper_automl.stages.mean_ratio import MeanRatio

BUDGET = 60


def by_panel(system: str) -> pd.DataFrame:
    return results_in(system).query(f"budget == {BUDGET}").set_index("panel")


def mean_ratio(own: pd.Series, other: pd.Series) -> MeanRatio:
    return MeanRatio.of(np.log(own / other).dropna())


def main() -> None:
    naive, piper = by_panel("seasonal-naive"), by_panel("piper")
    peers = {path.stem: by_panel(path.stem) for path in sorted(RESULTS.glob("autogluon-*.csv"))}
    for role, own in piper.groupby("role"):
        print(f"\n{len(own)} {role} panels, as ratios to seasonal naive")
        ratios = {score: own[score] / naive[score] for score in ("mase", "wql")}
        ratios |= {name: peer["mase"] / naive["mase"] for name, peer in peers.items()}
        print(pd.DataFrame(ratios).loc[own.index].dropna(axis=1, how="all").join(own["fit_seconds"]).round(3))
        for score in ("mase", "wql"):
            print(f"{score}: {mean_ratio(own[score], naive[score])}")
    for name, peer in peers.items():
        print(f"\nRatios to {name} on {len(peer)} panels, whose longest fit took {peer['fit_seconds'].max():.0f} s")
        for score in ("mase", "wql"):
            print(f"{score}: {mean_ratio(piper[score], peer[score])}")
    print("\nThe share of the values within the 80% band: of all values together, and as a mean over the panels")
    for role, own in [*piper.groupby("role"), ("all", piper)]:
        for step in ("first", "last", "all"):
            covered, values = own[f"covered_{step}"], own[f"values_{step}"]
            print(f"{role} panels, {step} step: {covered.sum() / values.sum():.1%}, {(covered / values).mean():.1%}")
    fits = pd.concat([results_in("piper"), results_in("scale")])
    print(f"\n{(fits['fit_seconds'] > fits['budget']).sum()} of {len(fits)} fits were late")
    print(results_in("scale").to_string(), results_in("smoothing-speed").to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
