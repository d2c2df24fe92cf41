"""Record a few trials and the meta-features of two small tables, which a test recomputes to detect drift.

Run it after raising any `version` in params.yaml.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from piper_automl.stages.datasets import Split, fetch, load_split
from piper_automl.stages.family_labels import FamilyLabels
from piper_automl.stages.grammars import FAMILY_GRAMMAR, PAPER
from piper_automl.stages.labelled_tables import LabelledTable
from piper_automl.stages.paper_labels import PaperLabels
from piper_automl.stages.record.measurement import empty_recording, lacking, measured
from piper_automl.stages.record.stage import candidates_in
from piper_automl.stages.record.tables import ListedTable, SplitTable
from piper_automl.stages.results import Results
from piper_automl.stages.structure_labels import label
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.utils.atomic_writes import write_json

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests/data/canary.json"
STRUCTURE, FAMILY_STRUCTURE = "(t>(N&e))>e", "(N&arithmetic)>scale>linear"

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
FAMILY_LABELS = {"folds": 3, "trials": 5, "random_trials": 4, "trial_timeout": 60}
MEASURES = {
    "general": ["freq_class"],
    "statistical": ["cor", "skewness"],
    "info-theory": ["mut_inf"],
    "landmarking": ["one_nn", "random_node"],
}


def recorded_losses(source: str, target: str | None) -> dict[str, float]:
    """Of the first candidates, on their validation and test rows."""
    rows = SplitTable.of(ListedTable(source, "canary", target), SETTINGS)
    empty = empty_recording("canary", "", "", rows, 0)
    recording = measured(empty, lacking(empty, candidates_in(SETTINGS)), rows, Path("canary.npz"), SETTINGS)
    return {
        f"{number} {pipeline.outline}": float(recording.problem.losses(each.loss_inputs(recording.problem_name)).mean())
        for number, (pipeline, each) in enumerate(recording.by_pipeline.items())
    }


def family_label(source: str, target: str | None) -> dict[str, float]:
    """The validation loss of each trial, and the test loss of the best."""
    rows, settings = (
        SplitTable.of(ListedTable(source, "canary", target), SETTINGS),
        SETTINGS | {"labels": FAMILY_LABELS},
    )
    split = Split(rows.table, rows.table.encoder.features_of(rows.X_test), rows.test_target)
    results = Results(LabelledTable("canary", 0, 0, source, None), FAMILY_GRAMMAR, settings)
    label([FAMILY_STRUCTURE], FamilyLabels(split, settings), results, on_trial=lambda: None)
    result = results.by_structure[FAMILY_STRUCTURE]
    losses = {f"{nth} {trial['steps'][-1][0]}": trial["loss"] for nth, trial in enumerate(result["trials"])}
    return losses | {"test_loss": result["chosen_by"]["loss"]["test_loss"]}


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
        split, table = load_split(dataset, SETTINGS), LabelledTable(dataset.name, 0, 0, dataset.sha256, None)
        results = Results(table, PAPER, SETTINGS)
        label([STRUCTURE], PaperLabels(split, SETTINGS), results, on_trial=lambda: None)
        losses, of_families = recorded_losses(source, target), family_label(source, target)
    result, version = results.by_structure[STRUCTURE], params["meta_features"]["version"]
    for trial in result["trials"]:
        del trial["cost"]
    return {
        "labels": {"version": params["labels"]["version"], "sha256": dataset.sha256, **result},
        "meta_features": {"version": version, **MetaFeatures(version, 80, 10, 10, MEASURES).describe(split.table)},
        "families.labels": {"version": params["families"]["labels"]["version"], **of_families},
        "record.measure": {"version": params["record"]["measure"]["version"], **losses},
    }


if __name__ == "__main__":
    write_json(RECORD, compute())
