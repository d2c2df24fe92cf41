"""The table stays typed until an operator asks for a form, and every form says the same."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import orders_table

from piper_automl.problems.classification import Classification
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import DenseFeatures, Features, Kind
from piper_automl.validation.inputs import Inputs

RANDOM = np.random.default_rng(0)
ORDERS = orders_table(400).assign(
    size=RANDOM.choice(["S", "M", "L", None], 400), weight=np.where(RANDOM.random(400) < 0.1, np.nan, 1.5)
)
ENCODER = Encoder.learn(ORDERS)
UNTYPED = ENCODER.features_of(ORDERS)
TYPED = ENCODER.features(ENCODER.typed_codes(ORDERS), ORDERS)
LONG = 100_000


@pytest.fixture(scope="module")
def long_table():
    noise = RANDOM.normal(size=LONG)
    columns = {
        "plain": np.where(noise > 2, np.nan, noise),
        "far": 1e9 + noise,
        "clusters": 1e9 * (noise > 0) + RANDOM.random(LONG),
        "account": RANDOM.integers(10**9, size=LONG),
        "serial": 10**9 + RANDOM.integers(1000, size=LONG),
        "unknown as a code": np.where(noise > 2, 999_999_999, noise),
        "shop": pd.Categorical(RANDOM.choice([f"s{each}" for each in range(300)], LONG)),
    }
    return Inputs(pd.DataFrame(columns), noise > 0, Classification.learn).prepared(None)


@given(st.lists(st.integers(0, 299), max_size=20), st.integers(0, 100), st.integers(0, 20))
def test_any_rows_of_the_typed_table_are_those_of_the_whole(rows, start, stop):
    taken = TYPED.take(slice(start, start + 300)).take(np.array(rows, int)).take(slice(stop))
    wanted = start + np.array(rows, int)[:stop]
    assert len(taken) == len(wanted)
    assert np.array_equal(taken.dense, UNTYPED.dense[wanted])
    assert np.array_equal(taken.values("customer"), UNTYPED.values("customer")[wanted])
    assert np.array_equal(taken.texts("review"), UNTYPED.texts("review")[wanted])
    assert np.array_equal(taken.values("shipped"), UNTYPED.values("shipped")[wanted], equal_nan=True)


def test_the_coded_form_is_the_dense_one_with_a_column_for_each_category():
    assert {Kind.TEXT, Kind.DATE, Kind.CATEGORY, Kind.NUMBER} == {block.kind for block in TYPED.blocks}
    assert TYPED.coded.shape[1] < TYPED.width - 50
    assert np.array_equal(TYPED.coded, DenseFeatures(UNTYPED.dense, UNTYPED.blocks).coded)


def test_a_pickled_table_keeps_rare_categories_and_texts():
    restored = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(TYPED))))
    assert len(np.unique(restored.values("customer"))) == ORDERS["customer"].nunique() > 50
    assert restored.texts("review").tolist() == ORDERS["review"].fillna("").tolist()
    assert np.array_equal(restored.dense, UNTYPED.dense)


def test_a_long_table_keeps_single_precision_only_where_no_difference_is_lost(long_table):
    centres = {column.name: column.centre for column in long_table.encoder.columns}
    assert centres["plain"] == 0
    assert centres["far"] == pytest.approx(1e9, abs=1) and centres["serial"] == pytest.approx(1e9, abs=1000)
    assert centres["clusters"] is centres["account"] is centres["unknown as a code"] is None
    assert long_table.codes.nbytes == LONG * (3 * 4 + 3 * 8 + 1)
    codes = long_table.codes[:]
    numbers = long_table.given_frame.iloc[:, :6].to_numpy(float)
    np.testing.assert_allclose(codes[:, :2], numbers[:, :2], rtol=0, atol=1e-6)
    assert np.array_equal(codes[:, 2:6], numbers[:, 2:])


@pytest.mark.parametrize("rows", [slice(7, 8), slice(500)])
def test_new_rows_are_rounded_as_the_training_rows_were(long_table, rows):
    assert np.array_equal(long_table.encoder.codes(long_table.cells(rows)), long_table.codes[rows], equal_nan=True)


def test_joining_features_and_taking_rows_copies_no_cell(long_table):
    table = long_table.features()
    generated = Features.of_numbers("generated", np.ones((LONG, 8)))
    tracemalloc.start()
    joined = Features.side_by_side([table, generated]).take(slice(1000, LONG))
    some = joined.take(np.array([0, 5])).dense
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < LONG
    assert np.array_equal(some, np.hstack([table.take(np.array([1000, 1005])).dense, np.ones((2, 8))]))
