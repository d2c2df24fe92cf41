"""A file of predictions holds each value as it was given."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl.errors import collected_warnings
from piper_automl.files.prediction_files import write_predictions


@given(st.lists(st.floats() | st.floats(0, 1) | st.floats(-1e11, 1e11), max_size=20))
def test_floats_are_written_as_pandas_writes_them(tmp_path_factory, values):
    table = pd.DataFrame({"id": "a, b", "prediction": pd.Series(values, dtype=float)})
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    write_predictions([table[:5], table[5:]], path)
    assert path.read_text() == table.to_csv(index=False)


@pytest.mark.parametrize(
    ("cell", "is_formula"),
    [
        ("=1", True),
        ("\N{NO-BREAK SPACE}=A1\nB2", True),
        ("@SUMMÉ(1)", True),
        ("-2+f(3)", True),
        ("-2", False),
        ("a=", False),
    ],
)
def test_only_a_cell_that_a_spreadsheet_would_calculate_draws_a_warning(tmp_path, cell, is_formula):
    with collected_warnings(passes_on=False) as heard:
        write_predictions([pd.DataFrame({"id": ["plain"]}), pd.DataFrame({"id": [cell]})], tmp_path / "out.csv")
    assert len(heard) == is_formula
