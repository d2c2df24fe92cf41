"""The figures of the runs so far. A dataset's loss is the mean over the compared folds, on both sides."""

import numpy as np
import pandas as pd

from benchmarks.datasets import BENCH
from benchmarks.panel.figures import FLOOR, LEVEL, Comparison
from benchmarks.published.datasets import AUTOGLUON_LOSSES, DATASETS, FOLDS
from benchmarks.published.runs import COMPARED_FOLDS, ENTRIES, FOREST, MINUTE, Entry

KINDS = {"classification": "Classification", "regression": "Regression"}
# Two unrelated series of ten losses correlate this much once in twenty times.
LEAST_CORRELATION = 0.55
_LARGE = 10_000
_METHOD = (
    "The published losses are the AutoGluon team's, of version 1.0 after four hours on eight cores. "
    f"A dataset is level or ahead if the ratio of the losses is at most {LEVEL}. "
    "Its folds count as confirmed if a default forest's losses on the ten folds have a correlation of at least "
    f"{LEAST_CORRELATION} with the published ones."
)


def is_often_measured(names: pd.Index) -> np.ndarray:
    return DATASETS.openml_id[names].isin(BENCH).to_numpy()


def fold_correlations(runs: pd.DataFrame) -> pd.Series:
    """Say for each dataset how closely the forest's losses rise and fall with the published ones from fold to fold.

    They can only do so if our copy has the source's order of rows. A dataset whose folds have not all run has no value.
    """
    paired = _paired(runs, FOREST).groupby("dataset")
    return pd.Series({name: own["ours"].corr(own["theirs"], min_periods=FOLDS) for name, own in paired}, dtype=float)


def against_published(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a ratio for each dataset and entry. A fit that gave no answer makes it infinite."""
    compared, ratios = runs[runs["fold"].isin(COMPARED_FOLDS)], {}
    for entry in ENTRIES:
        means = _paired(compared, entry).groupby("dataset").mean()
        floors = FLOOR * (DATASETS.problem[means.index] == "classification")
        ratios[entry.label] = (means["ours"] + floors) / (means["theirs"] + floors)
    return pd.DataFrame(ratios)


def summary(runs: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    ratios = against_published(runs)[entry.label].dropna()
    listed, often = DATASETS.loc[ratios.index], is_often_measured(ratios.index)
    confirmed = fold_correlations(runs).reindex(ratios.index) >= LEAST_CORRELATION
    groups = {
        "All": ratios,
        "Folds confirmed": ratios[confirmed],
        "Folds not confirmed": ratios[~confirmed],
        **{kind: ratios[listed.problem == problem] for problem, kind in KINDS.items()},
        "Often measured during development": ratios[often],
        "Not often measured": ratios[~often],
        f"Over {_LARGE:,} rows": ratios[listed.rows > _LARGE],
        f"Up to {_LARGE:,} rows": ratios[listed.rows <= _LARGE],
    }
    lines = [
        Comparison(name, own).row() | {"Median": f"{own.median():.3f}"} for name, own in groups.items() if len(own)
    ]
    table = pd.DataFrame(lines, columns=["Comparison", "Mean ratio", "Median", "Level or ahead", "Worst"])
    return table.set_index("Comparison").rename_axis("Datasets")


def by_dataset(runs: pd.DataFrame) -> pd.DataFrame:
    ratios = against_published(runs).sort_values(MINUTE.label)
    ratios["Correlation of the folds"] = fold_correlations(runs)
    return DATASETS.loc[ratios.index, ["problem", "rows", "columns"]].join(ratios.round(3))


def timekeeping(runs: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for entry in ENTRIES:
        own = _runs_of(runs, entry)
        lines[entry.label] = {
            "Fits": f"{len(own)} of {len(entry.folds) * len(DATASETS)}",
            "No answer": own["loss"].isna().sum(),
            "Late": (own["seconds"] > entry.budget).sum() if entry.budget else "",
            "Median seconds": round(own["seconds"].median(), 1),
            "Most seconds": own["seconds"].max(),
        }
    return pd.DataFrame.from_dict(lines, orient="index")


def as_markdown(runs: pd.DataFrame) -> str:
    tables = {
        **{f"{entry.label}, against AutoGluon's four hours": summary(runs, entry) for entry in ENTRIES},
        "Each dataset's ratios": by_dataset(runs),
        "Fits": timekeeping(runs),
    }
    parts = (
        f"## {title}\n\n{table.astype(object).fillna('').to_markdown()}"
        for title, table in tables.items()
        if len(table)
    )
    return "\n\n".join([_METHOD, *parts]) + "\n"


def _runs_of(runs: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    return runs[(runs["system"] == entry.system) & (runs["budget"] == entry.budget)]


def _paired(runs: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    ours = _runs_of(runs, entry).set_index(["dataset", "fold"])["loss"].astype(float).fillna(np.inf)
    return pd.DataFrame({"ours": ours, "theirs": AUTOGLUON_LOSSES.reindex(ours.index)})
