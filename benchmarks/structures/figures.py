"""The figures of the searches, from their stored results."""

import numpy as np
import pandas as pd

from benchmarks.structures import RESULTS
from benchmarks.structures.repeated_labels import agreement
from piper_automl import Structure
from piper_automl.stages.features import comparable_loss
from piper_automl.stages.mean_ratio import MeanRatio
from piper_automl.stages.searches.comparison import SearchComparison

TPOT_RESULTS = RESULTS / "tpot.csv"
LEVEL = 1.02
# Each variant, the one that it is compared with, and the most that their mean ratio should be.
TARGETS = (("piper", "random", 0.9), ("piper", "fixed-structure", 0.97), ("piper-x", "default", 1.04))


def figures(params: dict) -> str:
    comparison = SearchComparison.read(params, RESULTS)
    ratios = {
        f"{own} against {other}": (comparison.log_ratios(own, other), most)
        for own, other, most in TARGETS
        if {own, other} <= comparison.results.keys()
    }
    remarks = []
    if TPOT_RESULTS.exists():
        tpot = pd.read_csv(TPOT_RESULTS, index_col="dataset")
        ratios["piper-x against TPOT with five times as long"] = _against(tpot["test_loss"].dropna(), comparison), 0.98
        remarks.append(f"TPOT finished no pipeline on {tpot['test_loss'].isna().sum()} of {len(tpot)} tables.")
    chosen = [Structure.parse(each.structure) for each in comparison.results["piper"]]
    everything = [each for results in comparison.results.values() for each in results]
    late = sum(each.seconds > comparison.settings.seconds for each in everything)
    agreed = agreement()
    remarks += [
        f"`piper` chose {len(set(chosen))} different structures on {len(chosen)} tables, and "
        f"{sum(each.width > 1 for each in chosen)} of its choices have branches.",
        f"{late} of {len(everything)} searches took longer than their budget, and the longest "
        f"{max(each.seconds for each in everything)} seconds.",
        f"Labels under two seeds agree with a Spearman of {agreed.mean():.2f} (standard error {agreed.sem():.2f}) on "
        f"{len(agreed)} tables.",
    ]
    summary = pd.DataFrame([_row(name, *each) for name, each in ratios.items()]).to_markdown(index=False)
    return "\n\n".join([summary, "\n".join(remarks), _by_table(comparison).to_markdown(floatfmt=".4g")]) + "\n"


def _against(tpot: pd.Series, comparison: SearchComparison) -> pd.Series:
    ratios = {
        each.dataset: comparable_loss(each.test_loss, each.problem) / comparable_loss(tpot[each.dataset], each.problem)
        for each in comparison.results["piper-x"]
        if each.dataset in tpot
    }
    return np.log(pd.Series(ratios))


def _row(name: str, logarithms: pd.Series, most: float) -> dict:
    ratio = MeanRatio.of(logarithms)
    return {
        "Comparison": name,
        "Mean ratio": str(ratio),
        "Median": f"{np.exp(logarithms.median()):.3f}",
        "Level or ahead": f"{(np.exp(logarithms) <= LEVEL).sum()} of {len(logarithms)}",
        "Worst": f"{np.exp(logarithms.max()):.3f} ({logarithms.idxmax()})",
        "Target": f"{most}: {'met' if ratio.mean <= most else 'missed'}",
    }


def _by_table(comparison: SearchComparison) -> pd.DataFrame:
    losses = {name: {each.dataset: each.test_loss for each in own} for name, own in comparison.results.items()}
    chosen = {each.dataset: f"`{each.structure}`" for each in comparison.results["piper"]}
    return pd.DataFrame(losses | {"The structure that piper chose": chosen})
