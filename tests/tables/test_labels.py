import numpy as np
import pandas as pd
import pytest
from support import quick

from piper_automl import PiperError, PiperWarning


@pytest.mark.parametrize(
    ("bad", "good", "dtype"),
    [
        (False, True, bool),
        (-1, 1, int),
        ("no", "yes", "string"),
        (7, 3, "category"),
        (0, 1, "Int64"),
        (1.0, 2.0, float),
    ],
)
def test_predictions_are_the_labels_that_were_given(credit, bad, good, dtype):
    X, y = credit
    labels = y.map({"bad": bad, "good": good}).astype(dtype)
    predicted = quick().fit(X, labels).predict(X).tolist()
    assert {type(label) for label in predicted} == {type(good)}
    assert (labels == predicted).mean() > 0.9


def test_a_class_of_one_row_keeps_its_column(credit):
    X, y = credit
    with pytest.warns(PiperWarning, match="'fraud'"):
        model = quick(structure="(N&e)>e", scoring="neg_log_loss").fit(X, y.mask(y.index == 3, "fraud"))
    assert model.classes_.tolist() == ["bad", "fraud", "good"]
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1) and model.score(X, y) > 0.9


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@pytest.mark.parametrize("rows", [2, 5])
def test_a_handful_of_rows_fit(rows):
    X, y = np.arange(rows * 2.0).reshape(rows, 2), np.arange(rows) % 2
    model = quick(structure=None, cv=None, max_trials=6).fit(X, y)
    assert set(model.leaderboard_["status"]) == {"ok"} and model.predict_proba(X).shape == (rows, 2)


@pytest.mark.parametrize(
    ("y", "others", "message"),
    [
        (["a", None, "b", np.nan] * 60, {}, "120 of the 240 labels are missing"),
        (["a"] * 240, {}, "only one class, 'a'"),
        (np.linspace(0, 1, 240), {}, "continuous"),
        (np.arange(240), {}, "240 distinct values"),
        (pd.Series(["a", 1] * 120), {}, "mix types"),
        ([0, 1] * 100, {}, "y needs one value for each of 240 rows"),
        ([0, 1] * 120, {"sample_weight": [-1] + [1] * 239}, "1 of them"),
        ([0, 1] * 120, {"groups": ["g"] * 240}, "one group"),
    ],
)
def test_unusable_labels_weights_and_groups(credit, y, others, message):
    with pytest.raises(PiperError, match=message):
        quick().fit(credit[0], y, **others)
