"""A cell means the same in a table of one row as among many."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl import PiperError
from piper_automl.tables.columns import CALENDAR, calendar
from piper_automl.tables.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
COUNT = np.arange(120)
FITTED_ON = {
    "point": COUNT / 8,
    "comma": [f"{each},5" for each in COUNT],
    "unit": [f"{each}.5 kg" for each in COUNT],
    "level": ["red", "Blue", "1", "True"] * 30,
    "many levels": [f"n{each % 60}" for each in COUNT],
    "text": [f"a café in street{each % 110} of town" for each in COUNT],
    "date": pd.date_range("2020-01-01", periods=120, freq="31h"),
}
ENCODERS = {name: Encoder.learn(pd.DataFrame({"x": cells})) for name, cells in FITTED_ON.items()}
GAPS = [None, np.nan, pd.NA, "", " ", "NA", "?", "null"]
NUMBERS = [0, -3, 2.5, True, np.inf, 1e40, "7", "-0.125", "1.234", "1,5", " 8 ", "74 kg", "3kg", "1_0", "1e3", "٣"]
TEXTS = ["red", " RED", "blue", "new", 1, 1.0, "01", True, "n3", "n59", "N59 ", "the  CAFE street7", "日本"]
DATES = ["2021-02-03", "1960-02-29 04:05", "2021-02-03T04:05:06", "2021-02-30", "3 May 2021", pd.NaT]
MOMENTS = [pd.Timestamp("2021-02-03 04:05:06.789"), pd.Timestamp("1950-06-01 23:00", tz="Asia/Tokyo")]
CELLS = {"number": NUMBERS, "category": TEXTS, "text": TEXTS, "moment": DATES + MOMENTS}


def meaning(encoder, frame):
    try:
        features = encoder.features_of(frame)
    except PiperError:
        return None
    (block,) = features.blocks
    return features.dense[0], features.values("x")[0], features.texts("x")[0] if block.has_texts else ""


@pytest.mark.parametrize("name", ENCODERS)
def test_a_cell_means_the_same_alone_and_among_many(name):
    encoder = ENCODERS[name]
    for cell in GAPS + CELLS[encoder.columns[0].kind]:
        many = pd.DataFrame({"x": [cell] + [None] * 20}, dtype=object)
        np.testing.assert_equal(meaning(encoder, pd.DataFrame({"x": [cell]})), meaning(encoder, many), repr(cell))


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1))
def test_the_calendar_is_that_of_pandas(seconds):
    moments = pd.DatetimeIndex(np.array(seconds, "datetime64[s]"))
    for part, divisor in CALENDAR.items():
        assert np.array_equal(calendar(np.array(seconds, float), part), getattr(moments, part) / divisor)
