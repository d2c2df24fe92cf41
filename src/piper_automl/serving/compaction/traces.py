"""Removing what a model records of single training rows, and does not need in order to predict."""

import re
from dataclasses import replace

from piper_automl.model.model import Model
from piper_automl.model.training_rows import without_row_hashes
from piper_automl.serving.compaction.members import with_changed_models

# This finds the text of an operator's exception, in a trial's reason or in a warning that repeats it.
_QUOTED_ERROR = re.compile(r"( raised \w+): .*", re.DOTALL)


def without_traces(model: Model) -> Model:
    """The copy predicts the same, without the rows' hashes and errors, the columns' extremes and exceptions' texts.

    An exception of any operator may quote the value that it could not take.
    """
    history = model.info.history
    trials = [replace(each, reason=each.reason and _QUOTED_ERROR.sub(r"\1", each.reason)) for each in history.trials]
    warnings = tuple(_QUOTED_ERROR.sub(r"\1", each) for each in model.info.warnings)
    model = model.with_info(history=replace(history, trials=tuple(trials)), warnings=warnings)
    pipeline = with_changed_models(model.pipeline, lambda each: each.without_traces())
    return without_row_hashes(replace(model, pipeline=pipeline))
