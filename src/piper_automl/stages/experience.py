"""Choose the pipelines that did well in meta-training: each dataset's best stack, and its best that is no stack."""

import pandas as pd

from piper_automl.files import read_json, write_json
from piper_automl.stages.project import EXPERIENCE, STRUCTURES, Params, run_stage
from piper_automl.stages.results import read_results


def experience(params: Params) -> None:
    """Those come first whose last estimator ranks best over all datasets, as the likeliest to carry over."""
    trials = pd.DataFrame(
        {"dataset": dataset, "structure": result["structure"], "last": trial["steps"][-1][0], **trial}
        for dataset in read_json(STRUCTURES)
        for result in read_results(dataset)[1]
        for trial in result["trials"]
        if trial["status"] == "ok"
    )
    trials["is_stack"] = trials["structure"].str.count("e") > 1
    trials["rank"] = trials.groupby(["dataset", "is_stack"])["accuracy"].rank(pct=True)
    trials["promise"] = trials.groupby(["last", "is_stack"])["rank"].transform("mean")
    best = trials.sort_values(["accuracy", "log_loss"], ascending=[False, True]).drop_duplicates(
        ["dataset", "is_stack"]
    )
    best = best.sort_values(["is_stack", "promise", "dataset"], ascending=[True, False, True])
    write_json(EXPERIENCE, best[["dataset", "structure", "steps"]].to_dict("records"))


if __name__ == "__main__":
    run_stage(experience)
