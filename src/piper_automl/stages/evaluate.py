"""Judge the paper's forest by how it orders the structures of each dataset, leaving that one out of training."""

import pandas as pd

from piper_automl.files import write_json
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.project import PAPER_VERDICT, Params, run_stage, say, write_csv
from piper_automl.stages.train import LABEL, learn_as_in_paper


def evaluate(params: Params) -> None:
    rows, features = read_meta_dataset()
    left_out = rows[["dataset", "structure"]].assign(predicted=0.0, measured=rows[LABEL])
    for _, own in rows.groupby("dataset"):
        forest = learn_as_in_paper(rows.drop(own.index), features, params)
        left_out.loc[own.index, "predicted"] = forest.predict(own).round(6)
    judged = pd.DataFrame({name: judge(own) for name, own in left_out.groupby("dataset", sort=False)}).T
    metrics = {**judged.mean().round(5), **judged.sem().round(5).add_suffix("_standard_error")}
    write_csv(PAPER_VERDICT / "left_out.csv", left_out)
    write_csv(PAPER_VERDICT / "by_dataset.csv", judged.rename_axis("dataset").reset_index())
    write_json(PAPER_VERDICT / "metrics.json", {"datasets": len(judged), "structures": len(left_out), **metrics})
    say("Left out: Spearman {spearman:.3f}, regret {regret:.4f}, random {random_regret:.4f}".format(**metrics))


def judge(own: pd.DataFrame) -> dict[str, float]:
    """Regret is what is lost against the dataset's best structure, as a mean over all ways to break a tie."""
    predicted, measured = own["predicted"], own["measured"]
    has_order = predicted.nunique() > 1 and measured.nunique() > 1
    return {
        "spearman": float(predicted.corr(measured, method="spearman")) if has_order else 0.0,
        "regret": measured.max() - measured[predicted == predicted.max()].mean(),
        "random_regret": measured.max() - measured.mean(),
    }


if __name__ == "__main__":
    run_stage(evaluate)
