"""The OpenML datasets on which PIPER is measured. Nothing may be learned or tuned on them."""

import pandas as pd

from piper_automl.files.sources import read_source
from piper_automl.problems.labels import labels_from_file

BENCH = (12, 23, 29, 31, 54, 179, 188, 991, 1067, 1461, 1468, 1475, 1489, 1492, 4538, 41143)
# The 50 datasets of the PIPER paper.
PAPER_DATASETS = (
    *(3, 12, 15, 23, 29, 31, 36, 42, 54, 150, 179, 188, 469, 470, 991, 1053, 1067, 1169, 1461, 1464, 1468, 1475, 1486),
    *(1489, 1492, 4135, 4532, 4538, 6332, 23381, 23517, 40685, 40981, 40996, 41002, 41138, 41142, 41143, 41146, 41147),
    *(41150, 41159, 41161, 41163, 41164, 41165, 41166, 41167, 41168, 41169),
)


def load(dataset_id: int) -> tuple[str, pd.DataFrame, pd.Series]:
    source = read_source(f"openml:{dataset_id}")
    X, column = source.split(None)
    return source.name, X, labels_from_file(column)
