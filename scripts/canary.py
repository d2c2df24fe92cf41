"""Record a few trials and the meta-features of two small tables, which a test recomputes to detect drift.

Run it after raising any `version` in params.yaml.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from piper_automl.engine.engine import Engine
from piper_automl.engine.setup import Setup
from piper_automl.files import write_json
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.stages.datasets import fetch, load_split
from piper_automl.stages.labelling import Labelling, engine_for
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.project import SURVEY
from piper_automl.stages.results import Results
from piper_automl.stages.survey.measure import measure_dataset, results_for
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.validation.folds import plan_folds
from piper_automl.validation.table import Table

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests/data/canary.json"
STRUCTURE = "(t>(N&e))>e"

# Fixed here, so that only a change of code moves the canary. The first eight trials try every operator.
SETTINGS = {
    "seed": 0,
    "n_jobs": 1,
    "download": {},
    "split": {"max_rows": 150, "test_share": 0.3},
    "survey": {
        "measure": {"training_rows": 80, "test_rows": 80, "max_columns": 8, "max_classes": 3}
        | {"folds": 3, "trials": 3, "timeout": 60}
    },
    "labels": {"operators": "paper", "folds": 3, "trials": 10, "random_trials": 8, "trial_timeout": 60},
}
MEASURES = {
    "general": ["freq_class"],
    "statistical": ["cor", "skewness"],
    "info-theory": ["mut_inf"],
    "landmarking": ["one_nn", "random_node"],
}


def losses_of_default_operators(table: Table) -> dict[str, float]:
    """Each at its defaults. A transformer feeds a logistic regression."""
    steps = {operator.name: Step.of(operator.name, operator.defaults) for operator in MEASURED.operators}
    losses = {}
    with Engine(table, plan_folds(table, 3, 0), Setup(MEASURED, "neg_log_loss", 0, 1)) as engine:
        for name, step in steps.items():
            if MEASURED[name].symbol == "t":
                engine.submit(Pipeline(Structure.parse("t>e"), (step, steps["LogisticRegression"])))
            else:
                engine.submit(Pipeline(Structure.parse("N>e"), (step,)))
            losses[name] = -engine.collect().score
    return losses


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
        return {"wine": measured("sklearn:wine", None), "untidy": measured(str(path), "grade")}


def measured(source: str, target: str | None) -> dict:
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        dataset = fetch(source, target, SETTINGS)
        split, results = load_split(dataset, SETTINGS), Results.of_optimize(dataset, SETTINGS)
        with engine_for(split, SETTINGS) as engine:
            Labelling(engine, split, results, SETTINGS).run([STRUCTURE], on_trial=lambda: None)
        surveyed = results_for(dataset, SURVEY, 0, SETTINGS)
        measure_dataset(surveyed, [STRUCTURE], 0, SETTINGS)
    result, version = results.by_structure[STRUCTURE], params["meta_features"]["version"]
    for trial in [*result["trials"], *surveyed.by_structure[STRUCTURE]["trials"]]:
        del trial["cost"]
    return {
        "labels": {"version": params["labels"]["version"], "sha256": dataset.sha256, **result},
        "meta_features": {"version": version, **MetaFeatures(version, 80, 10, 10, MEASURES).describe(split.table)},
        "survey.measure": {"version": params["survey"]["measure"]["version"], **surveyed.by_structure[STRUCTURE]},
        "portfolio.measure": {
            "version": params["portfolio"]["measure"]["version"],
            **losses_of_default_operators(split.table),
        },
    }


if __name__ == "__main__":
    write_json(RECORD, compute())
