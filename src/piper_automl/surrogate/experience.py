"""The pipelines that did well in meta-training, as the `experience` stage left them in the package."""

from functools import cache
from pathlib import Path

from piper_automl.files import read_json
from piper_automl.operators.pipeline import Pipeline


@cache
def load_experience() -> tuple[Pipeline, ...]:
    entries = read_json(Path(__file__).with_suffix(".json"))
    return tuple(Pipeline.from_data(entry["structure"], entry["steps"]) for entry in entries)
