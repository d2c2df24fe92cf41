"""Extract each dataset's meta-features from the rows that were optimized on."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from piper_automl.files import read_json, write_json
from piper_automl.stages.datasets import Dataset, Split, load_split, read_manifest, split_fingerprint
from piper_automl.stages.project import META_FEATURES, Params, fingerprint, run_stage, say
from piper_automl.surrogate.meta_features import MetaFeatures


def describe(params: Params, again: bool = False) -> None:
    fingerprints = {dataset: split_fingerprint(dataset, params) for dataset in read_manifest()}
    describe_splits(fingerprints, partial(load_split, params=params), META_FEATURES, params, again)


def describe_splits(
    fingerprints: Mapping[Dataset, str], load: Callable[[Dataset], Split], path: Path, params: Params, again: bool
) -> None:
    """A split whose fingerprint the file has is not loaded."""
    recipe = MetaFeatures(**params["meta_features"])
    recipe.check_measures()
    before = read_json(path) if path.exists() and not again else {}
    described = {}
    for dataset, of_split in fingerprints.items():
        settings = fingerprint(of_split, params["meta_features"])
        entry = before.get(dataset.name, {})
        if entry.get("fingerprint") != settings:
            say(f"Describing {dataset.name}")
            values = recipe.describe(load(dataset).table)
            entry = {"fingerprint": settings, "values": {k: None if math.isnan(v) else v for k, v in values.items()}}
        described[dataset.name] = entry
    write_json(path, described)


if __name__ == "__main__":
    run_stage(describe)
