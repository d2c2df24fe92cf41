"""Changing anything after an origin changes no forecast from that origin."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from piper_automl.engine.graph import Graph, build_graph
from piper_automl.engine.graph_fit import GraphFitter
from piper_automl.engine.node_parts import Part
from piper_automl.forecasting.backtests import Backtests, backtest_origins
from piper_automl.forecasting.bands import movements_of
from piper_automl.forecasting.layout import read_series
from piper_automl.forecasting.learners.catalogue import CATALOGUE, OPENING
from piper_automl.forecasting.learners.history import History
from piper_automl.forecasting.learners.lag_table import rows_at
from piper_automl.tables.conventions import Conventions

HORIZON = 3
PARAMETERS = {"horizon": HORIZON, "time": "month", "series": "id", "known": "price", "skipped": "missing"}
SHORT_TRAINING = {"rows": 2000, "rounds": 5}


def ragged_panel(random):
    """The series begin and end in different months, skip some, and have a column of each kind."""
    months = pd.date_range("2018-01-01", periods=48, freq="MS")
    spans = [months, *(months[random.integers(20) : 48 - random.integers(8)] for _ in range(5))]
    table = pd.concat(pd.DataFrame({"id": n, "month": each, "size": n % 2}) for n, each in enumerate(spans))
    table = table.assign(price=random.random(len(table)), visits=random.random(len(table)))
    table = table[random.random(len(table)) < 0.9]
    return read_series(table, random.gamma(2, 10, len(table)), PARAMETERS, Conventions())[1]


def changed_after(panel, origin, random):
    """Every later value is another, and some are negative. The known column changes after the horizon."""
    steps = panel.ends[:, None] + np.arange(1 - panel.width, 1 + HORIZON)

    def changed(array, last):
        noise = random.normal(0, 100, array.shape) * (steps[:, : array.shape[-1]] > last)
        return (array + noise).astype(array.dtype)

    arrays = {"values": changed(panel.values, origin), "past": changed(panel.past, origin)}
    return replace(panel, known=changed(panel.known, origin + HORIZON), **arrays).with_floor()


def backtested(backtests, pipeline):
    """Fit a pipeline's folds as a worker does, and return the forecasts of each window."""
    table = backtests.table()
    fitter = GraphFitter({}, table.features, table.target, table.weights, table.problem, seed=0)
    graphs = [Graph(plan, build_graph(pipeline, plan, "", CATALOGUE)) for plan in backtests.fold_plans()]
    fitter.fit(CATALOGUE[pipeline.steps[0].operator], [(graph, graph.nodes[0]) for graph in graphs])
    outputs = [fitter.store[Part.OUTPUT.of(graph.nodes[0].key)] for graph in graphs[:-1]]
    return backtests.unscaled(np.vstack(outputs)[:, 0])


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_no_learner_and_no_band_reads_anything_after_an_origin_in_any_series(seed):
    random = np.random.default_rng(seed)
    panel = ragged_panel(random)
    origins = np.sort(random.choice(backtest_origins(panel), 2, replace=False))
    origin = random.choice(origins)
    first, second = (Backtests.of_sample(each, origins) for each in (panel, changed_after(panel, origin, random)))
    is_earlier = np.array(first.origins)[first.folds] <= origin
    assert is_earlier.any() and not np.allclose(first.truth, second.truth, equal_nan=True)
    np.testing.assert_array_equal(*(each.by_window(movements_of)[is_earlier].tolist() for each in (first, second)))
    assert {pipeline.steps[0].operator for pipeline in OPENING} == {each.name for each in CATALOGUE.operators}
    for pipeline in OPENING:
        shorter = {name: value for name, value in SHORT_TRAINING.items() if name in pipeline.steps[0].arguments}
        before, after = (backtested(each, pipeline.with_last(**shorter))[is_earlier] for each in (first, second))
        np.testing.assert_allclose(before, after, atol=1e-8, err_msg=str(pipeline))


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_a_row_to_learn_from_has_nothing_from_after_its_own_origin(seed):
    random = np.random.default_rng(seed)
    panel = ragged_panel(random)
    column = random.integers(panel.width - panel.ages[0], panel.width - HORIZON)
    origin = panel.ends[0] - panel.width + 1 + column
    places = np.zeros(HORIZON, int), np.full(HORIZON, column), np.arange(1, HORIZON + 1)
    with np.errstate(all="ignore"):
        before, after = (rows_at(History(each), *places) for each in (panel, changed_after(panel, origin, random)))
    np.testing.assert_equal(vars(before), vars(after))
