"""A timestamp is read whatever the order of its parts, and an ambiguous one never silently."""

import numpy as np
import pandas as pd
import pytest

from piper_automl import PiperError, PiperWarning
from piper_automl.tables.encoder import Encoder

MOMENTS = pd.Series(pd.date_range("2023-01-03 00:19", periods=30, freq="301h"))


def read(texts, fitted_on=None):
    encoder = Encoder.learn(pd.DataFrame({"x": texts if fitted_on is None else fitted_on}))
    assert encoder.columns[0].kind == "moment"
    return pd.to_datetime(encoder.codes(pd.DataFrame({"x": texts}))[:, 0], unit="s").tolist()


@pytest.mark.parametrize(
    ("form", "hours_ahead_of_utc"),
    [
        ("%I:%M %p %B %d, %Y", 0),
        ("%I:%M %p · %b %d, %Y", 0),
        ("%H:%M, %A %d %B %Y", 0),
        ("%A, %I:%M %p, %dth of %B %Y", 0),
        ("%H:%M %d/%m/%Y", 0),
        ("%I:%M %p %m/%d/%y", 0),
        ("%H:%M %Y/%m/%d", 0),
        ("%a %d.%m.%Y %H:%M", 0),
        ("%b %d, %y %H:%M", 0),
        ("%Y-%b-%d %H:%M", 0),
        ("%d%b%Y:%H:%M:%S", 0),
        ("%a %b %d %H:%M:%S +0000 %Y", 0),
        ("%a %b %d %H:%M:%S EDT %Y", -4),
        ("%I:%M %p PST, %B %d, %Y", -8),
        ("%m/%d/%Y %I:%M %p EST", -5),
        ("%Y-%m-%d %H:%M CEST", 2),
        ("%Y-%m-%d %H:%M UTC+05:30", 5.5),
        ("%Y-%m-%d %H:%M Asia/Tokyo", 9),
        ("%Y-%m-%dT%H:%M+02:00[Africa/Harare]", 2),
        ("%d/%b/%Y:%H:%M:%S -0700", -7),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)", 1),
        ("%a, %d %b %Y %H:%M GMT+2", 2),
    ],
)
def test_a_timestamp_is_the_moment_that_it_names(form, hours_ahead_of_utc):
    texts = (MOMENTS + pd.Timedelta(hours=hours_ahead_of_utc)).dt.strftime(form)
    assert read(texts) == MOMENTS.tolist()
    assert read(texts[:1], fitted_on=texts) == MOMENTS[:1].tolist()


def test_an_ambiguous_day_after_a_time_is_refused_unless_another_cell_settles_it():
    texts = ["09:19 AM 01/02/2023", "10:00 PM 03/04/2023"]
    with pytest.raises(PiperError, match="--day-first or --month-first"):
        read(texts)
    assert read([*texts, "10:00 PM 13/04/2023"])[0] == pd.Timestamp("2023-02-01 09:19")


def test_an_ambiguous_zone_is_named():
    with pytest.warns(PiperWarning, match="ambiguous zone.*'IST'"):
        assert read(MOMENTS.dt.strftime("%Y-%m-%d %H:%M IST")) == MOMENTS.tolist()


@pytest.mark.parametrize("text", ["09:19 AM October 29", "9:19 AM February 30, 2023", "2023-13-01 9:19 AM", "09:19"])
def test_no_part_of_a_date_is_guessed(text):
    with pytest.warns(PiperWarning, match="something else"):
        moments = read([text, "09:19 AM October 29, 2023"], fitted_on=MOMENTS)
    assert pd.isna(moments[0]) and moments[1] == pd.Timestamp("2023-10-29 09:19")


def test_a_compact_date_is_read_beside_a_missing_one():
    assert read([20230104, np.nan], fitted_on=MOMENTS)[0] == pd.Timestamp("2023-01-04")
