"""A model's constraints in words, and those of them that another model lacks."""

from piper_automl.errors import quoted
from piper_automl.model.info import ModelInfo
from piper_automl.problems.classification import Classification
from piper_automl.tables.frames import same_name


def constraints_in_words(info: ModelInfo) -> list[str]:
    """Return a sentence for each direction and for the exposure, about the outcome that the user meant."""
    directions = info.encoder.monotone
    given = info.settings.parameters.get("monotone") or {}
    is_about_the_last = all(directions.get(name, each) == each for name, each in given.items())
    outcome = "The prediction"
    if isinstance(info.problem, Classification):
        outcome = f"The probability of {info.problem.class_names[is_about_the_last]!r}"
    sentences = []
    for direction, verb in ((1, "falls"), (-1, "rises")):
        wanted = direction if is_about_the_last else -direction
        if names := [name for name, each in directions.items() if each == wanted]:
            sentences.append(f"{outcome} never {verb} with a rise in {quoted(names, len(names))}")
    if info.encoder.exposure is not None:
        sentences.append(f"The prediction is proportional to the exposure {info.encoder.exposure!r}")
    return sentences


def constraints_lacking(info: ModelInfo, wanted: ModelInfo) -> list[str]:
    """Name the columns that `wanted` constrains and `info` does not. A column that is not used obeys any direction."""
    columns = {column.name: column for column in info.encoder.columns}
    lacking = []
    for column in wanted.encoder.columns:
        own = columns.get(column.name) or columns.get(same_name(column.name, columns) or "")
        lacks_direction = column.direction and own and own.direction != column.direction
        if lacks_direction or (column.is_exposure and not (own and own.is_exposure)):
            lacking.append(column.name)
    return lacking
