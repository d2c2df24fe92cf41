"""How a model was validated, in plain sentences."""

from piper_automl.model.info import ModelInfo
from piper_automl.problems.scorer import Assessment
from piper_automl.validation.split_summary import SplitSummary


def validation_in_words(info: ModelInfo) -> list[str]:
    """Say how the rows were chosen that the model's stored scores are from."""
    scores = info.scores
    if info.lineage:
        return []
    if (splitting := scores.splitting) is None:
        return [_in_an_older_file(info)]
    period = scores.validation and scores.validation.period
    folds = f" in {scores.folds} folds" if scores.folds > 1 else ""
    ways = {
        "shuffled": f"It was validated on shuffled rows{folds}, as if new rows were drawn from the same table",
        "groups": f"It was validated{folds} on whole {_groups(info)} that it was not trained on",
        "splitter": "It was validated on the splits that were given as cv",
    }
    forwards = f"It was validated forwards by {splitting.time!r}{folds}: later rows were predicted from earlier ones"
    forwards += f", {period}" if period else ""
    forwards += f", after a gap of {splitting.gap}" if splitting.gap else ""
    ways |= {"forwards": forwards, "forwards and groups": f"{forwards}, and only in other {_groups(info)}"}
    return [ways[splitting.validation], *_holdout_in_words(splitting, info), *_rows_set_apart(splitting)]


def _in_an_older_file(info: ModelInfo) -> str:
    """The file of an earlier release does not record whether its fit was given groups."""
    if info.training.groups:
        return f"It was validated on whole {_groups(info)} that it was not trained on"
    return "It was validated on shuffled rows, or on whole groups if its fit was given any"


def _groups(info: ModelInfo) -> str:
    return f"groups of {info.training.groups!r}" if info.training.groups else "groups"


def _holdout_in_words(splitting: SplitSummary, info: ModelInfo) -> list[str]:
    if not (info.scores.holdout and splitting.holdout):
        return []
    latest = f"the latest by {splitting.time!r}, {info.scores.holdout.period}"
    ways = {
        "groups": f"whole {_groups(info)}",
        "forwards": latest,
        "forwards and groups": f"{latest}, in {_groups(info)} that it was not trained on",
    }
    return [f"The held-out rows are {ways.get(splitting.holdout, 'a random sample')}"]


def _rows_set_apart(splitting: SplitSummary) -> list[str]:
    counts = (
        (splitting.copies, "rows are copies or near copies of others, and stayed on their side of every split"),
        (splitting.synthetic, "rows were interpolated between others, and were neither fitted on nor scored"),
        (
            splitting.only_train,
            "rows chose the columns from the related tables, so they were trained on and not scored",
        ),
        (splitting.unused, "rows were neither fitted on nor scored, to keep the held-out rows apart"),
    )
    return [f"{count:,} {what}" for count, what in counts if count]


def resampling_in_words(assessment: Assessment) -> str:
    units = " and ".join(assessment.resampled)
    return f"The intervals come from resampling {'' if units == 'rows' else 'whole '}{units}"
