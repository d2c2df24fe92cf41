"""Each cell is read as it is meant, at predict as at fit, and whatever stands beside it."""

import json
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import quick

from piper_automl import PiperError, PiperWarning, load
from piper_automl.errors import collected_warnings
from piper_automl.files.sources import read_source
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.encoder import Encoder

NUMBERS = [str(n / 4) for n in range(200)]
DAYS = pd.Series(pd.date_range("2021-01-01", periods=40, freq="5D"))


def learn(cells, **told):
    """The encoder as a model file gives it back."""
    encoder = Encoder.learn(pd.DataFrame({"x": cells}), conventions=Conventions(**told))
    return Encoder.from_data(json.loads(json.dumps(asdict(encoder))))


def codes(encoder, cells):
    return [None if np.isnan(each) else each for each in encoder.codes(pd.DataFrame({"x": cells}))[:, 0]]


def dates(encoder, cells):
    return [str(pd.Timestamp(each, unit="s")).removesuffix(" 00:00:00") for each in codes(encoder, cells)]


def from_file(path, text=None):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    source = read_source(str(path))
    encoder = Encoder.learn(source.frame, conventions=source.conventions)
    return encoder, encoder.codes(source.frame)


def test_marks_for_no_value_among_numbers_are_gaps():
    cells = [*NUMBERS, "#DIV/0!", "#REF!", "-", "n.a."]
    with pytest.warns(PiperWarning, match="2 of its cells.*'#DIV/0!', '#REF!'"):
        assert codes(learn(cells), cells) == [*map(float, NUMBERS), None, None, None, None]
    assert codes(learn(["1", "2", "-"]), ["2", "-"]) == [2, None]


def test_a_bound_is_its_value_among_many_numbers_and_a_level_among_few():
    assert codes(learn(NUMBERS), ["<0.01", "≥ 7,5"]) == [0.01, 7.5]
    assert not learn([*NUMBERS, "<0.01", "<0.02", "<0.03", ">99"]).columns[0].marks_gaps
    assert learn(["<3", ">=3"] * 2).columns[0].levels == ("<3", ">=3")


def test_a_released_model_that_learned_a_bound_as_a_gap_still_reads_one():
    column = {"name": "x", "kind": "number", "fill": 1, "levels": [], "marks_gaps": True, "habit": True}
    assert codes(Encoder.from_data({"columns": [column], "left_out": {}}), ["1.200", "-"]) == [1200, None]
    with pytest.warns(PiperWarning, match="'>20'"):
        assert codes(Encoder.from_data({"columns": [column], "left_out": {}}), [">20"] * 9) == [None] * 9


def test_a_unit_beside_the_numbers_belongs_to_the_column():
    encoder = learn([f"{each} bhp" for each in NUMBERS])
    with pytest.warns(PiperWarning, match="'55 kW'"):
        assert codes(encoder, ["74 bhp", "8.5BHP", "3", "55 kW"]) == [74, 8.5, 3, None]


def test_a_serial_number_among_dates_is_its_date():
    assert dates(learn(DAYS), ["44402", "44402.5"]) == ["2021-07-25", "2021-07-25 12:00:00"]
    assert dates(learn(DAYS), [44402]) == ["2021-07-25"]
    mixed = [*DAYS[:10].astype(str), *map(str, range(44402, 44432))]
    assert dates(learn(mixed), mixed)[9:11] == ["2021-02-15", "2021-07-25"]


@pytest.mark.parametrize("fitted_on", [NUMBERS, DAYS])
def test_a_column_of_text_in_place_of_values_is_named(fitted_on):
    with pytest.raises(PiperError, match=r"Column 'x' is read as .* text such as 'low', 'high'"):
        codes(learn(fitted_on), ["low", "high", None] * 5)
    with pytest.warns(PiperWarning, match="'unknown'"):
        assert codes(learn([*map(str, fitted_on), "unknown", "unknown"]), ["unknown"] * 9) == [None] * 9


@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y", "%d.%m.%y %H:%M"])
@pytest.mark.parametrize(("first", "last"), [(1935, 2005), (1945, 1965), (1990, 2024), (2020, 2036)])
def test_a_short_year_is_in_the_century_that_its_column_shows(form, first, last):
    days = pd.Series(pd.to_datetime([f"{year}-03-15" for year in range(first, last + 1, 2)]))
    written = days.dt.strftime(form)
    for encoder in (learn(written), learn(days)):
        assert dates(encoder, written) == days.astype(str).tolist()
        assert dates(encoder, written[:1]) == [f"{first}-03-15"]


def test_full_years_show_the_century_of_short_ones():
    assert dates(learn(["15/03/2052", "15/03/55", "15/03/2058"]), ["15/03/55"]) == ["2055-03-15"]


