"""Numbers as accounting programs write them."""

import pandas as pd

from piper_automl.tables.encoder import Encoder


def test_a_minus_may_follow_its_number():
    table = pd.DataFrame({"x": ["1,234.5-", "$3-", "7", "0.25-"]})
    assert Encoder.learn(table).codes(table)[:, 0].tolist() == [-1234.5, -3, 7, -0.25]
