"""Judging a heuristic by how it orders the structures of datasets that it has not learned from."""

from dataclasses import dataclass
from functools import cached_property
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.files import write_json
from piper_automl.stages.project import read_csv, write_csv

_SHORTLIST = 5


@dataclass(frozen=True)
class Verdict:
    """`left_out` has the columns dataset, structure, predicted and measured. Greater is better in both."""

    left_out: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Verdict":
        return cls(read_csv(folder / "left_out.csv"))

    def write(self, folder: Path) -> None:
        write_csv(folder / "left_out.csv", self.left_out)
        written = Verdict.read(folder)  # Rounding may make ties, and the three files have to agree.
        write_csv(folder / "by_dataset.csv", written.by_dataset.reset_index())
        write_json(folder / "metrics.json", written.metrics)

    @cached_property
    def by_dataset(self) -> pd.DataFrame:
        judged = {name: judge(own) for name, own in self.left_out.groupby("dataset", sort=False)}
        return pd.DataFrame(judged).T.rename_axis("dataset")

    @cached_property
    def metrics(self) -> dict[str, float]:
        judged = self.by_dataset.assign(regret_saved=self.by_dataset["random_regret"] - self.by_dataset["regret"])
        metrics = {"datasets": len(judged), "structures": len(self.left_out)}
        return metrics | {
            key: value for name, values in judged.items() for key, value in averaged(name, values).items()
        }


def judge(own: pd.DataFrame) -> dict[str, float]:
    """Regret is what is lost against the dataset's best structure."""
    predicted, measured = own["predicted"], own["measured"]
    return {
        "spearman": spearman(predicted, measured),
        "regret": measured.max() - _best_of_first(1, predicted, measured),
        "regret_of_five": measured.max() - _best_of_first(_SHORTLIST, predicted, measured),
        "random_regret": measured.max() - measured.mean(),
    }


def spearman(one: pd.Series, other: pd.Series) -> float:
    """0 if either has no order."""
    return float(one.corr(other, method="spearman")) if one.nunique() > 1 and other.nunique() > 1 else 0.0


def averaged(name: str, by_dataset: pd.Series) -> dict[str, float]:
    error = by_dataset.sem() if len(by_dataset) > 1 else 0
    return {name: round(by_dataset.mean(), 5), f"{name}_standard_error": round(error, 5)}


def chances_to_lead(count: int, drawn: int) -> np.ndarray:
    """For each of `count` ranked things, the best first, its chance to be the best of `drawn` random ones."""
    drawn = min(drawn, count)
    return np.array([comb(count - 1 - place, drawn - 1) / comb(count, drawn) for place in range(count)])


def _best_of_first(count: int, predicted: pd.Series, measured: pd.Series) -> float:
    """The mean over all ways to break a tie."""
    cutoff = predicted.nlargest(count).iloc[-1]
    certain, tied = measured[predicted > cutoff], np.sort(measured[predicted == cutoff])[::-1]
    return float(chances_to_lead(len(tied), count - len(certain)) @ np.maximum(tied, max(certain, default=-np.inf)))
