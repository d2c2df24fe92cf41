"""Build the meta-dataset: one row for each structure on each dataset, with its labels and features."""

from typing import Any

import pandas as pd

from piper_automl.files import read_json
from piper_automl.grammar import Structure
from piper_automl.stages.project import (
    META_DATASET,
    META_FEATURES,
    STRUCTURES,
    Params,
    read_csv,
    run_stage,
    say,
    write_csv,
)
from piper_automl.stages.results import read_results
from piper_automl.stages.trials import Entry
from piper_automl.surrogate.structural import STRUCTURAL_FEATURES, structural_features

# Every other column of the meta-dataset is a feature.
NOT_FEATURES = ("dataset", "structure", "shared", "accuracy", "log_loss", "validation_accuracy", "cost")


def features(params: Params) -> None:
    sampled, described = read_json(STRUCTURES), read_json(META_FEATURES)
    shared = set.intersection(*map(set, sampled.values()))
    rows = []
    for dataset, structures in sampled.items():
        results = {result["structure"]: result for result in read_results(dataset)[1]}
        for structure in structures:
            if not results[structure]["chosen_by"]:
                say(f"{dataset}: leaving out {structure}, none of whose trials succeeded")
                continue
            shape = dict(zip(STRUCTURAL_FEATURES, structural_features(Structure.parse(structure)), strict=True))
            names = {"dataset": dataset, "structure": structure, "shared": structure in shared}
            rows.append(names | _labels(results[structure]) | shape | described[dataset]["values"])
    write_csv(META_DATASET, pd.DataFrame(rows))


def _labels(result: Entry) -> dict[str, Any]:
    chosen, trials = result["chosen_by"], result["trials"]
    return {
        "accuracy": chosen["accuracy"]["test_accuracy"],
        "log_loss": chosen["log_loss"]["test_log_loss"],
        "validation_accuracy": trials[chosen["accuracy"]["trial"]]["accuracy"],
        "cost": sum(trial["cost"] for trial in trials) / len(trials),
    }


def read_meta_dataset() -> tuple[pd.DataFrame, list[str]]:
    """The meta-dataset, and the names of its feature columns."""
    rows = read_csv(META_DATASET)
    return rows, [name for name in rows.columns if name not in NOT_FEATURES]


if __name__ == "__main__":
    run_stage(features)
