"""Build a grammar's meta-dataset: one row for each structure on each table, with its labels and features."""

import math
from typing import Any

import pandas as pd

from piper_automl.grammar import Structure
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.labelled_tables import labelled_tables
from piper_automl.stages.project import Params, read_csv, say, write_csv
from piper_automl.stages.results import Results
from piper_automl.stages.trials import Entry
from piper_automl.surrogate.family_surrogate import feature_rows, with_problem
from piper_automl.surrogate.paper_features import STRUCTURAL_FEATURES, structural_features
from piper_automl.utils.atomic_writes import read_json

# Every other column of a meta-dataset is a feature.
NOT_FEATURES = (
    *("dataset", "structure", "cost"),
    *("shared", "accuracy", "log_loss", "validation_accuracy"),
    *("problem", "is_core", "quality", "test_loss"),
)
# It is added to a classifier's loss, so that a table that is nearly solved decides nothing.
_LEAST_CLASSIFICATION_LOSS = 0.001


def features(grammar: GrammarFiles, params: Params) -> None:
    sampled, described, parts = read_json(grammar.structures), read_json(grammar.meta_features), []
    shared = set.intersection(*map(set, sampled.values()))
    for table in (each for each in labelled_tables(grammar, params) if each.name in sampled):
        known = Results(table, grammar, params).by_structure
        results = [known[structure] for structure in sampled[table.name] if structure in known]
        for failed in (each for each in results if not each["chosen_by"]):
            say(f"{table.name}: leaving out {failed['structure']}, none of whose trials succeeded")
        if results := [each for each in results if each["chosen_by"]]:
            names = pd.DataFrame({"dataset": table.name, "structure": [each["structure"] for each in results]})
            description = described[table.name]
            rows = _of_paper(results, description, shared) if grammar == PAPER else _of_families(results, description)
            parts.append(names.join(rows))
    write_csv(grammar.meta_dataset, pd.concat(parts))


def _of_paper(results: list[Entry], description: Params, shared: set[str]) -> pd.DataFrame:
    def row(result: Entry) -> dict[str, Any]:
        chosen, shape = result["chosen_by"], structural_features(Structure.parse(result["structure"]))
        return {
            "shared": result["structure"] in shared,
            "accuracy": chosen["accuracy"]["test_accuracy"],
            "log_loss": chosen["log_loss"]["test_log_loss"],
            "validation_accuracy": result["trials"][chosen["accuracy"]["trial"]]["accuracy"],
            "cost": _mean_cost(result),
            **dict(zip(STRUCTURAL_FEATURES, shape, strict=True)),
            **_values_in(description),
        }

    return pd.DataFrame(map(row, results))


def _of_families(results: list[Entry], description: Params) -> pd.DataFrame:
    """The loss is 1 - AUC for two classes, the log loss for more, and the RMSE in regression."""
    problem, tested = description["problem"], [each["chosen_by"]["loss"] for each in results]
    losses = pd.Series([comparable_loss(each.get("test_auc_loss", each["test_loss"]), problem) for each in tested])
    labels = {"problem": problem, "is_core": description["is_core"], "quality": losses.min() / losses}
    labels |= {"test_loss": losses, "cost": list(map(_mean_cost, results))}
    structures = [Structure.parse(each["structure"]) for each in results]
    return pd.DataFrame(labels).join(feature_rows(structures, with_problem(_values_in(description), problem)))


def comparable_loss(loss: float, problem: str) -> float:
    """Adjust a loss so that ratios of it are meaningful even where it is nearly zero."""
    return loss + _LEAST_CLASSIFICATION_LOSS if problem == "classification" else max(loss, math.ulp(1))


def _values_in(description: Params) -> dict[str, float]:
    return {name: math.nan if value is None else value for name, value in description["values"].items()}


def _mean_cost(result: Entry) -> float:
    return float(sum(trial["cost"] for trial in result["trials"]) / len(result["trials"]))


def read_meta_dataset(grammar: GrammarFiles) -> tuple[pd.DataFrame, list[str]]:
    """Return the meta-dataset, and the names of its feature columns."""
    rows = read_csv(grammar.meta_dataset)
    return rows, [name for name in rows.columns if name not in NOT_FEATURES]


if __name__ == "__main__":
    run_stage_of_grammar(features)
