"""Turn the survey's trials into its meta-dataset, and measure how far its labels can be trusted."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from piper_automl.errors import require_integer
from piper_automl.files import read_json, write_json
from piper_automl.grammar import Structure
from piper_automl.stages import project
from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.project import Params, read_csv, run_stage, say, write_csv
from piper_automl.stages.results import Record, read_results
from piper_automl.stages.survey.design import PLAIN, derivations_for, folders_of_samples, groups_of, repeated
from piper_automl.stages.survey.heuristics import learn_costs
from piper_automl.stages.verdict import averaged, chances_to_lead, spearman
from piper_automl.surrogate.surrogate import SHAPE_FEATURES, shape_features


def labels(params: Params) -> None:
    require_integer("survey.best_of", params["survey"]["best_of"], 1)
    datasets = [dataset.name for dataset in read_manifest(project.PORTFOLIO_MANIFEST)]
    rows = meta_dataset(datasets, project.SURVEY, read_json(project.SURVEY_META_FEATURES), params)
    write_csv(project.SURVEY_DATASET, rows)
    agreement = _agreement(repeated(datasets), params["survey"]["best_of"], params)
    metrics = averaged("agreement", agreement) | {"ceiling": round(math.sqrt(max(agreement.mean(), 0)), 5)}
    for best_of in sorted({1, 2, 3, 5, params["survey"]["measure"]["trials"]}):
        metrics[f"agreement_best_of_{best_of}"] = round(_agreement(repeated(datasets), best_of, params).mean(), 5)
    write_json(project.SURVEY_METRICS, metrics | _cost_errors(read_csv(project.SURVEY_DATASET), params))
    say("Two seeds agree with a Spearman of {agreement:.2f}, so the ceiling is {ceiling:.2f}".format(**metrics))


def meta_dataset(
    datasets: Sequence[str], folder: Path, described: Mapping[str, Record], params: Params
) -> pd.DataFrame:
    """One row for each structure on each dataset. `cost` is relative to that of a lone estimator."""
    frames = []
    for dataset in datasets:
        own = _labels(dataset, folder, params["survey"]["best_of"], params)
        own["cost"] /= own["cost"].get(PLAIN, own["cost"].min())
        own[list(SHAPE_FEATURES)] = [shape_features(Structure.parse(text)) for text in own.index]
        own.insert(0, "dataset", dataset)
        frames.append(own.reset_index().assign(**described[dataset]["values"]))
    return pd.concat(frames, ignore_index=True).set_index("dataset").reset_index()


def label_of(trials: Sequence[Record], best_of: int) -> dict[str, float]:
    """The test scores of the trial that validation chooses among `best_of`, as a mean over all such sets of trials."""
    ranked = sorted(trials, key=lambda trial: trial["log_loss"])
    chances = chances_to_lead(len(ranked), best_of)
    scores = {name: float(chances @ [trial[f"test_{name}"] for trial in ranked]) for name in ("log_loss", "accuracy")}
    return scores | {"cost": fmean(trial["cost"] for trial in ranked)}


def _labels(dataset: str, folder: Path, best_of: int, params: Params) -> pd.DataFrame:
    """The mean over the samples. A structure has no label if none of its trials succeeded on one of them."""
    first, *others = (
        _labels_on_a_sample(dataset, each, best_of, params) for each in folders_of_samples(folder, params)
    )
    return (sum(others, first) / (1 + len(others))).reindex(first.index).dropna()


def _labels_on_a_sample(dataset: str, folder: Path, best_of: int, params: Params) -> pd.DataFrame:
    trials = {result["structure"]: result["trials"] for result in read_results(dataset, folder)[1]}
    labelled = {
        structure: label_of(succeeded, best_of)
        for structure in derivations_for(dataset, params)
        if (succeeded := [trial for trial in trials.get(structure, ()) if trial["status"] == "ok"])
    }
    return pd.DataFrame(labelled).T.rename_axis("structure")


def _agreement(datasets: Sequence[str], best_of: int, params: Params) -> pd.Series:
    def of(dataset: str) -> float:
        first, second = (_labels(dataset, each, best_of, params) for each in (project.SURVEY, project.REPEAT))
        return spearman(first["log_loss"], second["log_loss"])

    return pd.Series(map(of, datasets))


def _cost_errors(rows: pd.DataFrame, params: Params) -> dict[str, float]:
    """The median factor by which a cost is missed on left-out datasets, and that of one guess for all structures."""
    measured, predicted = np.log2(rows["cost"]), pd.Series(0.0, rows.index)
    for group in groups_of(list(rows["dataset"].unique()), params):
        left_out = rows["dataset"].isin(group)
        predicted[left_out] = learn_costs(rows[~left_out], params).predict(
            rows.loc[left_out, list(SHAPE_FEATURES)].to_numpy(float)
        )
    guesses = {"cost_error": predicted, "cost_error_of_a_constant": measured.median()}
    return {name: round(2 ** (guess - measured).abs().median(), 3) for name, guess in guesses.items()}


if __name__ == "__main__":
    run_stage(labels)
