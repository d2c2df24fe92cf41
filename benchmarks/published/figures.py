"""The figures of the runs so far. A dataset's loss is the mean over its folds, as the published one is."""

import numpy as np
import pandas as pd

from benchmarks.datasets import BENCH
from benchmarks.panel.figures import FLOOR, LEVEL
from benchmarks.published.datasets import DATASETS
from benchmarks.published.runs import AUTOGLUON, ENTRIES, FOREST, MINUTE, TEN_SECONDS, Entry

KINDS = {"classification": "Classes", "regression": "Numbers"}
_CAUTION = (
    "The published losses are the AutoGluon team's, of version 1.0 on eight cores and on other folds than ours. "
    f"A cell has the median ratio of the losses, and the datasets that are level or ahead: at most {LEVEL}. "
    "The `bench` datasets are those that PIPER has often been measured on."
)


def is_bench(names: pd.Index) -> np.ndarray:
    return DATASETS.openml_id[names].isin(BENCH).to_numpy()


def against_published(runs: pd.DataFrame) -> pd.DataFrame:
    """A ratio for each dataset and entry. A fit that gave no answer makes it infinite."""
    means = {entry.label: _losses(runs, entry).groupby("dataset").mean() for entry in ENTRIES}
    return pd.DataFrame({label: _ratios(own, DATASETS.autogluon_4h[own.index]) for label, own in means.items()})


def against_minute(runs: pd.DataFrame) -> pd.DataFrame:
    """On the folds that both have run. One on which AutoGluon gave no answer is left out, and is no win."""
    theirs, ratios = _losses(runs, AUTOGLUON).replace(np.inf, np.nan), {}
    for entry in (each for each in ENTRIES if each is not AUTOGLUON):
        paired = pd.DataFrame({"ours": _losses(runs, entry), "theirs": theirs}).dropna().groupby("dataset").mean()
        ratios[entry.label] = _ratios(paired["ours"], paired["theirs"])
    return pd.DataFrame(ratios)


def on_the_minutes_folds(runs: pd.DataFrame) -> pd.DataFrame:
    """The entries that cover all folds, on those of PIPER's minute alone. What they gain there is those folds' luck."""
    shared = runs.merge(_runs_of(runs, MINUTE)[["dataset", "fold"]])
    return against_published(shared)[[TEN_SECONDS.label, FOREST.label]]


def summary(ratios: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for problem, kind in KINDS.items():
        own = ratios[DATASETS.problem[ratios.index] == problem]
        lines[kind] = own.apply(_cell, result_type="reduce")
        if is_bench(own.index).any():
            lines[f"{kind}, without bench"] = own[~is_bench(own.index)].apply(_cell, result_type="reduce")
    return pd.DataFrame(lines).T


def worst_five(runs: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    ratios = against_published(runs).dropna(subset=entry.label).nlargest(5, entry.label)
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
        "Against AutoGluon's published four hours": summary(against_published(runs)),
        "The same, on the folds of PIPER's minute alone": summary(on_the_minutes_folds(runs)),
        "Against AutoGluon's minute, on the same folds and cores": summary(against_minute(runs)),
        **{
            f"The worst five of {each.label}, against four hours": worst_five(runs, each)
            for each in (MINUTE, TEN_SECONDS)
        },
        "Fits": timekeeping(runs),
    }
    parts = (
        f"## {title}\n\n{table.astype(object).fillna('').to_markdown()}"
        for title, table in tables.items()
        if len(table)
    )
    return "\n\n".join([_CAUTION, *parts]) + "\n"


def _runs_of(runs: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    return runs[(runs["system"] == entry.system) & (runs["budget"] == entry.budget)]


def _losses(runs: pd.DataFrame, entry: Entry) -> pd.Series:
    return _runs_of(runs, entry).set_index(["dataset", "fold"])["loss"].astype(float).fillna(np.inf)


def _ratios(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    floors = FLOOR * (DATASETS.problem[ours.index] == "classification")
    return (ours + floors) / (theirs + floors)


def _cell(ratios: pd.Series) -> str:
    level, count = (ratios <= LEVEL).sum(), ratios.count()
    return f"{ratios.median():.3f}; {level} of {count} ({level / count:.0%})" if count else ""
