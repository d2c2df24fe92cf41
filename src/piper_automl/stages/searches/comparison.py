"""How the variants' searches compare: as figures, as a table and as plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from piper_automl.errors import PiperError
from piper_automl.stages.features import comparable_loss
from piper_automl.stages.mean_ratio import MeanRatio
from piper_automl.stages.project import SEARCHES, Params
from piper_automl.stages.searches.results import SearchResult, StoredSearches
from piper_automl.stages.searches.settings import Searches

# This many points make a smooth line in the plot of loss against time.
_POINTS_IN_TIME = 40


@dataclass(frozen=True)
class SearchComparison:
    """`results` has each variant's searches, on the same tables and seeds and in the same order."""

    settings: Searches
    results: dict[str, list[SearchResult]]

    @classmethod
    def read(cls, params: Params, folder: Path = SEARCHES) -> "SearchComparison":
        settings, found = Searches.of(params), {}
        for name in settings.variants:
            stored = StoredSearches(folder, name).results
            found[name] = {
                key: stored[key]
                for table in settings.tables
                for key in ((table.name, seed) for seed in settings.seeds)
                if key in stored and stored[key].settings == settings.fingerprint(name, table)
            }
        # A variant that could run nowhere, since the tables are not here, takes no part.
        found = {name: own for name, own in found.items() if own or name == settings.against}
        if not (shared := sorted(set.intersection(*map(set, found.values())))):
            raise PiperError("No table of searches.datasets has a result for every variant. Bring the tables")
        return cls(settings, {name: [own[key] for key in shared] for name, own in found.items()})

    @cached_property
    def ratios(self) -> dict[str, MeanRatio]:
        """Each variant's test loss over that of `searches.against`, the least first."""
        ratios = {name: MeanRatio.of(self.log_ratios(name, self.settings.against)) for name in self.results}
        return dict(sorted(ratios.items(), key=lambda each: each[1].mean))

    def log_ratios(self, name: str, other: str) -> pd.Series:
        """Return the logarithm of one variant's loss over another's on each table, as a mean over the seeds."""
        own, others = (
            np.log([comparable_loss(each.test_loss, each.problem) for each in self.results[variant]])
            for variant in (name, other)
        )
        return pd.Series(own - others).groupby([each.dataset for each in self.results[name]]).mean()

    def is_up_to_date(self, name: str) -> bool:
        return all(each.digest == self.settings.digests.get(name) for each in self.results[name])

    @property
    def best_surrogates(self) -> list[str]:
        """List the trained surrogates by the loss of a plain `search="piper"` with each, the least first."""
        variants, digests = self.settings.variants, self.settings.digests
        return [str(variants[name].surrogate) for name in self.ratios if name in digests and variants[name].is_plain]

    @property
    def caption(self) -> str:
        tables = len({each.dataset for each in self.results[self.settings.against]})
        return (
            f"Test loss over that of the variant '{self.settings.against}', in real searches of "
            f"{self.settings.seconds:g} seconds on {tables} tables, with 95% intervals. Less is better."
        )

    def table(self) -> pd.DataFrame:
        lines = {
            name: {"loss_ratio": str(ratio), "results": "current" if self.is_up_to_date(name) else "out of date"}
            for name, ratio in self.ratios.items()
        }
        return pd.DataFrame(lines).T.rename_axis("variant")

    def ranking_figure(self) -> Figure:
        names, figure = list(self.ratios), Figure(figsize=(7, 1.4 + 0.3 * len(self.ratios)), layout="constrained")
        mean, low, high = np.transpose(list(self.ratios.values()))
        axes = figure.subplots()
        labels = [name if self.is_up_to_date(name) else f"{name} (out of date)" for name in names]
        axes.errorbar(mean, labels, xerr=np.abs([mean - low, high - mean]), fmt="o", capsize=3)
        axes.axvline(1, color="grey", linestyle="--")
        axes.invert_yaxis()
        axes.set_xlabel(self.caption, wrap=True)
        return figure

    def time_figure(self, names: Sequence[str]) -> Figure:
        """Test rows judge only a search's last model, so the way there is shown by the validation loss."""
        against, figure = self.settings.against, Figure(figsize=(7, 4), layout="constrained")
        seconds, axes = np.linspace(0, self.settings.seconds, _POINTS_IN_TIME + 1)[1:], figure.subplots()
        final = self._log_losses_at(against, seconds[-1:])
        for name in dict.fromkeys([*names, against]):
            style: Params = {"color": "grey", "linestyle": "--"} if name == against else {}
            axes.plot(seconds, np.exp((self._log_losses_at(name, seconds) - final).mean(axis=0)), label=name, **style)
        axes.set(xlabel="Seconds of search", ylabel=f"Best validation loss over the final one of '{against}'")
        axes.set_title("The mean over the tables. Less is better")
        axes.legend()
        return figure

    def _log_losses_at(self, name: str, seconds: np.ndarray) -> np.ndarray:
        """Return a row for each search. Until its first trial has ended, a search counts with that trial's loss."""
        rows = []
        for each in self.results[name]:
            ended, losses = np.transpose(each.curve or [(0, np.nan)])
            reached = losses[np.maximum(np.searchsorted(ended, seconds, side="right") - 1, 0)]
            rows.append([comparable_loss(loss, each.problem) for loss in reached])
        return np.ma.masked_invalid(np.log(rows))
