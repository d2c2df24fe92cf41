"""`gap` leaves time between the training rows and those that are scored."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from shop import cheap, days
from sklearn.model_selection import KFold
from support import info_of

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.problems.regression_scores import regression_for
from piper_automl.validation.folds import one_holdout, plan_folds
from piper_automl.validation.inputs import Inputs

DAY = 86400
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"at": days(np.repeat(range(0, 140, 7), 10)), "size": RANDOM.normal(size=200)})
y = X["size"] + RANDOM.normal(0, 0.1, 200)


@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize("gap", [1, 7, 8, 28])
def test_every_split_leaves_the_gap_and_no_more(gap, has_groups):
    inputs = Inputs(X, y, partial(regression_for, scoring="r2"), groups=np.arange(200) % 10 if has_groups else None)
    inputs.order_by("at", has_own_splits=False)
    inputs.leave_gap(f"{gap}D")
    inputs.hold_out(0.2, seed=0)
    table = inputs.prepared(None)
    splits = [(inputs.timeline.times[inputs.available], inputs.timeline.times[inputs.held])]
    for plan in (*plan_folds(table, 2, 0), one_holdout(table, 5, 0)):
        times = table.timeline.times[plan.rows]
        # Rows that all lie within the gap of each other can only be shuffled.
        inner = plan.inner if not len(plan.inner[-1][1]) else ()
        splits += [(times[train], times[valid]) for train, valid in (*plan.final, *inner) if len(valid)]
    assert len(splits) > 4
    assert {(scored.min() - trained.max()) / DAY for trained, scored in splits} == {7 * np.ceil(gap / 7)}


def test_the_fit_records_it_and_the_last_known_value_is_one_from_before_the_gap(tmp_path):
    trend = pd.Series(np.repeat(np.arange(20.0), 10))
    model = cheap(PiperRegressor, gap=pd.Timedelta("21D"), holdout=0.2).fit(X, trend)
    scores = info_of(model).scores
    assert (scores.splitting.gap, scores.splitting.unused) == ("21 days", 20)
    assert scores.holdout.last_known["neg_mean_absolute_error"] == pytest.approx(-3)
    model.save(tmp_path / "model.piper")
    assert pd.Timedelta(load(tmp_path / "model.piper").gap) == pd.Timedelta("21D")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gap": "200D"}, "leave none to validate on after the gap"),
        ({"gap": "200D", "holdout": 0.2}, "after the gap leaves 0 of 200 rows to fit on"),
        ({"gap": 28}, "gap needs a unit"),
        ({"gap": "soon"}, "gap must be a length of time"),
        ({"gap": "7D", "time": "size"}, "gap must be a plain number"),
        ({"gap": "7D", "time": None}, "A gap needs rows of several times"),
        ({"gap": "7D", "cv": KFold(2)}, "With a gap, cv must be a number"),
    ],
)
def test_a_gap_that_cannot_be_left_is_an_error(parameters, message):
    with pytest.raises(PiperError, match=message):
        cheap(PiperRegressor, **parameters).fit(X, y)