def test_dates_in_both_orders_need_the_flag():
    both = ["13/01/2020", "01/14/2020"]
    for attempt in (lambda: learn(both), lambda: codes(learn(DAYS), both)):
        with pytest.raises(PiperError, match=r"both sorts.*--day-first or --month-first"):
            attempt()
    assert dates(learn(both, day_first=True), [*both, "01/02/2020"]) == ["2020-01-13", "2020-01-14", "2020-02-01"]


def test_with_semicolons_a_point_before_three_digits_is_never_guessed(tmp_path):
    path = tmp_path / "t.csv"
    for amounts in (["950", "1.200"], ["1.234", "2.345"]):
        with pytest.raises(PiperError, match=r"column 'x', '1.2\d\d' may have .* --decimal"):
            from_file(path, "x;z\n{};a\n{};b\n".format(*amounts))
    assert from_file(path, "x;z\n950;0,5\n1.200;1\n")[1][:, 0].tolist() == [950, 1200]
    assert from_file(path, "x\tz\n1.100\t0,5\n1.200\t1\n")[1][:, 0].tolist() == [1100, 1200]
    assert from_file(path, 'x,z\n950,0.5\n"1,200",1\n')[1][:, 0].tolist() == [950, 1200]
    with pytest.raises(PiperError, match="--decimal"):
        from_file(path, "x,z\n950,a\n1.200,b\n")


def test_whole_numbers_take_the_decimal_mark_of_their_table(tmp_path):
    encoder = from_file(tmp_path / "t.csv", "x;z\n950;0,5\n20;1\n")[0]
    assert encoder.codes(pd.DataFrame({"x": ["1.200"], "z": ["1,200"]})).tolist() == [[1200, 1.2]]


def test_a_file_with_semicolons_gives_its_decimal_point_to_the_model(tmp_path):
    encoder = from_file(tmp_path / "t.csv", "x;z\n9.5;a\n20;a\n")[0]
    assert codes(encoder.with_conventions(Conventions(has_semicolons=True)), ["1.200"]) == [1.2]


def test_a_cell_that_is_a_number_already_has_no_decimal_comma():
    assert codes(learn(["0,5", "1"]), pd.Series([1.234, "1.234"], dtype=object)) == [1.234, 1234]


def test_years_in_order_are_a_feature():
    encoder = Encoder.learn(pd.DataFrame({"when": range(1900, 2020), "row": range(1, 121), "x": [1, 2] * 60}))
    assert encoder.left_out == {"row": "row number"}


@pytest.mark.parametrize(
    "levels", [[str(10**18 + n) for n in range(4)], [str(10**21 + n) for n in range(4)], ["01234", "1234", "99"]]
)
def test_codes_of_digits_are_distinct_levels(tmp_path, levels):
    encoder, read = from_file(tmp_path / "t.csv", "\n".join(["x", *levels * 2]))
    assert encoder.columns[0].levels == tuple(levels) and read[:, 0].tolist() == [*range(len(levels))] * 2


def test_codes_with_letters_make_codes_of_the_numbers_beside_them():
    assert learn([*map(str, range(100, 300)), *["V27", "E8"] * 3]).columns[0].kind == "category"


def test_names_that_repeat_are_levels_and_not_free_text():
    vendors = [f"Acme and Sons {n}" for n in range(60)]
    assert learn(vendors + vendors[:20] * 20).columns[0].kind == "category"


def test_long_whole_numbers_are_levels_in_memory_too_and_times_are_not():
    assert codes(learn(np.tile(10**18 + np.arange(4), 2)), [str(10**18 + 3)]) == [3]
    assert learn(10**18 + np.arange(99) * 10**9).columns[0].kind == "number"


def test_declared_levels_are_no_gaps():
    encoder = learn(pd.Categorical(["None", "NA", "red", "Red", None] * 2))
    assert codes(encoder, ["None", "NA", "red", "Red", ""]) == [0, 1, 2, 3, None]


def test_spellings_of_a_level_are_one_level_and_codes_stay_apart():
    cells = ["yes", "Yes", "yes ", "?", "New  York", "NEW YORK", "a", "A"]
    assert codes(learn(cells * 2), cells) == [0, 0, 0, None, 1, 1, 2, 3]
    with_rare = ["a"] * 3 + [f"x{n}" for n in range(60)] * 2 + ["A"]
    assert codes(learn(with_rare), ["a", "A"]) == [0, 50]


@pytest.mark.parametrize("hours", [[1.5, -30, None, 49.001], [24, 48, None, 240]])
def test_durations_in_a_csv_are_as_in_memory(tmp_path, hours):
    table = pd.DataFrame({"x": pd.to_timedelta(hours, "h")})
    table.to_csv(tmp_path / "t.csv", index=False)
    expected = [each and pytest.approx(each * 3600) for each in hours]
    assert codes(from_file(tmp_path / "t.csv")[0], table["x"]) == expected
    assert codes(learn(table["x"]), read_source(str(tmp_path / "t.csv")).frame["x"]) == expected


