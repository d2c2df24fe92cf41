"""Record a few trials and the meta-features of two small tables, which a test recomputes to detect drift.

Run it after raising any `version` in params.yaml.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from piper_automl.files import write_json
from piper_automl.stages.datasets import fetch, load_split
from piper_automl.stages.labelling import label
from piper_automl.stages.record.measuring import empty_recording, lacking, measured
from piper_automl.stages.record.stage import candidates_in
from piper_automl.stages.record.tables import Listed, Rows
from piper_automl.stages.results import Results
from piper_automl.stages.trials import Checkpoint
from piper_automl.surrogate.meta_features import MetaFeatures

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests/data/canary.json"
STRUCTURE = "(t>(N&e))>e"

# Fixed here, so that only a change of code moves the canary. The first eight trials try every operator.
SETTINGS = {
    "seed": 0,
    "n_jobs": 1,
    "download": {},
    "split": {"max_rows": 150, "test_share": 0.3},
    "folder": ".",
    "record": {
        "candidates": 18,
        "measure": {"max_rows": 90, "max_test_rows": 40, "rounds_seconds": 600, "timeout": 600},
    },
    "labels": {"operators": "paper", "folds": 3, "trials": 10, "random_trials": 8, "trial_timeout": 60},
}
MEASURES = {
    "general": ["freq_class"],
    "statistical": ["cor", "skewness"],
    "info-theory": ["mut_inf"],
    "landmarking": ["one_nn", "random_node"],
}


def recorded_losses(source: str, target: str | None) -> dict[str, float]:
    """Of the first candidates, on their validation and test rows."""
    rows = Rows.of(Listed(source, "canary", target), SETTINGS)
    empty = empty_recording("canary", "", "", rows, 0)
    recording = measured(empty, lacking(empty, candidates_in(SETTINGS)), rows, Checkpoint("canary", ""), SETTINGS)
    return {
        f"{number} {pipeline.outline}": float(recording.problem.losses(each.loss_inputs(recording.problem_name)).mean())
        for number, (pipeline, each) in enumerate(recording.by_pipeline.items())
    }


def untidy_table() -> pd.DataFrame:
    """What wine lacks: categories with rare and look-alike levels, gaps, a row number, and copies of rows."""
    random, rows = np.random.RandomState(0), 110  # Unlike the newer generators, this one's stream is frozen.
    table = pd.DataFrame(
        {
            "size": random.normal(size=rows).round(3),
            "count": random.poisson(3, rows).astype(float),
            "colour": random.choice(["red", "Red", "green", "blue", "None"], rows),
            "shop": pd.Categorical([f"s{number}" for number in random.geometric(0.15, rows)]),
            "code": pd.Categorical(random.choice(["1", "01", "2", "a", "A", "NA"], rows)),
            "member": random.rand(rows) < 0.4,
        }
    )
    merit = table["size"] + table["member"] + (table["colour"] == "red") + random.normal(0, 0.5, rows)
    table["grade"] = np.array(["low", "middle", "high"])[np.digitize(merit, [0, 1])]
    for name in ("count", "colour", "shop"):
        table.loc[random.rand(rows) < 0.12, name] = None
    table = table.iloc[random.permutation([*range(rows), *range(40)])]
    return table.assign(id=np.arange(len(table))).reset_index(drop=True)


def compute() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        untidy_table().to_parquet(path := Path(folder, "untidy.parquet"))
        return {"wine": parts("sklearn:wine", None), "untidy": parts(str(path), "grade")}


def parts(source: str, target: str | None) -> dict:
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        dataset = fetch(source, target, SETTINGS)
        split, results = load_split(dataset, SETTINGS), Results(dataset, SETTINGS)
        label([STRUCTURE], split, results, SETTINGS, on_trial=lambda: None)
        losses = recorded_losses(source, target)
    result, version = results.by_structure[STRUCTURE], params["meta_features"]["version"]
    for trial in result["trials"]:
        del trial["cost"]
    return {
        "labels": {"version": params["labels"]["version"], "sha256": dataset.sha256, **result},
        "meta_features": {"version": version, **MetaFeatures(version, 80, 10, 10, MEASURES).describe(split.table)},
        "record.measure": {"version": params["record"]["measure"]["version"], **losses},
    }


if __name__ == "__main__":
    write_json(RECORD, compute())
