"""Replacing a model by students, where none of its own members can be kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from piper_automl.compaction.choosing import chosen
from piper_automl.compaction.departures import of_students
from piper_automl.compaction.outcome import HOW_TO_MEASURE, ROWS_TO_COMPARE_ON, Outcome, features_for, made_of
from piper_automl.compaction.students import multiplied, rows_to_teach_on, students
from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.problems.imitation import growth_of_loss
from piper_automl.tables.made_up import made_up_codes


def distilled(model: Model, small: Model, frame: pd.DataFrame | None, reasons: list[str]) -> Outcome:
    """The students read the columns of the `small` model. `reasons` name what they have to do without."""
    if frame is None and model.summary is None:
        raise PiperError(
            f"To do without {'; '.join(reasons)}, this model has to be distilled, and its file is too old to say what "
            "its rows were like. Give compact some rows, which need no target"
        )
    count = rows_to_teach_on(model) + ROWS_TO_COMPARE_ON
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
    kept, excess = chosen(candidates, departures, small.info.encoder)
    rows = "made-up rows" if frame is None else f"{len(frame)} given rows"
    learners = " and ".join(each.pipeline.steps[-1].operator for each in kept.values())
    sentence = f"Distilled into {learners} on {rows}, to do without {'; '.join(reasons)}"
    growth = growth_of_loss(model.info.problem, excess)
    cost = f"By how far its predictions have moved, the loss grows by {growth:.1%} or more. {HOW_TO_MEASURE}"
    # The teacher's errors and reasons are not the students'.
    small = replace(small, info=replace(small.info, intervals=None, importance={}, importance_rows=0))
    return Outcome(
        made_of(small, list(kept.values()), is_calibrated=False),
        [sentence],
        cost,
    )


def codes_kept(model: Model, small: Model) -> np.ndarray:
    """A mask of the model's codes that are of the small one's columns."""
    names, columns = {each.name for each in small.info.encoder.columns}, model.info.encoder.columns
    return np.repeat([each.name in names for each in columns], [each.code_width for each in columns])
