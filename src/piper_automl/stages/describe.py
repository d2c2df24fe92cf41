"""Extract each dataset's meta-features from the rows that were optimized on."""

import math

from piper_automl.files import read_json, write_json
from piper_automl.stages.datasets import load_split, read_manifest, split_fingerprint
from piper_automl.stages.project import META_FEATURES, Params, fingerprint, run_stage, say
from piper_automl.surrogate.meta_features import MetaFeatures


def describe(params: Params, again: bool = False) -> None:
    """A split whose fingerprint the file has is not loaded."""
    recipe = MetaFeatures(**params["meta_features"])
    recipe.check_measures()
    before = read_json(META_FEATURES) if META_FEATURES.exists() and not again else {}
    described = {}
    for dataset in read_manifest():
        settings = fingerprint(split_fingerprint(dataset, params), params["meta_features"])
        entry = before.get(dataset.name, {})
        if entry.get("fingerprint") != settings:
            say(f"Describing {dataset.name}")
            values = recipe.describe(load_split(dataset, params).table)
            entry = {"fingerprint": settings, "values": {k: None if math.isnan(v) else v for k, v in values.items()}}
        described[dataset.name] = entry
    write_json(META_FEATURES, described)


if __name__ == "__main__":
    run_stage(describe)
