import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st
from scipy import sparse
from support import DEFAULT, credit_table, engine_on, info_of, pipeline, quick, reviews_table, run_trial

from piper_automl import PiperError, PiperWarning
from piper_automl.tables.columns import MOST_CATEGORIES
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.words import word_places


def features(fitted_on, given=None, **options):
    encoder = Encoder.learn(pd.DataFrame({"x": fitted_on}), **options)
    return encoder.features(encoder.codes(pd.DataFrame({"x": fitted_on if given is None else given}))).dense.tolist()


def test_a_gap_is_filled_and_marked_or_filled_as_in_the_paper():
    numbers = [1, 1, 5, 6, 9, None]
    assert features(numbers)[-2:] == [[9, 0], [4, 1]]  # The median is one row's, so its neighbours count too.
    assert features(numbers, as_in_paper=True)[-2:] == [[9], [1]]
    assert features(["b", "a", "a", None], as_in_paper=True) == [[0, 1], [1, 0], [1, 0], [1, 0]]


def test_infinity_is_a_gap_and_huge_numbers_are_clipped():
    assert features([1.0, 2.0, 2.0, 4.0], [np.inf, -1e300]) == [[2], [-0.625]]
    assert features([1.0, 2.0, 2.0, 4.0], [np.inf, -1e300], as_in_paper=True) == [[2], [-1e30]]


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


@pytest.mark.parametrize("unused", [0, 3, 500])
@pytest.mark.parametrize("cells", [["b", None, "a"], ["B", "new", "a"]])
def test_categories_that_no_row_has_change_nothing(cells, unused):
    categories = [*(f"unused {number}" for number in range(unused)), *filter(None, cells)]
    fitted_on = ["a", "b", "a", None]
    assert features(fitted_on, pd.Categorical(cells, categories)) == features(fitted_on, pd.Series(cells, dtype=object))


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
    "spelling",
    [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a, %d %b %Y",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates_in_other_spellings_are_the_same_dates(spelling):
    days = pd.Series(pd.date_range("1999-12-01", periods=60, freq="59h" if "%M" in spelling else "3D"))
    assert features(days.dt.strftime(spelling)) == features(days, days.dt.strftime(spelling)) == features(days)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,5", "-0,25", "1,250"], [1.5, -0.25, 1.25]),
        (["1.234,5", "1.234.000", "12"], [1234.5, 1234000, 12]),
        (["１２．５", "－３", "７％"], [12.5, -3, 0.07]),  # noqa: RUF001
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["1 234,5", "1'000", "\N{MINUS SIGN}3"], [1234.5, 1000, -3]),
        (["$5.25", "-$1,000.00", "($3)", "7 €"], [5.25, -1000, -3, 7]),
        (["$1,200", "$950"], [1200, 950]),
        (["12.5%", "7 %", "100%"], [0.125, 0.07, 1]),
        (["1.234", "5.678", "9"], [1.234, 5.678, 9]),
    ],
)
def test_numbers_in_other_spellings_are_the_same_numbers(written, meant):
    assert features(written) == features(meant, written) == features(meant)


@for_all(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=5, unique=True), st.sampled_from([",.", ".,", " ,"])
)
def test_any_amounts_with_cents_read_back(cents, marks):
    amounts = [each / 100 for each in cents]
    assert features([f"{each:,.2f}".translate(str.maketrans(",.", marks)) for each in amounts]) == features(amounts)


@pytest.mark.parametrize(
    ("clear", "ambiguous", "telling", "meant"),
    [([1.0, 2.0, 3.0], "1,250", "0,5", 1.25), (["2020-01-01", "2020-02-01"], "01/02/2020", "31/01/2020", "2020-02-01")],
)
def test_an_ambiguous_cell_is_settled_by_the_table_or_by_the_fit_and_never_guessed(clear, ambiguous, telling, meant):
    encoder = Encoder.learn(pd.DataFrame({"x": clear}))
    with pytest.raises(PiperError, match=f"column 'x', '{ambiguous}' may have"):
        encoder.codes(pd.DataFrame({"x": [ambiguous]}))
    with pytest.raises(PiperError, match=r"may have.*give --(decimal|day-first)"):
        features([ambiguous, ambiguous, ambiguous.replace("1", "3")])
    expected = encoder.codes(pd.DataFrame({"x": [meant]}))
    assert encoder.codes(pd.DataFrame({"x": [ambiguous], "other": [telling]})) == expected
    assert Encoder.learn(pd.DataFrame({"x": [ambiguous, telling]})).codes(pd.DataFrame({"x": [ambiguous]})) == expected


def test_points_among_whole_numbers_may_be_thousands():
    with pytest.raises(PiperError, match=r"'1.001' may have a decimal mark or a thousands separator"):
        features([f"{n:,}".replace(",", ".") for n in range(990, 1030) if n != 1000] * 2)


@pytest.mark.parametrize("levels", [["1.2.10", "1.3.11"], ["1,2,3", "1,2"], ["May", "June"], ["10-20", "20-30"]])
def test_levels_that_resemble_numbers_or_dates_stay_levels(levels):
    assert features(levels * 2) == [[1, 0], [0, 1]] * 2


def test_letter_case_matters_only_where_fit_saw_both_spellings_of_a_code():
    assert features(["Café", "bar"] * 2, ["CAFE\N{COMBINING ACUTE ACCENT}", "Bar "]) == [[1, 0], [0, 1]]
    assert features(["aa", "Aa"] * 2, ["Aa", "aa"]) == [[0, 1], [1, 0]]


