"""The target means and counts of all pairs and triples of columns."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.all_combinations import ALL_COMBINATIONS
from piper_automl.operators.generators.keys import group_hashes, hashes_of_each, keys_of
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.problems.classification import Classification
from piper_automl.tables.encoder import Encoder

RANDOM = np.random.default_rng(0)
IDS = pd.DataFrame(RANDOM.geometric(0.15, (6000, 4)).clip(max=25), columns=list("abcd"))


def features_of(ids):
    frame = ids.astype("category")
    return Encoder.learn(frame).features_of(frame)


FIRST_ROWS = features_of(IDS[:100])


def fitted(ids, y, **parameters):
    """It learns from the first 5,000 rows, and gives an output for the others."""
    problem, target = Classification.learn(y)
    examples = Examples(features_of(ids), target, None)
    train, held_out = examples.take(slice(5000)), examples.take(slice(5000, None))
    job = Job(
        ALL_COMBINATIONS.defaults | parameters, [(train, held_out)], problem, 0, Fidelity(), (), lambda: train.features
    )
    fits = ALL_COMBINATIONS.fit(job)
    return [{key.column for key in keys} for keys in fits.models[0].tuples], fits.outputs[0]


def test_each_pair_and_triple_has_the_smoothed_mean_of_the_training_rows():
    y = ((IDS["a"] + IDS["b"] * IDS["c"]) % 2 == 1) ^ (IDS.index % 3 == 0)
    tuples, output = fitted(IDS, y)
    assert sorted(map(sorted, tuples)) == sorted(list(each) for n in (1, 2, 3) for each in combinations("abcd", n))
    prior = y[:5000].mean()
    for columns, means in zip(tuples, output[:, ::2].T, strict=True):
        groups = IDS.groupby(sorted(columns)).ngroup()
        totals = y[:5000].groupby(groups).agg(["sum", "count"]).query("count > 1").reindex(groups[5000:], fill_value=0)
        expected = ((totals["sum"] + prior) / (totals["count"] + 1)).to_numpy()
        # The means are rounded to sixteenths, and may be those of either class.
        assert min(np.abs(means - each).max() for each in (expected, 1 - expected)) <= 1 / 32 + 1e-6


def test_a_combination_that_says_the_same_as_a_part_of_it_is_left_out():
    tuples, _ = fitted(IDS.assign(d=IDS["a"] // 2), IDS["a"] > 5)
    assert {"b", "d"} in tuples and not any({"a", "d"} <= each for each in tuples)


@pytest.mark.parametrize("classes", [2, 9])
def test_the_width_is_bounded_whatever_the_columns_and_classes(classes):
    ids = pd.DataFrame(RANDOM.geometric(0.15, (6000, 30))).add_prefix("id")
    _, output = fitted(ids, np.arange(6000) % classes, columns=50)
    assert 40 < output.shape[1] <= 50


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=4), min_size=1, max_size=6))
def test_tuples_are_hashed_alike_together_and_one_at_a_time(places):
    keys = keys_of(FIRST_ROWS)
    tuples = [[keys[place] for place in each] for each in places]
    assert np.array_equal(group_hashes(FIRST_ROWS, tuples).T, list(hashes_of_each(FIRST_ROWS, tuples)))
