"""What made a variant's surrogate. The champion keeps this, since it can outlast its tables and its variant."""

from dataclasses import asdict

from piper_automl.stages import project
from piper_automl.stages.project import Params, file_hash
from piper_automl.stages.survey.heuristics import Variant
from piper_automl.surrogate.loading import FILE_NAME


def settings_of(name: str, params: Params) -> Params:
    """Those in effect, with the hash of the meta-dataset that the variant learns from."""
    variant, learns_from = Variant.named(name, params), project.SURVEY_DATASET
    settings = asdict(variant) | {"features": " ".join(variant.features)}
    if variant.model == "paper":
        settings, learns_from = settings | {"features": "counts table", "label": "accuracy"}, project.META_DATASET
    elif variant.search is None and not (project.VARIANTS / name / FILE_NAME).exists():
        settings = {"model": variant.model}  # A baseline has no features and no label.
    return settings | {
        "meta_dataset_sha256": file_hash(learns_from),
        "seed": params["seed"],
        "survey": params["survey"],
    }
