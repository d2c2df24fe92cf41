"""The statistics of an experiment. Runs are averaged within a dataset, and intervals are across datasets."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.papers.runs import Run, checkpoints, loss_at, time_to_reach
from piper_automl import PiperError

Rows = Literal["validation", "test"]
ROWS: dict[Rows, str] = {"validation": "rows selected on", "test": "untouched rows"}


def mean_and_margin(values: pd.Series) -> tuple[float, float]:
    """The mean, and half the width of its 95% t interval."""
    margin = stats.t.ppf(0.975, len(values) - 1) * values.sem() if len(values) > 1 else math.nan
    return values.mean(), margin


def _with_margin(values: pd.Series, digits: int) -> str:
    return "{:.{digits}f} ± {:.{digits}f}".format(*mean_and_margin(values), digits=digits)


class Comparison:
    """Only whole seeds count: those that every system has run on every dataset.

    A run that has no answer yet counts as having the loss `without_answer`.
    """

    def __init__(self, runs: list[Run], expected_for_a_seed: int, without_answer: float) -> None:
        counts = Counter(run.seed for run in runs)
        self.runs = [run for run in runs if counts[run.seed] == expected_for_a_seed]
        if not self.runs:
            raise PiperError("No seed has been run by every system on every dataset yet")
        self.budget = self.runs[0].budget
        self.systems = list(dict.fromkeys(run.system for run in self.runs))
        self.seeds = len({run.seed for run in self.runs})
        self._without_answer = without_answer

    def each_loss(self, rows: Rows, seconds: float) -> pd.DataFrame:
        """A row for each dataset and seed, and a column for each system. NaN where there is no answer yet."""
        return self._table(lambda run: loss_at(getattr(run, rows), seconds)).replace(math.inf, math.nan)

    def losses(self, rows: Rows, seconds: float) -> pd.DataFrame:
        return self.each_loss(rows, seconds).fillna(self._without_answer).groupby("dataset").mean()

    def ranks(self, rows: Rows, seconds: float) -> pd.DataFrame:
        return self.losses(rows, seconds).round(9).rank(axis="columns")

    def mean_ranks(self, rows: Rows) -> pd.DataFrame:
        """Each dataset's rank, averaged over the checkpoints. It rewards being good early."""
        return sum(self.ranks(rows, seconds) for seconds in checkpoints(self.budget)) / len(checkpoints(self.budget))

    def summary(self) -> pd.DataFrame:
        columns = {"median trials": self._table(lambda run: run.trials).median()}
        for rows, words in ROWS.items():
            columns[f"final loss, {words}"] = self.losses(rows, self.budget).mean().round(4)
            columns[f"final rank, {words}"] = self.ranks(rows, self.budget).apply(_with_margin, digits=2)
            columns[f"rank over time, {words}"] = self.mean_ranks(rows).apply(_with_margin, digits=2)
        optimism = self.losses("test", self.budget) - self.losses("validation", self.budget)
        return pd.DataFrame(columns | {"untouched less selected on": optimism.apply(_with_margin, digits=4)})

    def differences(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """The first system of each pair less the second, so a negative figure favours the first."""
        lines = {}
        for first, second in pairs:
            for rows, words in ROWS.items():
                losses, ranks = self.losses(rows, self.budget).round(9), self.mean_ranks(rows)
                gaps = losses[first] - losses[second]
                lines[f"{first} against {second}", words] = {
                    "final loss": _with_margin(gaps, 4),
                    "better": (gaps < 0).sum(),
                    "worse": (gaps > 0).sum(),
                    "rank over time": _with_margin(ranks[first] - ranks[second], 2),
                }
        return pd.DataFrame.from_dict(lines, orient="index").rename_axis(["systems", "rows"])

    def time_ratios(self, baseline: str) -> pd.DataFrame:
        """The time to reach the baseline's final validation loss, over the baseline's own time to reach it.

        The loss and both times are medians over the seeds. The ratio is infinite if most seeds never get there.
        """
        finals = self.each_loss("validation", self.budget)[baseline].fillna(self._without_answer)
        targets = finals.groupby("dataset").quantile(0.5, interpolation="higher")
        times = self._table(lambda run: time_to_reach(run.validation, targets[run.name]))
        medians = times.groupby("dataset").agg(lambda seeds: np.quantile(seeds, 0.5, method="lower"))
        ratios = medians.div(medians[baseline], axis="index").T
        return ratios.assign(median=ratios.median(axis="columns")).round(2)

    def _table(self, value_of: Callable[[Run], float]) -> pd.DataFrame:
        values = pd.Series({(run.name, run.seed, run.system): value_of(run) for run in self.runs})
        return values.unstack().rename_axis(["dataset", "seed"])[self.systems]
