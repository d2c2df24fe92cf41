import numpy as np
import pandas as pd
import pytest
from support import quick

from piper_automl import PiperError, PiperWarning
from piper_automl.tables.columns import MOST_LEVELS, Encoder


def features(fitted_on, given=None, **options):
    encoder = Encoder.learn(pd.DataFrame({"x": fitted_on}), **options)
    return encoder.features(encoder.codes(pd.DataFrame({"x": fitted_on if given is None else given}))).tolist()


def test_a_gap_is_filled_and_marked_or_filled_as_in_the_paper():
    numbers = [1, 1, 5, 6, 9, None]
    assert features(numbers)[-2:] == [[9, 0], [5, 1]]
    assert features(numbers, as_in_paper=True)[-2:] == [[9], [1]]
    assert features(["b", "a", "a", None], as_in_paper=True) == [[0, 1], [1, 0], [1, 0], [1, 0]]


def test_infinity_is_a_gap_and_huge_numbers_are_clipped():
    assert features([1.0, 2.0, 4.0], [np.inf, -1e300]) == [[2], [-1e30]]


@pytest.mark.parametrize(
    ("fitted_on", "given"),
    [
        (pd.Categorical([1, 1, 2]), ["1", "1.0", "2"]),
        ([True, True, False], ["TRUE", "true", "False"]),
        (["007", "7", "7", "x"], [" 007", "7", "7 ", "x"]),
        ([0.1, np.nan, 1 / 3], ["0.1", "NA", repr(1 / 3)]),
        (pd.to_datetime(["2020-01-01 12:00", None, "2021-01-01 00:00"]), ["2020-01-01T13:00+01:00", "", "2021-01-01"]),
    ],
)
def test_a_cell_means_the_same_as_text(fitted_on, given):
    assert features(fitted_on, given) == features(fitted_on)


def test_many_levels_make_a_bounded_matrix():
    assert len(features([f"level {n // 2}" for n in range(4000)])[0]) == MOST_LEVELS + 1


def test_useless_columns_are_left_out_with_a_reason(credit):
    X, y = credit
    noisy = X.assign(
        empty=None, same=1, row=range(240), user_id=np.arange(240) * 7 % 1009, name=[f"n{n}" for n in range(240)]
    )
    assert Encoder.learn(noisy).left_out == {
        "empty": "empty",
        "same": "constant",
        "row": "row number",
        "user_id": "row number",
        "name": "no value repeats",
    }
    assert np.array_equal(quick().fit(noisy, y).predict_proba(X), quick().fit(X, y).predict_proba(noisy))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_dtypes_and_odd_names_change_nothing(credit, backend):
    X, y = credit
    odd = X.convert_dtypes(dtype_backend=backend).set_axis(["a:b,[c]<", 7, ""], axis="columns")
    assert np.array_equal(quick().fit(odd, y).predict_proba(odd), quick().fit(X, y).predict_proba(X))


def test_a_prediction_depends_on_neither_batch_nor_column_order(credit, credit_model):
    X, _ = credit
    whole = credit_model.predict_proba(X)
    assert credit_model.predict_proba(X.iloc[[5], ::-1].assign(extra=1)) == pytest.approx(whole[[5]])
    assert credit_model.predict_proba(X.to_numpy()) == pytest.approx(whole)
    assert credit_model.predict(X.iloc[:0]).shape == (0,)


def test_what_fit_never_saw_is_still_predicted(credit_model):
    new = pd.DataFrame({"income": [np.nan, 1e300, "lots"], "job": ["poet", None, 3], "age": [np.inf, -1e300, 30]})
    with pytest.warns(PiperWarning, match="'income'.*'lots'"):
        assert credit_model.predict_proba(new).sum(axis=1) == pytest.approx(1)


def test_wrong_columns_are_named(credit, credit_model):
    X, y = credit
    with pytest.raises(PiperError, match=r"lacks columns.*'job'"):
        credit_model.predict(X.drop(columns="job"))
    with pytest.raises(PiperError, match="has 2 features"):
        credit_model.predict(np.zeros((3, 2)))
    with pytest.raises(PiperError, match="same name: 'age'"):
        quick().fit(X.rename(columns={"income": "age"}), y)
