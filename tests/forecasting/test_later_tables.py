"""A later table is read as the first one was, however few rows it has and whatever their types."""

import numpy as np
import pandas as pd
import pytest
from sales import forecaster_of, split, weekly_sales

from piper_automl import PiperError, PiperWarning, load
from piper_automl.estimators.forecaster import forecaster_of as fitted_of

pytestmark = pytest.mark.filterwarnings("error::piper_automl.PiperWarning", "error::RuntimeWarning")

SALES = weekly_sales(stores=3, weeks=40)
PAST, LATER = split(SALES, "week", 4)
WEEKS = pd.date_range("2023-01-02", "2023-05-29", freq="W-MON")


def by_store(table, **parameters):
    return forecaster_of(table, **{"target": "units", "time": "week", "series": "store", "max_trials": 1} | parameters)


def reloaded(model, folder):
    model.save(folder / "model.piper")
    return load(folder / "model.piper")


@pytest.mark.parametrize(("first", "then"), [(str, int), (int, str), (int, float)])
def test_a_store_is_the_same_with_or_without_its_leading_zeros(first, then):
    model = by_store(PAST.astype({"store": first}).assign(item="a"), series=["store", "item"])
    stores = model.forecast()["store"].tolist()
    for item in ("b", "a"):
        model = model.update(LATER.astype({"store": then}).assign(item=item), LATER["units"])
    found = model.forecast()
    assert found["store"].tolist() == 2 * stores and (found["week"] > LATER["week"].max()).all()


def test_long_keys_never_pass_through_floats():
    stores = [2**60, 2**60 + 1, 2**60 + 2]
    model = by_store(PAST.assign(store=PAST["store"].astype(int) + 2**60))
    rows = LATER[:4]
    for new in (7.0, np.uint64(2**63 + 5)):
        found = model.update(rows.assign(store=new), rows["units"]).forecast()["store"]
        assert list(map(int, found.unique())) == [*stores, int(new)]
    with pytest.raises(PiperError, match="long keys as floats"):
        model.update(rows.assign(store=2.0**60), rows["units"])


def test_dates_and_numbers_that_are_ambiguous_alone_are_read_as_at_the_fit(tmp_path):
    table = pd.DataFrame({"at": WEEKS.strftime("%d/%m/%Y"), "y": np.resize(["1.200", "1.210,5"], len(WEEKS))})
    model = reloaded(forecaster_of(table, max_trials=1), tmp_path)
    found = model.update(pd.DataFrame({"at": ["05/06/2023"]}), ["1.250"]).forecast()
    assert found.iloc[0].tolist() == [pd.Timestamp("2023-06-12"), 1250]


@pytest.mark.parametrize("name", ["week", "period"])
@pytest.mark.parametrize("spelling", ["%G%V", "%G-W%V", "W%V %G", None])
def test_numbered_weeks_are_iso_weeks_over_many_years(name, spelling):
    def table_of(weeks):
        parts = weeks.isocalendar()[["year", "week"]].reset_index(drop=True)
        return pd.DataFrame({name: weeks.strftime(spelling)}) if spelling else parts

    weeks = pd.date_range("2019-01-07", "2024-01-15", freq="W-MON")
    model = forecaster_of(table_of(weeks[:-3]).assign(y=np.arange(len(weeks) - 3) % 5), max_trials=1)
    assert model.frequency_ == "every week, on Mondays" and model.forecast()[:3].iloc[:, 0].tolist() == list(weeks[-3:])
    assert model.update(table_of(weeks[-3:]), [1, 2, 3]).forecast().iloc[0, 0] == pd.Timestamp("2024-01-22")
    with pytest.raises(PiperError, match="2025 has no week 53"):
        model.update(pd.DataFrame({name: ["2025-W53"]} if spelling else {"year": [2025], "week": [53]}), [1])


@pytest.mark.parametrize("blank", [None, ""])
def test_an_empty_cell_among_the_names_of_holidays_means_that_there_is_none(blank):
    table = SALES.assign(event=np.where(SALES["promotion"], np.resize(["tv", "flyer"], len(SALES)), blank))
    past, later = split(table.drop(columns="promotion"), "week", 4)
    model = by_store(past, known="event", max_trials=2)
    with_event, without = (model.forecast(later.assign(event=each))["forecast"] for each in ("tv", blank))
    assert (with_event / without).mean() == pytest.approx(1.5, abs=0.15)
    with pytest.raises(PiperError, match="'event' is known ahead"):
        model.forecast(later.drop(columns="event"))


def test_empty_cells_among_known_numbers_are_never_filled_silently():
    discounts = PAST["promotion"] * np.resize([0.1, 0.2, 0.3], len(PAST))
    with pytest.raises(PiperError, match="'discount' is known ahead, and is empty"):
        by_store(PAST.assign(discount=discounts.mask(discounts == 0)), known="discount")
    with pytest.warns(PiperWarning, match="empty in 1 of 108 rows"):
        by_store(PAST.assign(discount=discounts.mask(PAST.index == 5)), known="discount")
    model = by_store(PAST.assign(discount=discounts), known="discount")
    with pytest.raises(PiperError, match="'discount' is known ahead, and is empty in 12 of 12 rows"):
        model.update(LATER.assign(discount=np.nan), LATER["units"])
    with pytest.warns(PiperWarning, match="empty in 1 of 12 rows"):
        model.update(LATER.assign(discount=[np.nan, *[0.1] * 11]), LATER["units"])


def test_rows_of_the_future_need_only_the_known_columns():
    table = pd.concat([PAST, LATER[["store", "week", "promotion"]]])
    model = by_store(table, known=table.columns[2:3])
    assert fitted_of(model).layout.facts == ("region",)
    pd.testing.assert_frame_equal(model.forecast(), by_store(PAST, known="promotion").forecast(LATER))


def test_weekly_updates_let_a_closed_store_end():
    table = SALES[(SALES["store"] != "000") | (SALES.index < 25)].drop(index=10)
    weeks = SALES["week"].unique()
    model = by_store(table[table["week"] <= weeks[25]])
    for _, rows in table[table["week"] > weeks[25]].groupby("week"):
        model = model.update(rows, rows["units"])
    assert model.forecast().groupby("store")["week"].min()["000"] == weeks[29]


def test_a_correction_of_the_target_keeps_the_other_columns():
    model = by_store(PAST)
    corrected = model.update(PAST[["store", "week"]], PAST["units"] + 1)
    np.testing.assert_array_equal(fitted_of(corrected).panel.past, fitted_of(model).panel.past)


def test_series_that_an_update_leaves_behind_are_not_left_out_silently():
    model = by_store(PAST, known="promotion").update(LATER[:1], LATER["units"][:1])
    calendar = pd.DataFrame({"week": pd.date_range(LATER["week"].iloc[1], periods=4, freq="7D"), "promotion": 0})
    with pytest.warns(PiperWarning, match="2 of the 3 series are left out.*store '001'"):
        assert set(model.forecast(calendar)["store"]) == {"000"}


def test_a_target_in_another_order_than_its_table_is_pointed_out():
    with pytest.warns(PiperWarning, match="same index in different orders"):
        by_store(PAST).update(LATER.sort_values("week"), LATER["units"])
