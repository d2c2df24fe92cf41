"""Judge a grammar's surrogates by how they order the structures of tables that were left out of their training."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from piper_automl.stages import family_forests
from piper_automl.stages.family_forests import FamilyForest, family_forests_in, groups_of_tables
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.project import FAMILY_EVALUATIONS, PAPER_EVALUATION, Params, say, write_csv
from piper_automl.stages.train import LABEL, learn_as_in_paper
from piper_automl.utils.atomic_writes import write_json

_SUMMARY = "Spearman {spearman:.3f}, regret {regret:.4f}, a random choice's {random_regret:.4f}"
# With fewer tables, a point of the learning curve says more about which were drawn than about their number.
_FEWEST_TABLES_IN_CURVE = 3


def evaluate(grammar: GrammarFiles, params: Params) -> None:
    rows, features = read_meta_dataset(grammar)
    if grammar == PAPER:
        _evaluate_paper(rows, features, params)
        return
    forests = family_forests_in(params)
    for name, forest in forests.items():
        own = forest.own_rows(rows)
        judged = _by_table(left_out_predictions(forest, own, params))
        metrics = _metrics(judged, len(own))
        write_csv(FAMILY_EVALUATIONS / name / "by_dataset.csv", judged.reset_index())
        write_json(FAMILY_EVALUATIONS / name / "metrics.json", metrics)
        say(f"{name}, on {len(judged)} tables left out: {_SUMMARY.format(**metrics)}")
    first = next(iter(forests.values()))
    curve = _learning_curve(first, first.own_rows(rows), params)
    write_csv(FAMILY_EVALUATIONS / "learning_curve.csv", curve)
    _plot_of(curve).savefig(FAMILY_EVALUATIONS / "learning_curve.png", dpi=90)


def _evaluate_paper(rows: pd.DataFrame, features: list[str], params: Params) -> None:
    """The paper's forest is judged with one dataset left out at a time."""
    left_out = rows[["dataset", "structure"]].assign(predicted=0.0, measured=rows[LABEL])
    for _, own in rows.groupby("dataset"):
        forest = learn_as_in_paper(rows.drop(own.index), features, params)
        left_out.loc[own.index, "predicted"] = forest.predict(own).round(6)
    judged = _by_table(left_out)
    metrics = _metrics(judged, len(left_out))
    write_csv(PAPER_EVALUATION / "left_out.csv", left_out)
    write_csv(PAPER_EVALUATION / "by_dataset.csv", judged.reset_index())
    write_json(PAPER_EVALUATION / "metrics.json", metrics)
    say(f"Left out: {_SUMMARY.format(**metrics)}")


def left_out_predictions(
    forest: FamilyForest, rows: pd.DataFrame, params: Params, most_tables: int | None = None
) -> pd.DataFrame:
    """Each group of tables is predicted from the others, or from `most_tables` of them.

    What is `measured` is the logarithm of the quality, so a regret is that of a loss over the best structure's.
    """
    left_out = rows[["dataset", "structure"]].assign(predicted=0.0, measured=np.log(rows[family_forests.LABEL]))
    for nth, group in enumerate(groups_of_tables(rows, params)):
        others = np.random.default_rng(nth).permutation(np.setdiff1d(rows["dataset"], group))
        surrogate = forest.learn(rows[rows["dataset"].isin(others[:most_tables])], params)
        is_own = rows["dataset"].isin(group)
        left_out.loc[is_own, "predicted"] = surrogate.predict(rows[is_own]).round(6)
    return left_out


def _by_table(left_out: pd.DataFrame) -> pd.DataFrame:
    judged = {name: judge(own) for name, own in left_out.groupby("dataset", sort=False)}
    return pd.DataFrame(judged).T.rename_axis("dataset")


def judge(own: pd.DataFrame) -> dict[str, float]:
    """Regret is what the first choice loses against the table's best structure, as a mean over all ways to
    break a tie.
    """
    predicted, measured = own["predicted"], own["measured"]
    has_order = predicted.nunique() > 1 and measured.nunique() > 1
    return {
        "spearman": float(predicted.corr(measured, method="spearman")) if has_order else 0.0,
        "regret": measured.max() - measured[predicted == predicted.max()].mean(),
        "random_regret": measured.max() - measured.mean(),
    }


def _metrics(judged: pd.DataFrame, structures: int) -> dict[str, float]:
    errors = judged.sem().round(5).add_suffix("_standard_error")
    return {"datasets": len(judged), "structures": structures, **judged.mean().round(5), **errors}


def _learning_curve(forest: FamilyForest, rows: pd.DataFrame, params: Params) -> pd.DataFrame:
    most = rows["dataset"].nunique() - max(map(len, groups_of_tables(rows, params)))
    points = {
        count: _metrics(_by_table(left_out_predictions(forest, rows, params, count)), len(rows))
        for count in _halvings(most)
    }
    return pd.DataFrame(points).T.drop(columns=["datasets", "structures"]).rename_axis("tables").reset_index()


def _halvings(most: int) -> Iterable[int]:
    counts = (most >> shift for shift in range(most.bit_length()))
    return sorted(count for count in counts if count == most or count >= _FEWEST_TABLES_IN_CURVE)


def _plot_of(curve: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    ranking, regret = figure.subplots(1, 2, sharex=True)
    for axes, name in ((ranking, "spearman"), (regret, "regret")):
        axes.errorbar(curve["tables"], curve[name], curve[f"{name}_standard_error"], marker="o", capsize=3)
        axes.set(xscale="log", xlabel="Tables that the forest learned from")
        axes.set_xticks(curve["tables"], curve["tables"])
        axes.minorticks_off()
    regret.axhline(curve["random_regret"].iloc[0], color="grey", linestyle="--", label="A random choice")
    ranking.set(ylabel="Spearman (more is better)")
    regret.set(ylabel="Regret (less is better)", ylim=(0, None))
    regret.legend()
    figure.suptitle("The family forest on tables left out, with standard errors")
    return figure


if __name__ == "__main__":
    run_stage_of_grammar(evaluate)
