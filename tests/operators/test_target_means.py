"""The feature generator that replaces levels by the mean of the target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit
from support import DEFAULT, engine_on, pipeline, run_trial

from piper_automl.engine.node_parts import Part
from piper_automl.operators.migration import up_to_date

RANDOM = np.random.default_rng(0)
STORES = RANDOM.integers(200, size=2000)
X, OF_STORE = pd.DataFrame({"store": [f"s{each}" for each in STORES]}), RANDOM.integers(2, size=200)[STORES]
WITH_MEANS = pipeline("(N&t)>e", "TargetMeans", "LightGBM", base=DEFAULT)


def made_column(engine):
    plan = engine.fold_plan_of(WITH_MEANS)
    return plan, engine.runner.store[Part.OUTPUT.of(engine.graph(WITH_MEANS, plan)[0].key)][:, 0]


def test_it_learns_all_levels_and_not_only_the_commonest():
    with engine_on(X, OF_STORE, base=DEFAULT) as engine:
        assert (
            run_trial(engine, WITH_MEANS).score
            > 0.9
            > 0.75
            > run_trial(engine, pipeline("N>e", "LightGBM", base=DEFAULT)).score
        )


def test_with_groups_a_training_row_gets_no_mean_from_its_own_group():
    with engine_on(X, OF_STORE, base=DEFAULT, groups=STORES) as engine:
        run_trial(engine, WITH_MEANS)
        _, means = made_column(engine)
    assert np.ptp(means) < 0.1


def test_in_time_a_rows_mean_does_not_depend_on_later_rows():
    def means_after_changing(rows):
        with engine_on(X, OF_STORE ^ np.isin(np.arange(2000), rows), base=DEFAULT, cv=TimeSeriesSplit(2)) as engine:
            run_trial(engine, WITH_MEANS)
            return made_column(engine)[1][400:1000]

    unchanged = means_after_changing([])
    # Flipping two rows of different classes keeps the classes in the same order.
    later, earlier = ([start + np.argmax(OF_STORE[start:] == label) for label in (0, 1)] for start in (1100, 0))
    assert means_after_changing(later) == pytest.approx(unchanged) != means_after_changing(earlier)


def test_a_stored_lightgbm_that_encoded_targets_becomes_this_maker():
    stored = pipeline("N>e", ("LightGBM", {"categories": "target"}), base=DEFAULT)
    assert up_to_date(stored) == WITH_MEANS
