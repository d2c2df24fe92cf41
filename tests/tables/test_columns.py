import numpy as np
import pandas as pd
import pytest
from support import engine_on, pipeline, quick, run_trial

from piper_automl import PiperError, PiperWarning
from piper_automl.operators.default import DEFAULT
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.kinds import MOST_LEVELS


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


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days.dt.to_period("D"),
        lambda days: days.astype("timestamp[ns][pyarrow]"),
        lambda days: days.astype("datetime64[ns]").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda days: days.dt.date,
        lambda days: days.astype(str),
    ],
)
def test_dates_become_years_from_their_median(convert):
    days = pd.Series(pd.to_datetime(["2016-01-01", "2020-01-01", "2024-01-01"]))
    assert features(convert(days)) == [[-4], [0], [4]]


@pytest.mark.parametrize("values", [[str(n / 2) for n in range(20)], [f"2020-01-{n:02}" for n in range(1, 21)]])
def test_a_word_among_numbers_or_dates_is_a_gap_with_a_warning(values):
    with pytest.warns(PiperWarning, match="'unknown'"):
        assert features([*values, "unknown"]) == features([*values, None])


@pytest.mark.parametrize(
    ("spelling", "advice"),
    [
        ("{}/01/2020", "dates"),
        ("{} Jan 2020", "dates"),
        ("Jan {}, 2020", "dates"),
        ("{},5", "numbers"),
        ("${}", "numbers"),
    ],
)
def test_other_spellings_of_dates_and_numbers_get_advice(spelling, advice):
    with pytest.warns(PiperWarning, match=f"'x' is read as text.*If they are {advice}"):
        features([spelling.format(n) for n in range(1, 21)] * 2)


def test_codes_that_look_like_dates_stay_categories():
    assert features(["1234-56-78", "1234-56-78", "4321-87-65"]) == [[1, 0], [1, 0], [0, 1]]


def test_an_unknown_category_does_not_blow_up_pca(credit):
    X, y = credit
    whitened = pipeline("t>e", ("PCA", {"whiten": True}), "LogisticRegression")
    X = X.assign(shop=np.resize(["north", "south", "west"], 240))
    with engine_on(X, y, DEFAULT["PCA"]) as engine:
        run_trial(engine, whitened)
        fitted, encoder = engine.fitted(whitened, engine.largest_layout()), Encoder.learn(X)
    scores = fitted.class_scores(encoder.features(encoder.codes(X.assign(shop="east"))))
    assert (scores.argmax(axis=1) == (y == "good")).mean() > 0.9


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
