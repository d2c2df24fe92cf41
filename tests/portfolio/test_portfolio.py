import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import DATA, DEFAULT, pipeline, quick

from piper_automl import PiperError
from piper_automl.portfolio.costs import Size, work_of
from piper_automl.portfolio.loading import load_portfolio
from piper_automl.stages.portfolio.choose import learn_portfolio
from piper_automl.stages.portfolio.costing import learn_costs
from piper_automl.stages.portfolio.measurements import Measured, Measurements
from piper_automl.stages.portfolio.order import greedy_order
from piper_automl.stages.portfolio.record import Record, nodes_of
from piper_automl.stages.project import MEASUREMENTS

SAMPLE = DATA / "portfolio-v1.json"
SIZE = Size(rows=1000, fits=5, inner_rows=1000, inner_fits=5, columns=10, width=10, outputs=2)
CANDIDATES = [pipeline("N>e", ("KNeighbors", {"n_neighbors": count}), base=DEFAULT) for count in range(1, 6)]


def price(costs, tried, size):
    return sum(map(costs.seconds, work_of(nodes_of(tried), size, DEFAULT)))


def test_the_order_prefers_what_differs_to_a_copy_and_the_cheap_to_the_dear():
    def measured(pattern, seconds):
        return Measured(np.tile(pattern, 50), (seconds,))

    best, copy, dear, cheap = (
        measured([0.95, 0.5], 1),
        measured([0.94, 0.5], 1),
        *(measured([0.45, 0.9], s) for s in (9, 1)),
    )
    by_pipeline = dict(zip(CANDIDATES, [Measured(), copy, dear, cheap, best], strict=True))
    assert greedy_order([Record(Measurements("made up", "", SIZE, by_pipeline), CANDIDATES, 10)], 2) == [4, 3]


def test_large_tables_get_the_order_that_large_tables_taught():
    def record(rows, winner):
        by_pipeline = {each: Measured(np.full(50, 0.9 if each == winner else 0.6), (1,)) for each in CANDIDATES}
        return Record(Measurements("", "", replace(SIZE, rows=rows), by_pipeline), CANDIDATES, 10)

    records = [record(500, CANDIDATES[1]), record(900, CANDIDATES[1]), record(9000, CANDIDATES[2])]
    settings = {"choose": {"size": 1}, "measure": {"boosting_seconds": 3}}
    portfolio = learn_portfolio(records, CANDIDATES, {"portfolio": settings})
    assert [portfolio.pipelines_for(rows) for rows in (1000, 5000)] == [(CANDIDATES[1],), (CANDIDATES[2],)]


def test_costs_are_learned_and_grow_in_proportion_beyond_what_was_measured():
    def measurements(size):
        seconds = (size.fits * size.rows**1.5 * size.width * 1e-7,)
        return Measurements("", "", size, dict.fromkeys(CANDIDATES, Measured(np.ones(2), seconds)))

    sizes = [replace(SIZE, rows=r, width=w, columns=w) for r in (200, 600, 2000, 8000) for w in (5, 20, 80)]
    costs = learn_costs(list(map(measurements, sizes)), 5)
    assert price(costs, CANDIDATES[0], SIZE) == pytest.approx(5 * 1000**1.5 * 10 * 1e-7, rel=0.2)
    large, huge = (price(costs, CANDIDATES[0], replace(SIZE, rows=rows)) for rows in (8000, 800_000))
    assert huge == pytest.approx(100 * large)


def test_a_portfolio_of_format_1_still_opens_a_fit(credit):
    portfolio = load_portfolio(SAMPLE)
    board = quick(structure=None, max_trials=2, portfolio=SAMPLE).fit(*credit).leaderboard_
    assert set(board["status"]) == {"ok"} and set(board["pipeline"]) <= set(map(str, portfolio.pipelines))
    assert price(portfolio.costs, portfolio.pipelines[0], SIZE) == pytest.approx(0.12552, rel=1e-3)


def test_measurements_of_format_1_are_still_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MEASUREMENTS.mkdir(parents=True)
    shutil.copy(DATA / "measurements-v1.npz", MEASUREMENTS / "diabetes.npz")
    first, *others = Measurements.read("diabetes").by_pipeline.values()
    assert (len(others), len(first.of_true_class)) == (2, 768)
    assert -np.log(first.of_true_class).mean() == pytest.approx(0.49258, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "format 99.*Upgrade"),
        ({"kind": "piper-model"}, "not a PIPER portfolio"),
        ({"costs": None}, "damaged"),
        ({"for_large_tables": []}, "no pipelines"),
        ({"pipelines": [["N>e", [["Oracle", {}]]]]}, "lacks: 'Oracle'"),
        ({"pipelines": [["N>e", [["StandardScaler", {}]]]]}, "does not suit its place"),
        ({"pipelines": [["t>e", [["StandardScaler", {}]]]]}, "damaged"),
        ({"pipelines": [["N>e", [["LinearSVC", {"C": "high"}]]]]}, "damaged"),
    ],
)
def test_an_unusable_portfolio_is_a_clear_error(credit, tmp_path, change, message):
    (tmp_path / "own.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(PiperError, match=message):
        quick(structure=None, portfolio=tmp_path / "own.json").fit(*credit)


def test_a_missing_portfolio_is_named(credit):
    with pytest.raises(PiperError, match="Cannot read the portfolio absent: No such file"):
        quick(structure=None, portfolio="absent").fit(*credit)
