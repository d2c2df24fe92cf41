"""Extract the meta-features of the rows that the survey trained on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from piper_automl.stages.datasets import Dataset, read_manifest
from piper_automl.stages.describe import describe_splits
from piper_automl.stages.project import PORTFOLIO_MANIFEST, SURVEY_META_FEATURES, Params, fingerprint, run_stage
from piper_automl.stages.survey.design import split_for


def describe(params: Params, again: bool = False) -> None:
    describe_datasets(read_manifest(PORTFOLIO_MANIFEST), SURVEY_META_FEATURES, params, again)


def describe_datasets(datasets: Sequence[Dataset], path: Path, params: Params, again: bool = False) -> None:
    seed, settings = params["seed"], params["survey"]["measure"]
    fingerprints = {dataset: fingerprint(dataset.sha256, seed, settings) for dataset in datasets}
    describe_splits(fingerprints, partial(split_for, seed=seed, params=params), path, params, again)


if __name__ == "__main__":
    run_stage(describe)
