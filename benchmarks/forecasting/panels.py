"""Panels of series in a folder, their split in time, and the scores of a forecast. It needs nothing of PIPER's.

The folder has a file NAME.parquet for each panel, with the columns `series`, `time`, `target` and any others. Its
`index.csv` has each panel's `name`, `role`, `horizon`, `season`, and the columns that are `known` ahead, with spaces
between them. The role is "spare" for a panel that defaults may be tuned on, and "published" for one that they may not.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).resolve().parent.parent / "results/forecasting"
LEVELS = [level / 10 for level in range(1, 10)]


@dataclass(frozen=True)
class Task:
    """The last `horizon` steps are the `test`. `future` has all of them for every series, with the known columns.

    Every series of the `history` has a row at the origin, whose target may be missing.
    """

    name: str
    role: str
    horizon: int
    season: int
    known: list[str]
    frequency: str
    history: pd.DataFrame
    future: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def read(cls, folder: Path, name: str) -> "Task":
        entry = index_of(folder).loc[name]
        known = entry["known"].split()
        table = pd.read_parquet(folder / f"{name}.parquet")
        times = pd.DatetimeIndex(table["time"].unique()).sort_values()
        frequency = pd.infer_freq(times[-5:])
        origin, *later = pd.date_range(end=times[-1], periods=entry["horizon"] + 1, freq=frequency)
        history, test = table[table["time"] <= origin], table[table["time"] > origin].dropna(subset="target")
        series = history[["series"]].drop_duplicates()
        history = history.merge(series.assign(time=origin), how="outer")
        future = series.merge(pd.DataFrame({"time": later}), how="cross")
        # A shop has no row on the days when it is closed, and the others say whether those are holidays.
        future = future.merge(test[["series", "time", *known]], how="left")
        future = future.fillna({name: future.groupby("time")[name].transform("median") for name in known})
        horizon, season = int(entry["horizon"]), int(entry["season"])
        return cls(name, entry["role"], horizon, season, known, frequency, history, future, test.merge(series))

    @property
    def wide(self) -> pd.DataFrame:
        """The history with a column for each series, and a row for every step."""
        return self.history.pivot(index="time", columns="series", values="target").asfreq(self.frequency)

    def scores(self, forecasts: pd.DataFrame) -> dict[str, float]:
        """Score `series`, `time`, `forecast`, and "q0.1" to "q0.9". Series that never changed have no MASE."""
        both = self.test[["series", "time", "target"]].merge(forecasts, validate="one_to_one")
        assert len(both) == len(self.test) and both.notna().all(axis=None)
        scales = self.wide.diff(self.season).abs().mean()
        errors = (both["target"] - both["forecast"]).abs().groupby(both["series"]).mean()
        misses = both[["target"]].to_numpy() - both[[f"q{level}" for level in LEVELS]].to_numpy()
        pinball = np.maximum(misses * LEVELS, misses * (np.array(LEVELS) - 1))
        scores = {"mase": (errors / scales[scales > 0]).mean(), "wql": 2 * pinball.mean() / both["target"].abs().mean()}
        is_covered = both["target"].between(both["q0.1"], both["q0.9"])
        steps = {"first": both["time"] == self.future["time"].min(), "last": both["time"] == self.future["time"].max()}
        for name, is_step in (steps | {"all": both["time"].notna()}).items():
            scores |= {f"values_{name}": int(is_step.sum()), f"covered_{name}": int(is_covered[is_step].sum())}
        return scores


def index_of(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "index.csv", index_col="name", keep_default_na=False)


def results_in(name: str) -> pd.DataFrame:
    path = RESULTS / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def append(name: str, row: dict) -> None:
    RESULTS.mkdir(exist_ok=True)
    pd.concat([results_in(name), pd.DataFrame([row])]).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.5g")
    print(row, flush=True)
