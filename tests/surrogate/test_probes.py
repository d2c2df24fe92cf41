"""Synthetic tables, in each of which one feature generator or family holds what a quick model misses."""

import numpy as np
import pandas as pd
import pytest

from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.probes import PROBES, probe

ROWS = 3000
RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(size=(ROWS, 4)), columns=list("abcd"))
STORES, WORDS = RANDOM.integers(300, size=ROWS), RANDOM.integers(400, size=(ROWS, 6))
TABLE = NUMBERS.assign(
    store=[f"s{each}" for each in STORES], note=[" ".join(f"word{each}" for each in row) for row in WORDS]
)
SIGNALS = {
    "TargetMeans": RANDOM.normal(size=300)[STORES],
    "Words": RANDOM.normal(size=400)[WORDS].sum(axis=1),
    "Arithmetic": np.sin(4 * (NUMBERS["a"] - NUMBERS["b"])) + NUMBERS["a"] - NUMBERS["b"],
}


@pytest.mark.parametrize("generator", SIGNALS)
def test_the_generator_that_holds_the_signal_explains_most(generator):
    probed = probe(table_to_measure(TABLE, SIGNALS[generator] > 0))
    assert max(SIGNALS, key=lambda name: probed[f"probe_{name}"]) == generator and probed[f"probe_{generator}"] > 0.08


def test_nothing_explains_noise_and_what_does_not_apply_is_a_gap():
    probed = probe(table_to_measure(TABLE, np.random.default_rng(1).integers(2, size=ROWS)))
    assert np.isnan(probed["probe_Dates"]) and all(abs(probed[f"probe_{name}"]) < 0.1 for name in SIGNALS)


def test_a_linear_model_leads_on_a_plane_and_lags_on_a_ring():
    many = np.random.default_rng(2).normal(size=(600, 12))
    plane, ring = (probe(table_to_measure(many, each)) for each in (many.sum(axis=1) > 0, abs(many[:, 0]) > 0.7))
    assert plane["probe_linear_lag"] < 0 < ring["probe_linear_lag"]


@pytest.mark.parametrize(("rows", "scale"), [(12, 1), (41, 1), (200, 1e30), (200, 1e-30)])
def test_any_table_has_every_probe(rows, scale):
    probed = probe(table_to_measure(scale * NUMBERS[:rows][["a"]], np.arange(rows) < 3))
    assert tuple(probed) == PROBES and not np.isinf(list(probed.values())).any()
