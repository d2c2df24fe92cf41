"""The plots of a variant's run. Their scales are fixed, so that runs can be compared side by side."""

from matplotlib.figure import Figure

from piper_automl.stages.verdict import Verdict


def spearman_by_dataset(name: str, verdict: Verdict) -> Figure:
    values = verdict.by_dataset["spearman"][::-1]
    figure = Figure(figsize=(6.5, 1.5 + 0.17 * len(values)), layout="constrained")
    axes = figure.subplots()
    axes.barh(values.index, values)
    axes.axvline(values.mean(), color="black", linestyle="--", label=f"mean {values.mean():.2f}")
    axes.set(xlim=(-1, 1), ylim=(-1, len(values)), xlabel="Spearman within the left-out dataset", title=name)
    axes.tick_params(axis="y", labelsize=8)
    axes.legend(loc="lower left")
    return figure


def predicted_and_measured(name: str, verdict: Verdict) -> Figure:
    ranks = verdict.left_out.groupby("dataset")[["predicted", "measured"]].rank(pct=True)
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(ranks["predicted"], ranks["measured"], s=40, alpha=0.2, linewidths=0)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.03), title=name)
    axes.set(xlabel="Predicted rank within a dataset (1 is best)", ylabel="Measured rank")
    return figure
