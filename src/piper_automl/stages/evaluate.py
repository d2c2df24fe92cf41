"""Judge the forest by how it orders the structures of a dataset that it was not trained on."""

import pandas as pd

from piper_automl.files import write_json
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.project import BY_DATASET, LEFT_OUT, METRICS, Params, run_stage, say, write_csv
from piper_automl.stages.train import LABEL, fit_forest


def evaluate(params: Params) -> None:
    rows, features = read_meta_dataset()
    left_out = rows[["dataset", "structure"]].assign(predicted=0.0, measured=rows[LABEL])
    for _, own in rows.groupby("dataset"):
        forest = fit_forest(rows.drop(own.index), features, params)
        left_out.loc[own.index, "predicted"] = forest.predict(own[features].to_numpy(float)).round(6)
    by_dataset = pd.DataFrame({name: judge(own) for name, own in left_out.groupby("dataset", sort=False)}).T
    metrics = {"datasets": len(by_dataset), "structures": len(rows)}
    for name, values in by_dataset.assign(regret_saved=by_dataset["random_regret"] - by_dataset["regret"]).items():
        metrics |= {name: round(values.mean(), 5), f"{name}_standard_error": round(values.sem(), 5)}
    write_csv(LEFT_OUT, left_out)
    write_csv(BY_DATASET, by_dataset.rename_axis("dataset").reset_index())
    write_json(METRICS, metrics)
    say("Left out: Spearman {spearman:.2f}, regret {regret:.4f}, random {random_regret:.4f}".format(**metrics))


def judge(own: pd.DataFrame) -> dict[str, float]:
    """Regret is the accuracy lost against the dataset's best structure. Tied first choices count equally."""
    predicted, measured = own["predicted"], own["measured"]
    has_order = predicted.nunique() > 1 and measured.nunique() > 1
    return {
        "spearman": predicted.corr(measured, method="spearman") if has_order else 0.0,
        "regret": measured.max() - measured[predicted == predicted.max()].mean(),
        "random_regret": measured.max() - measured.mean(),
    }


if __name__ == "__main__":
    run_stage(evaluate)
