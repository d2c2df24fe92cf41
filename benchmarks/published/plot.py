"""Each dataset's losses over AutoGluon's published one, on a line of its own."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.panel.figures import LEVEL
from benchmarks.published.datasets import DATASETS
from benchmarks.published.figures import KINDS, is_often_measured
from benchmarks.published.runs import FOREST, MINUTE, TEN_SECONDS

_STYLES = {
    MINUTE.label: {"marker": "o", "color": "#0072b2", "zorder": 5},
    TEN_SECONDS.label: {"marker": "o", "facecolors": "none", "edgecolors": "#0072b2", "zorder": 4},
    FOREST.label: {"marker": "x", "color": "#777777", "s": 22, "zorder": 2},
}
# A ratio beyond these is drawn at the edge, or one far off would squeeze the others together.
_LEAST, _MOST = 2 / 3, 2
_TICKS = {_LEAST: "≤ 0.67", 0.8: "0.8", 0.9: "0.9", 1: "1", 1.1: "1.1", 1.25: "1.25", 1.5: "1.5", _MOST: "≥ 2"}


def draw(ratios: pd.DataFrame, path: Path) -> None:
    groups = dict(list(ratios.sort_values(list(_STYLES)).groupby(DATASETS.problem)))
    figure = Figure(figsize=(9, 2 + 0.22 * len(ratios)), layout="constrained")
    heights = [len(each) for each in groups.values()]
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (problem, own) in zip(panels, groups.items(), strict=True):
        _draw_panel(axes, own)
        axes.set_title(KINDS[problem], loc="left", fontweight="bold")
    panels[-1].set_xlabel(
        "Loss over AutoGluon 1.0's published loss after four hours on eight cores. Less is better.\n"
        "Within the band, the two are level. * marks the datasets that PIPER was often measured on.",
        fontsize=9,
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def _draw_panel(axes: Axes, ratios: pd.DataFrame) -> None:
    axes.axvspan(2 - LEVEL, LEVEL, color="#e4e4e4", zorder=0)
    for label, style in _STYLES.items():
        axes.scatter(ratios[label].clip(_LEAST, _MOST), range(len(ratios)), label=label, **style)
    axes.set(xscale="log", xlim=(_LEAST / 1.03, _MOST * 1.03), ylim=(len(ratios) - 0.4, -0.6))
    axes.minorticks_off()
    axes.set_xticks(list(_TICKS), _TICKS.values())
    names = ratios.index.where(~is_often_measured(ratios.index), ratios.index + " *")
    axes.set_yticks(range(len(ratios)), names, fontsize=8)
    axes.grid(alpha=0.25)
