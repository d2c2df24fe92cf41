"""The tables of the comparison. Two entries are compared only on the splits that both have run."""

import math
from dataclasses import asdict

import pandas as pd

from benchmarks.peers.entries import PRESETS, Entry

ENTRY = ["system", "budget", "metric"]
COSTS = ["fit_s", "peak_mb", "model_mb", "predict_row_ms", "predict_all_ms"]


def finished(runs: pd.DataFrame) -> pd.DataFrame:
    """Only the splits that an entry has run on every dataset, so that one under way does not narrow the tables."""
    return runs[runs.groupby([*ENTRY, "split"])["dataset"].transform("size") == runs["dataset"].nunique()]


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """On the splits that every entry has run. Means leave out the datasets on which any entry gave no answer."""
    shared = shared_splits(runs)
    answered = shared[shared.groupby("dataset")["error"].transform(lambda errors: errors.notna().all())]
    means = answered.groupby(ENTRY)[["error", "log_loss"]].mean().round(4)
    costs = answered.groupby(ENTRY)[COSTS].median().round(1).add_prefix("median ")
    costs["longest fit_s"] = shared.groupby(ENTRY)["fit_s"].max().round(1)
    return means.join(costs).assign(**{"no answer": shared["error"].isna().groupby(_entries(shared)).sum()})


def by_split(runs: pd.DataFrame) -> pd.DataFrame:
    """The entries that have run several splits, with the pace of the machine that ran each."""
    repeated = runs[runs.groupby(ENTRY)["split"].transform("nunique") > 1].groupby([*ENTRY, "split"])
    means = repeated[["error", "log_loss"]].mean(skipna=False).round(4)
    return means.join(repeated["pace_ms"].median().round().rename("median pace_ms"))


def by_dataset(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The entries that were told to optimize `metric`, on that metric."""
    told = shared_splits(runs[(runs["metric"] == metric) | (runs["system"] == "piper")])
    values = told["error" if metric == "accuracy" else metric]
    label = told["system"] + " " + told["budget"].astype(str) + " s"
    return values.groupby([told["name"], label]).mean().unstack().round(4)


def duels(runs: pd.DataFrame) -> pd.DataFrame:
    """On how many datasets PIPER is lower, level and higher. Giving no answer loses to any answer."""
    quick, slow = Entry("piper", 10), Entry("piper", 60)
    pairs = [
        *((quick, Entry(system, 60), "error") for system in ("forest", "flaml", "tpot")),
        *((quick, better_preset(runs, budget, "accuracy"), "error") for budget in (60, 300)),
        (slow, better_preset(runs, 60, "log_loss"), "log_loss"),
        (slow, quick, "log_loss"),
        *((slow, better_preset(runs, 60, "accuracy"), measure) for measure in ("predict_row_ms", "predict_all_ms")),
    ]
    lines = {}
    for ours, theirs, measure in pairs:
        if theirs and len(paired := _paired(runs, ours, theirs, measure)):
            ratios = (paired["ours"] / paired["theirs"])[
                paired.lt(math.inf).all(axis="columns") & paired["theirs"].gt(0)
            ]
            lines[measure, f"{ours.budget} s", f"{theirs.system} {theirs.budget} s"] = {
                "lower": (paired["ours"] < paired["theirs"]).sum(),
                "level": (paired["ours"] == paired["theirs"]).sum(),
                "higher": (paired["ours"] > paired["theirs"]).sum(),
                "mean ratio": round(ratios.mean(), 3),
                "splits": len(set(_runs_of(ours, runs)["split"]) & set(_runs_of(theirs, runs)["split"])),
            }
    index = pd.MultiIndex.from_tuples(lines, names=["measure", "PIPER at", "against"])
    return pd.DataFrame(list(lines.values()), index)


def better_preset(runs: pd.DataFrame, budget: int, metric: str) -> Entry | None:
    """AutoGluon gets whichever preset wins on more datasets, or the one that has run."""
    default, best = (Entry(preset, budget, metric) for preset in PRESETS)
    paired = _paired(runs, default, best, "error" if metric == "accuracy" else metric)
    if paired.empty:
        return next((each for each in (default, best) if len(_runs_of(each, runs))), None)
    return default if (paired["ours"] < paired["theirs"]).sum() > (paired["ours"] > paired["theirs"]).sum() else best


def shared_splits(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.groupby(["dataset", "split"])["system"].transform("size") == runs.groupby(ENTRY).ngroups]


def _paired(runs: pd.DataFrame, ours: Entry, theirs: Entry, measure: str) -> pd.DataFrame:
    def values(entry: Entry) -> pd.Series:
        return _runs_of(entry, runs).set_index(["dataset", "split"])[measure].fillna(math.inf)

    both = pd.DataFrame({"ours": values(ours), "theirs": values(theirs)}).dropna()
    return both.groupby("dataset").agg(lambda splits: splits.to_numpy().mean()).round(9)


def _runs_of(entry: Entry, runs: pd.DataFrame) -> pd.DataFrame:
    return runs[(runs[ENTRY] == pd.Series(asdict(entry))).all(axis="columns")]


def _entries(runs: pd.DataFrame) -> list[pd.Series]:
    return [runs[column] for column in ENTRY]
