"""Mean rank against time, and each dataset's loss against time."""

import math
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.papers.comparison import ROWS, Comparison, Rows, mean_and_margin
from benchmarks.papers.runs import checkpoints

_COLOURS = colormaps["tab10"].colors
_MARKERS = "os^vDP<>X*"


def plot_ranks(comparison: Comparison, path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    times = checkpoints(comparison.budget)
    for axes, (rows, words) in zip(figure.subplots(1, 2, sharey=True), ROWS.items(), strict=True):
        ranks = [comparison.ranks(rows, seconds) for seconds in times]
        for number, system in enumerate(comparison.systems):
            means = [each[system].mean() for each in ranks]
            axes.plot(times, means, label=system, **_style(number))
            # The intervals stand side by side after the last point, where they hide no line.
            mean, margin = mean_and_margin(ranks[-1][system])
            axes.errorbar(times[-1] * 1.07 ** (number + 2), mean, margin, **_style(number))
        axes.set(xscale="log", xlabel="seconds", title=f"On the {words}")
        _mark_times(axes)
    figure.axes[0].set_ylabel("mean rank (lower is better)")
    figure.supxlabel("The bars are the 95% intervals of the final ranks, across datasets.", fontsize="small")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def plot_losses(comparison: Comparison, rows: Rows, loss_name: str, path: Path) -> None:
    """A line starts when every seed has an answer."""
    times = checkpoints(comparison.budget)
    curves = pd.concat({t: comparison.each_loss(rows, t).groupby("dataset").mean() for t in times})
    answered = pd.concat({t: comparison.each_loss(rows, t).notna().groupby("dataset").all() for t in times})
    by_dataset = curves.where(answered).groupby("dataset")
    columns = 3 if len(by_dataset) in (5, 6, 9) else 4
    lines = math.ceil(len(by_dataset) / columns)
    figure = Figure(figsize=(12, 0.8 + 2.6 * lines), layout="constrained")
    for place, (name, losses) in enumerate(by_dataset, start=1):
        axes = figure.add_subplot(lines, columns, place)
        for number, system in enumerate(comparison.systems):
            axes.plot(times, losses[system], label=system, **_style(number))
        axes.set(xscale="log", title=name)
        if losses.min(axis=None) > 0 and losses.max(axis=None) > 4 * losses.min(axis=None):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_minor_formatter(NullFormatter())
        _mark_times(axes)
    figure.supxlabel("seconds")
    figure.supylabel(f"{loss_name} on the {ROWS[rows]}")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=min(len(comparison.systems), 5), frameon=False)
    figure.savefig(path, dpi=100)


def _style(number: int) -> dict:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4}


def _mark_times(axes: Axes) -> None:
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.grid(alpha=0.25)
