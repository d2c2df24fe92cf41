"""How the heuristics and the baselines compare: as figures, as a table and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from piper_automl.stages.mean_ratio import MeanRatio
from piper_automl.stages.project import HEURISTICS, PORTFOLIO, Params
from piper_automl.stages.replay.left_out_groups import BASELINES, LOSSES, read_losses
from piper_automl.stages.replay.listed_heuristics import heuristics_in

# A mean ratio of losses within 2% cannot be told from chance.
_CLEARLY_BEHIND = 1.02
# The budgets that the manual quotes get metrics of their own.
_QUOTED_SECONDS = (10, 60)
_STYLES_OF_BASELINES = {"portfolio": ("black", "-"), "random": ("grey", ":"), "oracle": ("grey", "--")}


@dataclass(frozen=True)
class ReplayComparison:
    """For each heuristic and baseline, the logarithms of its test losses, by table and seconds of search."""

    log_losses: dict[str, pd.DataFrame]

    @classmethod
    def read(cls, params: Params) -> "ReplayComparison":
        paths = {name: HEURISTICS / name / LOSSES for name in heuristics_in(params)}
        paths |= {baseline: PORTFOLIO / f"{baseline}.csv" for baseline in BASELINES}
        return cls({name: read_losses(path).map(np.log) for name, path in paths.items()})

    @property
    def ranked(self) -> list[str]:
        """The heuristics, the best first. If all are clearly behind the fixed order, "portfolio" leads the list."""
        ratios = {name: self.metrics(name)["loss_ratio"] for name in self.log_losses if name not in BASELINES}
        return ["portfolio"] * (min(ratios.values()) > _CLEARLY_BEHIND) + sorted(ratios, key=ratios.__getitem__)

    def metrics(self, name: str) -> dict[str, float]:
        return {key: round(float(np.exp(each.mean())), 4) for key, each in self._log_ratios(name).items()}

    def table(self) -> pd.DataFrame:
        """Each ratio with its 95% interval."""
        lines = {
            name: {key: str(MeanRatio.of(each)) for key, each in ratios.items()}
            for name in [*self.ranked, *BASELINES]
            for ratios in [self._log_ratios(name)]
        }
        return pd.DataFrame(lines).T.rename_axis("heuristic")

    def figure(self, names: Sequence[str]) -> Figure:
        """Plot how the loss falls, and below that the paired differences, whose intervals are far narrower."""
        portfolio = self.log_losses["portfolio"]
        seconds, figure = portfolio.columns, Figure(figsize=(7, 7), layout="constrained")
        above, below = figure.subplots(2, sharex=True)
        for name in dict.fromkeys([*names, *BASELINES]):
            color, style = _STYLES_OF_BASELINES.get(name, (None, "-"))
            for axes, relative in (
                (above, self.log_losses[name].sub(portfolio[seconds[-1]], axis="index")),
                (below, self.log_losses[name] - portfolio),
            ):
                mean, low, high = np.transpose([MeanRatio.of(relative[each]) for each in seconds])
                (line,) = axes.plot(seconds, mean, style, color=color, marker=".", label=name)
                if name in names:
                    axes.fill_between(seconds, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        above.set(ylabel=f"Test loss over the portfolio's at {seconds[-1]:g} s")
        above.set_title(f"Replays on {len(portfolio)} datasets left out, with 95% intervals")
        above.legend()
        below.set(xscale="log", xlabel="Seconds of search", ylabel="Over the portfolio's at the same time")
        below.set_xticks(seconds, [f"{each:g}" for each in seconds])
        below.minorticks_off()
        return figure

    def _log_ratios(self, name: str) -> dict[str, pd.Series]:
        """Compare with the portfolio's loss, as a mean over all the budgets and at some of them."""
        ratios = self.log_losses[name] - self.log_losses["portfolio"]
        quoted = [each for each in _QUOTED_SECONDS if each in ratios.columns] or ratios.columns[-1:]
        return {"loss_ratio": ratios.mean(axis="columns"), **{f"loss_ratio_{each:g}s": ratios[each] for each in quoted}}
