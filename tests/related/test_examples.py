import numpy as np
import pandas as pd
import pytest
from shop import days, shop

from piper_automl import PiperError, PiperWarning, examples_from_events

LINES = shop(customers=8)[2]["lines"][:90]
END = LINES["bought_at"].max().normalize()
MONTH = pd.Timedelta("28D")


def examples(log=LINES, **options):
    return examples_from_events(log, **{"key": "customer", "time": "bought_at", "horizon": "28D"} | options)


@pytest.mark.parametrize("active_within", [None, "10D"])
def test_each_target_is_what_the_key_went_on_to_do(active_within):
    X, counts = examples(target="count", active_within=active_within)
    since = pd.Timedelta(active_within or "999D")
    expected = []
    for at in END - MONTH * np.arange(9, 0, -1):
        before = LINES[LINES["bought_at"].between(at - since, at, inclusive="left")]
        within = LINES[LINES["bought_at"].between(at, at + MONTH, inclusive="left")]
        for key in sorted(set(before["customer"])):
            amounts = within["amount"][within["customer"] == key]
            expected.append((key, at, len(amounts), amounts.sum()))
    keys, times, numbers, sums = map(list, zip(*expected, strict=True))
    assert X.to_dict("list") == {"customer": keys, "at": times}
    assert counts.tolist() == numbers
    assert examples(target="sum:amount", active_within=active_within)[1].tolist() == pytest.approx(sums)
    assert examples(active_within=active_within)[1].equals(counts > 0)
    assert examples(target="none", active_within=active_within)[1].equals(counts == 0)


def test_outcomes_are_complete_and_never_overlap_and_today_sees_the_whole_log():
    X, _, today = examples(return_today=True)
    assert (X["at"].drop_duplicates().diff().dropna() == MONTH).all()
    assert X["at"].max() + MONTH == END
    assert today.to_dict("list") == {"customer": [*range(1, 9)], "at": [LINES["bought_at"].max().ceil("D")] * 8}


def test_an_event_at_a_cutoff_belongs_to_the_period_that_begins_there():
    log = pd.DataFrame({"customer": ["a", "a", "b", "a"], "bought_at": days([0, 28, 28, 84])})
    X, y = examples(log, target="count")
    assert X.assign(y=y).to_numpy().tolist() == [["a", days(28), 1], ["a", days(56), 0], ["b", days(56), 0]]


def test_cutoffs_of_the_users_own_are_left_out_if_incomplete_and_draw_a_warning_if_they_overlap():
    with pytest.warns(PiperWarning, match="Leaving out 1 of the cutoffs"):
        X, _ = examples(cutoffs=["2023-08-01", "2023-03-01", days(100)])
    assert X["at"].unique().tolist() == [pd.Timestamp("2023-03-01"), days(100)]
    with pytest.warns(PiperWarning, match="outcomes overlap. Fit with a gap of one horizon .gap='28D'"):
        X, _ = examples(every="7D", end="2023-05-01")
    assert X["at"].unique()[-2:].tolist() == pd.to_datetime(["2023-03-27", "2023-04-03"]).tolist()


def test_times_may_be_text_have_a_zone_or_be_numbers_and_keys_may_have_several_columns():
    X, y = examples(target="count")
    assert examples(LINES.astype(str), target="count")[1].equals(y)
    zoned, counts = examples(LINES.assign(bought_at=LINES["bought_at"].dt.tz_localize("Asia/Tokyo")), target="count")
    assert counts.equals(y)
    assert zoned["at"].dt.tz_localize(None).equals(X["at"])
    log = LINES.assign(day=(LINES["bought_at"] - days(0)).dt.days, shop="north")
    numbered, counts = examples(log, key=["shop", "customer"], time="day", horizon=28, target="count")
    assert counts.equals(y)
    assert numbered.columns.tolist() == ["shop", "customer", "at"]
    assert numbered["at"].tolist() == (X["at"] - days(0)).dt.days.tolist()


def test_stray_dates_neither_add_periods_nor_make_everyone_seem_to_have_left():
    log = pd.concat([LINES] * 2, ignore_index=True)
    X, y = examples(log)
    early = pd.concat([log, log[:1].assign(bought_at=pd.Timestamp("1900-01-01"))])
    assert set(examples(early)[0]["at"]) == set(X["at"])
    late = pd.concat([log, log[:1].assign(bought_at=pd.Timestamp("2099-01-01"))])
    with pytest.raises(PiperError, match=r"a few events up to 2099-01-01.*with end= or --end"):
        examples(late)
    assert examples(late, end=END)[1].equals(y)


def test_events_without_a_key_or_a_time_are_counted_and_left_out():
    log = pd.concat([LINES, LINES[:2].assign(customer=None), LINES[:1].assign(bought_at=pd.NaT)])
    with pytest.warns(PiperWarning, match="Leaving out 3 of 93 events"):
        assert examples(log, target="count")[1].equals(examples(target="count")[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 28}, "horizon needs a unit"),
        ({"horizon": "3m"}, "Write months and years as days"),
        ({"horizon": "1M"}, "Write months and years as days"),
        ({"horizon": "0D"}, "longer than 0"),
        ({"horizon": "400D"}, "no cutoff has both an earlier event and a complete horizon of 400D"),
        ({"horizon": "1s"}, "would make too many rows"),
        ({"target": "mean"}, "target must be 'any', 'none', 'count' or 'sum:COLUMN'"),
        ({"target": "sum:amout"}, "Did you mean 'amount'"),
        ({"key": "client"}, "The log has no column 'client'"),
        ({"end": "01/02/2023"}, "end must be written as 2024-05-01"),
        ({"end": "2023-05-01T00:00Z"}, "end has a time zone"),
        ({"cutoffs": ["2022-01-01"]}, "No key has an event before any of the cutoffs"),
        ({"cutoffs": ["2023-03-01"], "every": "7D"}, "either cutoffs or every"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(PiperError, match=message):
        examples(**options)
