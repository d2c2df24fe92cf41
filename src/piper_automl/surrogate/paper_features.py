"""The paper's features of a structure."""

from piper_automl.grammar import Structure

_COUNTED = {"transformers": "t", "estimators": "e", "pipes": ">", "unions": "&"}
STRUCTURAL_FEATURES = ("length", "width", *_COUNTED)


def structural_features(structure: Structure) -> tuple[int, ...]:
    return structure.length, structure.width, *map(structure.count, _COUNTED.values())
