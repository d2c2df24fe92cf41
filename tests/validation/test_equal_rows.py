"""Rows with equal features, of which a few have another target."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from piper_automl.problems.classification import Classification
from piper_automl.validation.folds import plan_folds
from piper_automl.validation.inputs import Inputs


@settings(max_examples=5, derandomize=True)
@given(st.integers(0, 1000))
def test_copies_stay_together_whatever_their_target(seed):
    """Parted by their target, a row's twins in the training rows would always have the other one."""
    random = np.random.default_rng(seed)
    basket = random.integers(300, size=1500)
    X = pd.DataFrame(random.normal(size=(300, 3))[basket], columns=["price", "weight", "size"])
    is_fraud = (basket < 30) ^ (random.random(1500) < 0.008)
    assert (pd.Series(is_fraud).groupby(basket).nunique() > 1).any()
    inputs = Inputs(X, is_fraud, Classification.learn)
    inputs.hold_out(0.3, seed)
    assert not np.isin(basket[inputs.held], basket[inputs.available]).any()
    table = inputs.prepared(None)
    for train, valid in plan_folds(table, 5, seed)[0].final:
        assert not np.isin(basket[table.positions[valid]], basket[table.positions[train]]).any()
