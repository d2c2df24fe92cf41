"""Replacing a model by students, where none of its own members can be kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.serving.compaction.choosing import chosen
from piper_automl.serving.compaction.departures import of_students
from piper_automl.serving.compaction.outcome import ROWS_TO_COMPARE_ON, CompactedPipeline, features_for, made_of
from piper_automl.serving.compaction.students import multiplied, students
from piper_automl.tables.synthetic_rows import made_up_codes


def distilled(
    model: Model, small: Model, frame: pd.DataFrame | None, reasons: list[str], lessons: int
) -> CompactedPipeline:
    """The students learn from `lessons` rows, and read the columns of the `small` model.

    `reasons` name what they have to do without.
    """
    if frame is None and model.summary is None:
        raise PiperError(
            f"To do without {'; '.join(reasons)}, this model has to be distilled, and its file is too old to say what "
            "its rows were like. Give compact some rows, which need no target"
        )
    count = lessons + ROWS_TO_COMPARE_ON
    given = None if frame is None else multiplied(frame, count)
    predictions = model.pipeline.predict(features_for(model, given, count))
    if given is None:
        codes = made_up_codes(model.info.encoder, model.summary, count)
        features = small.info.encoder.features(codes[:, codes_kept(model, small)])
    else:
        features = small.info.encoder.features_of(given)
    taught, tried = slice(-ROWS_TO_COMPARE_ON), slice(-ROWS_TO_COMPARE_ON, None)
    candidates = list(students(model.pipeline.problem, features.take(taught), predictions[taught]))
    departures = of_students(model, candidates, features.take(tried), predictions[tried])
    kept = chosen(candidates, departures, small.info.encoder)
    rows = "synthetic rows" if frame is None else f"{len(frame)} given rows"
    learners = " and ".join(each.pipeline.steps[-1].operator for each in kept.values())
    sentence = f"Distilled into {learners} on {rows}, to do without {'; '.join(reasons)}"
    # The teacher's errors and reasons are not the students'.
    small = replace(small, info=replace(small.info, intervals=None, importance=None))
    return CompactedPipeline(made_of(small, list(kept.values()), is_calibrated=False), [sentence])


def codes_kept(model: Model, small: Model) -> np.ndarray:
    """A mask of the model's codes that are of the small one's columns."""
    names, columns = {each.name for each in small.info.encoder.columns}, model.info.encoder.columns
    return np.repeat([each.name in names for each in columns], [each.code_width for each in columns])