def test_a_vector_in_each_cell_is_learned(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 4)).round(3)
    X, y = pd.DataFrame({"x": [None, *vectors[1:]]}), vectors[:, 2] > 0
    quick().fit(X, y).save(tmp_path / "model.piper")
    model = load(tmp_path / "model.piper")
    assert model.score(X, y) > 0.95
    as_lists = X.map(np.ndarray.tolist, na_action="ignore")
    for other in (as_lists, as_lists.astype("string"), X.astype("string")):
        assert learn(other["x"]) == learn(X["x"])
        assert np.array_equal(model.predict_proba(other), model.predict_proba(X))
    assert model.predict_proba(X[:1]) == pytest.approx(model.predict_proba(X)[:1])
    with pytest.raises(PiperError, match="Column 'x' needs 4 numbers in each cell"):
        model.predict(pd.DataFrame({"x": [[1, 2]]}))


def test_no_warning_has_a_cell_in_its_message():
    table = pd.DataFrame(
        {"few": [*NUMBERS[:59], "secret"], "many": [*NUMBERS[:40], *(f"secret {n}" for n in range(20))]}
    )
    with collected_warnings(passes_on=False) as heard:
        Encoder.learn(table).codes(table)
    assert len(heard) == 2 and all("secret" in shown and "secret" not in said for said, shown in heard.items())


CELLS = {
    "number": ["1.200", "4,250", "950", "0,5", "3.5", "1.234,5", "1,234.5", "<2", "-", None],
    "moment": ["01/02/2020", "03.04.2020", "13/01/2020", "01/13/2020", "15/03/55", "15/03/21", "44402", "2020-05-06"],
}


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@pytest.mark.parametrize(
    "fitted_on", [[1.5, 2], ["1,5", "2"], ["1.5", "2"], DAYS, ["13/01/2020", "14/01/2020"], ["1/13/20", "1/14/20"]]
)
@settings(max_examples=15)
@given(data=st.data())
def test_a_row_means_the_same_in_every_batch_that_is_not_refused(fitted_on, data):
    encoder = learn(fitted_on)
    batch = data.draw(st.lists(st.sampled_from(CELLS[encoder.columns[0].kind]), min_size=2, max_size=4, unique=True))
    with suppress(PiperError):
        for cell, together in zip(batch, codes(encoder, batch), strict=True):
            with suppress(PiperError):
                assert codes(encoder, [cell]) == [together]


@st.composite
def tables(draw):
    """A first row that is open to no doubt, and then any."""

    def column(first, cells):
        return [first, *draw(st.lists(st.none() | cells, min_size=rows, max_size=rows))]

    rows = draw(st.integers(3, 8))
    levels = st.sampled_from(["Total", "a, b", "c; d", 'the "7"', "two\nlines", "Zürich", "x\ty", "007"])
    table = {
        "level": column("Total", levels),
        "amount": column(0.25, st.integers(-(10**7), 10**7).map(lambda each: each / 1000)),
        "day": pd.to_datetime(
            column("2001-01-31", st.integers(0, 9000).map(lambda n: str(np.datetime64(n + 9000, "D"))))
        ),
        "span": pd.to_timedelta(column(90, st.integers(-(10**6), 10**6)), "s"),
        "flag": pd.array(column(True, st.booleans()), "boolean"),
        "count": [3, 4, *draw(st.lists(st.integers(0, 5000), min_size=rows - 1, max_size=rows - 1))],
    }
    return pd.DataFrame(table)[draw(st.permutations(list(table)))]


FORMS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "date_format": st.sampled_from([None, "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y"]),
        "na_rep": st.sampled_from(["", "NA", "?", "NULL"]),
        "quoting": st.sampled_from([0, 1]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    }
)


@settings(max_examples=30)
@given(tables(), FORMS, st.sampled_from(["csv", "csv", "csv", "csv.gz", "parquet", "xlsx"]))
def test_a_table_survives_being_saved(tmp_path_factory, table, form, ending):
    path = tmp_path_factory.mktemp("saved") / f"table.{ending}"
    if ending == "parquet":
        table.to_parquet(path)
    elif ending == "xlsx":  # pandas writes a duration as a plain number of days.
        (table := table.drop(columns="span")).to_excel(path, index=False)
    else:
        table.to_csv(path, index=False, **form)
    in_memory, (encoder, read) = Encoder.learn(table), from_file(path)
    expected = in_memory.features(in_memory.codes(table)).dense
    assert np.array_equal(encoder.features(read).dense, expected)
    source = read_source(str(path))
    assert np.array_equal(
        in_memory.features(in_memory.with_conventions(source.conventions).codes(source.frame)).dense, expected
    )
