"""The OpenML datasets on which PIPER is measured. Nothing may be learned or tuned on them."""

import pandas as pd

from piper_automl.tables.sources import read_source

BENCH = (12, 23, 29, 31, 54, 179, 188, 991, 1067, 1461, 1468, 1475, 1489, 1492, 4538, 41143)


def load(dataset_id: int) -> tuple[str, pd.DataFrame, pd.Series]:
    source = read_source(f"openml:{dataset_id}")
    return source.name, *source.split(None)
