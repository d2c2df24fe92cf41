from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from piper_automl import PiperError
from piper_automl.related.keys import matched_codes

LONG = 2**53


def pairs(first, second):
    """Return the positions that match, and check that the order of the two tables does not matter."""
    frames = [each if isinstance(each, pd.DataFrame) else pd.DataFrame({"key": each}) for each in (first, second)]
    found = []
    for one, other in (matched_codes(*frames), matched_codes(*frames[::-1])[::-1]):
        found.append([tuple(each) for each in np.argwhere((one[:, None] == other) & (other >= 0)).tolist()])
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize(
    "spelled",
    [
        ["7", "x", "12"],
        [" 7 ", "", "12.0"],
        ["007", None, "012"],
        [7.0, np.nan, 12.0],
        [7.0, 0.5, 12.0],
        [7, "x", 12.0],
        [Decimal(7), None, Decimal(12)],
        pd.array([7, None, 12], "UInt8"),
        pd.array([7, None, 12], "int64[pyarrow]"),
        pd.Categorical(["7", "70", "12"]),
        pd.Categorical([7, None, 12]),
    ],
)
def test_a_number_matches_itself_however_it_is_held(spelled):
    assert pairs([12, 7, 3], spelled) == [(0, 2), (1, 0)]


@pytest.mark.parametrize("held", [np.array, lambda keys: list(map(str, keys)), lambda keys: np.array(keys, np.uint64)])
def test_keys_above_what_floats_hold_match_exactly(held):
    assert pairs(pd.array([LONG + 1, None, LONG + 2], "Int64"), held([LONG, LONG + 2, LONG + 1])) == [(0, 2), (2, 1)]


@pytest.mark.parametrize("rounded", [np.array([LONG + 1.0]), np.array([2**24 + 1], np.float32)])
def test_keys_that_floats_have_rounded_are_refused(rounded):
    with pytest.raises(PiperError, match="'key' holds long keys as floats"):
        pairs([LONG + 1], rounded)


def test_texts_match_only_with_the_same_zeros_and_letter_case():
    assert pairs(["007", "7", "ab", "NA"], ["7", "07", "AB", "007", "NA"]) == [(0, 3), (1, 0), (3, 4)]
    assert pairs([7], ["007", "7"]) == [(0, 1)]
    with pytest.raises(PiperError, match="The key 7 may be '07' or '007'"):
        pairs([7], ["07", "007"])


def test_blank_keys_match_nothing():
    blanks = [None, np.nan, "", "  ", "NULL", "nan", pd.NA]
    assert pairs([*blanks, "a"], [*blanks, "a"]) == [(7, 7)]
    assert pairs([np.nan, 1], [np.nan, 1]) == [(1, 1)]


def test_a_date_matches_its_text():
    dates = pd.to_datetime(["2024-05-01", "2024-05-02"])
    assert pairs(dates, ["2024-05-02", "2024-05-01 00:00:00"]) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("seed", range(3))
def test_keys_of_several_columns_match_as_a_merge_does(seed):
    random = np.random.default_rng(seed)
    first, second = (pd.DataFrame(random.choice([1, 2, 12, np.nan], (40, 3))) for _ in range(2))
    merged = first.dropna().reset_index().merge(second.dropna().reset_index(), on=[0, 1, 2])
    expected = sorted(zip(merged["index_x"], merged["index_y"], strict=True))
    assert expected
    assert pairs(first, second.astype("string")) == expected
