"""The importance of columns that matter only in a few rows."""

import numpy as np
import pandas as pd
import pytest
from support import model_of, quick

from piper_automl import PiperRegressor
from piper_automl.estimators.saved_models import estimator_of

ROWS, RARE_ROWS, EFFECT = 12_000, 12, 20
RARE = ["category", "flag", "missing", "word", "extreme"]
# One row in a thousand has the value, and either row of a pair may be that one.
EXPECTED = 2 * EFFECT * RARE_ROWS / ROWS


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    has = {name: random.permutation(ROWS) < RARE_ROWS for name in RARE}
    words = [" ".join(each) for each in random.choice([f"word{n}" for n in range(20)], (ROWS, 6))]
    X = pd.DataFrame(
        {
            "size": random.normal(size=ROWS),
            "noise": random.choice(list("abc"), ROWS),
            "category": np.where(has["category"], "rare", random.choice(["one", "two"], ROWS)),
            "flag": has["flag"].astype(int),
            "missing": np.where(has["missing"], np.nan, random.normal(size=ROWS)),
            "word": [f"{text} urgent" if is_rare else text for text, is_rare in zip(words, has["word"], strict=True)],
            "extreme": np.where(has["extreme"], random.normal(100, 1, ROWS), 0),
        }
    )
    return X, X["size"] + EFFECT * sum(has.values()) + random.normal(0, 0.01, ROWS)


@pytest.fixture(scope="module")
def model(table):
    return quick(PiperRegressor, operators="BayesianRidge", cv=2, n_jobs=1).fit(*table)


@pytest.mark.parametrize("is_given", [False, True], ids=["at fit", "on given rows"])
def test_rare_values_count_as_much_as_they_move_the_prediction(model, table, is_given):
    found = model.importance(table[0] if is_given else None)
    assert found[RARE].tolist() == pytest.approx([EXPECTED] * len(RARE), rel=0.1)
    assert found["size"] == pytest.approx(2 / np.sqrt(np.pi), rel=0.1) and found["noise"] < EXPECTED / 20


def test_synthetic_rows_have_the_rare_values_too(model):
    saved = model_of(model)
    found = estimator_of(saved.with_info(importance=None)).importance()
    assert found[RARE].between(EXPECTED / 4, EXPECTED * 4).all()