def test_words_of_free_text_and_the_day_of_the_week_are_learned():
    X, y = reviews_table()
    model, (new, truth) = quick().fit(X, y), reviews_table(seed=1)
    assert model.score(new, truth) > 0.93
    shouted = new.assign(review=new["review"].str.upper()).rename(columns=str.upper)
    assert np.array_equal(model.predict_proba(shouted), model.predict_proba(new))


def test_text_without_spaces_has_words_and_identifiers_have_none():
    table = pd.DataFrame(
        {"note": [f"很好{chr(0x4E00 + n % 40)}{n}" for n in range(80)], "key": [f"A-{n}-X" for n in range(80)]}
    )
    encoder = Encoder.learn(table)
    assert len(encoder.columns[0].levels) == 40 and encoder.left_out == {"key": "no value repeats"}


def test_codes_that_look_like_dates_stay_categories():
    assert features(["1234-56-78", "4321-87-65"] * 2) == [[1, 0], [0, 1]] * 2


def test_an_unknown_category_does_not_blow_up_pca(credit):
    X, y = credit
    whitened = pipeline("t>e", ("PCA", {"whiten": True}), "LogisticRegression")
    X = X.assign(shop=np.resize(["north", "south", "west"], 240))
    with engine_on(X, y, DEFAULT["PCA"]) as engine:
        run_trial(engine, whitened)
        fitted, encoder = engine.fitted(whitened, engine.largest_fold_plan()), Encoder.learn(X)
    scores = fitted.predict(encoder.features_of(X.assign(shop="east")))
    assert (scores.argmax(axis=1) == (y == "good")).mean() > 0.9


def test_many_levels_make_a_bounded_matrix():
    assert len(features([f"level {n // 2}" for n in range(4000)])[0]) == MOST_CATEGORIES + 1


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


def test_a_column_that_has_lost_its_meaning_is_named(credit):
    model = quick().fit(credit[0].dropna(), credit[1][credit[0].dropna().index])
    with pytest.warns(PiperWarning, match="only missing values, or categories that fit never saw: 'income', 'job'"):
        model.predict(credit[0].assign(income=None, job="Koch"))


def test_wrong_columns_are_named(credit, credit_model):
    X, y = credit
    with pytest.raises(PiperError, match=r"lacks columns.*'job'"):
        credit_model.predict(X.drop(columns="job"))
    with pytest.raises(PiperError, match="has 2 features"):
        credit_model.predict(np.zeros((3, 2)))
    with pytest.raises(PiperError, match="same name: 'age'"):
        quick().fit(X.rename(columns={"income": "age"}), y)


def test_polars_gives_what_pandas_gives():
    X, y = reviews_table()
    model = quick().fit(pl.from_pandas(X), pl.from_pandas(y))
    assert np.array_equal(model.predict_proba(pl.from_pandas(X)), quick().fit(X, y).predict_proba(X))


def test_a_vast_sparse_matrix_is_never_made_dense():
    random = np.random.default_rng(0)
    y, noise = (
        random.integers(2, size=20_000),
        sparse.random_array((20_000, 200_000), density=2e-6, random_state=random),
    )
    X = sparse.hstack([noise, y[:, None] + 0.3 * random.normal(size=(20_000, 1))], format="csc")
    with pytest.warns(PiperWarning, match="fullest columns are used. The operator Entries"):
        model = quick(operators="GaussianNB", cv=2, structure="N>e").fit(X, y)
    assert model.n_features_in_ == 200_001 and "200000" in [each.name for each in info_of(model).encoder.columns]
    tracemalloc.start()
    scores, peak = model.predict_proba(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5e9 and scores[:3] == pytest.approx(model.predict_proba(X.tocsr()[:3].toarray()))


@pytest.mark.parametrize(
    "leak",
    [
        lambda good: good.map({True: "paid", False: "owing"}),
        lambda good: good + np.linspace(0, 0.9, 240),
        lambda good: pd.Series(np.sin(range(240))).where(good),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(credit, leak):
    X, y = credit
    with pytest.warns(PiperWarning, match=r"gives the target away: 'later'\."):
        quick().fit(X.assign(later=leak(y == "good")), y)


def test_a_leak_with_some_exceptions_is_named_on_many_rows():
    X, y = credit_table(rows=1300)
    has_boat = (y == "good") ^ (np.arange(1300) % 50 == 0)
    with pytest.warns(PiperWarning, match=r"gives the target away: 'boat'\."):
        quick().fit(X.assign(boat=pd.Series(["A", "B"] * 650).where(has_boat)), y)


def test_accuracy_on_skewed_classes_gets_a_warning_and_a_balanced_score_none(credit, recwarn):
    X, y = credit[0], np.arange(240) % 20 == 0
    quick(scoring="balanced_accuracy").fit(X, y)
    assert not recwarn.list
    with pytest.warns(PiperWarning, match="95.0% of the rows are of class False"):
        quick().fit(X, y)


def test_a_column_of_bytes_that_are_no_text_is_left_out(credit):
    X, y = credit
    with pytest.warns(PiperWarning, match="binary data"):
        assert quick().fit(X.assign(picture=[bytes([200, each % 7]) for each in range(len(X))]), y).best_score_ > 0.8


def test_words_are_found_alike_with_and_without_accents_in_the_cell():
    codes = {word: code for code, word in enumerate(["it", "s", "no_1", "cafe", "2", "5"])}
    rows, found = word_places(["It's NO_1: cafe, 2.5", "It's NO_1: café, 2.5"], codes)
    assert sorted(found[rows == 0]) == sorted(found[rows == 1]) == [*range(6)]
