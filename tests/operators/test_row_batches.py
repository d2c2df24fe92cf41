"""On a long table, operators work in batches of rows, which must not show in their results."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import DEFAULT

from piper_automl.operators.batches import row_batches
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.problems.classification import Classification
from piper_automl.validation.inputs import Inputs

ROWS = 25_000


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": pd.Categorical(random.integers(80, size=ROWS)), "price": random.normal(size=ROWS)})
    return Inputs(X, X["price"] > 0, Classification.learn).prepared(None)


@pytest.mark.parametrize("name", ["TargetMeans", "Indicators", "SquashingScaler", "EmbeddingNetwork"])
def test_the_output_for_held_out_rows_is_that_of_the_model_for_any_of_them(table, name):
    rows = Examples(table.features(), table.target, None)
    assert len(row_batches(ROWS, rows.features.width)) > 2
    folds = [(rows.take(np.arange(6000)), rows)]
    job = Job(DEFAULT[name].defaults, folds, table.problem, 0, Fidelity(rounds=1), all_training=table.features)
    fits = DEFAULT[name].fit(job)
    some = np.arange(0, ROWS, 499)
    among_all, alone = fits.outputs[0][some], fits.models[0].output(rows.features.take(some))
    assert sparse.csr_array(among_all).toarray() == pytest.approx(sparse.csr_array(alone).toarray(), abs=1e-5)


def test_a_joint_scaler_gives_many_rows_a_mean_variance_of_one():
    X = np.random.default_rng(0).normal(1e6, np.arange(60), (ROWS, 60))
    scaled = JointScaler(X).in_single_precision(X)
    assert scaled.dtype == np.float32 and scaled.var(axis=0, dtype=float).mean() == pytest.approx(1)
