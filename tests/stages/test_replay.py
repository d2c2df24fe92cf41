"""Made-up recordings, whose right answers are known."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import DATA, DEFAULT, ROOT, pipeline

from piper_automl import PiperError
from piper_automl.stages.compare import compare
from piper_automl.stages.portfolio import learn_portfolio
from piper_automl.stages.publish import publish
from piper_automl.stages.record.recording import PipelineRecording, Recording
from piper_automl.stages.replay.learned_costs import learn_costs
from piper_automl.stages.replay.left_out_groups import BASELINES, in_turns, write_losses
from piper_automl.stages.replay.listed_heuristics import OwnClassEntry, StepForestEntry, heuristics_in
from piper_automl.stages.replay.portfolio_order import greedy_order
from piper_automl.stages.replay.prediction_arrays import PredictionArrays
from piper_automl.stages.replay.replayed_search import ReplayedSearch, as_oracle, in_portfolio_order
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.portfolio.costs import CostModel, Size, work_by_node
from piper_automl.surrogate.portfolio.portfolio import Portfolio
from piper_automl.tables.features import Block

PARAMS = yaml.safe_load((ROOT / "params.yaml").read_text())
SIZE = Size(1000, 5, 1000, 5, columns=10, width=10, outputs=2, blocks=(Block("", "number", 1),) * 10)
LEARNERS = ("KNeighbors", "GaussianNB", "LinearSVC", "Discriminant", "ExtraTrees")
CANDIDATES = tuple(pipeline("N>e", name, base=DEFAULT) for name in LEARNERS)
AS_LISTED = Portfolio({"small": CANDIDATES}, CostModel({}, [1000, 10, 2]), ())


def result(of_true_class, seconds=1, on_test_rows=None):
    validation, test = (np.resize(each, 100) for each in (of_true_class, on_test_rows or of_true_class))
    return PipelineRecording.of((seconds,), np.r_[validation, test], "classification", False)


def recording(*results, candidates=CANDIDATES, name="made up", **changes):
    by_pipeline = dict(zip(candidates, results, strict=False))
    return replace(Recording(name, "", "", "classification", 1000, 100, SIZE, {}, "", by_pipeline), **changes)


def loss_of(of_true_class):
    return pytest.approx(0.03 - np.log(of_true_class), rel=0.005)


def test_a_result_counts_once_its_worker_has_ended_it():
    replay = ReplayedSearch(recording(result(0.5, 1), result(0.7, 3), result(0.9, 1)), AS_LISTED)
    seconds = [1.5, 2.5, 4.5, 9]
    assert replay.run(in_portfolio_order, seconds, workers=1) == list(map(loss_of, [0.5, 0.5, 0.7, 0.9]))
    assert replay.run(in_portfolio_order, seconds, workers=2) == list(map(loss_of, [0.5, 0.9, 0.9, 0.9]))


def test_describing_the_table_holds_up_every_step_but_the_first():
    replay = ReplayedSearch(recording(result(0.5, 1), result(0.9, 1)), AS_LISTED)
    assert replay.run(in_portfolio_order, [1.5, 3.5, 4.5], workers=1, delay=3) == list(map(loss_of, [0.5, 0.5, 0.9]))


def test_a_quick_second_step_is_no_worse_than_none_while_the_first_runs():
    replay = ReplayedSearch(recording(result(0.9, 6), result(0.6, 1)), AS_LISTED)
    assert replay.run(in_portfolio_order, [2, 9], workers=2) == [loss_of(0.9)] * 2


def test_neither_the_ensemble_nor_the_oracle_sees_the_test_rows():
    replay = ReplayedSearch(
        recording(result(0.5), result(0.6, on_test_rows=0.99), result(0.9, on_test_rows=0.4)), AS_LISTED
    )
    assert replay.run(as_oracle, [2.5, 9], workers=1) == [loss_of(0.4)] * 2 and replay.begun == [0, 2, 1]


def test_a_failure_costs_its_time_and_a_shared_node_is_paid_once():
    scaled = [pipeline("t>e", "PCA", name, base=DEFAULT) for name in LEARNERS[:3]]
    results = [replace(result(0.5), seconds=(10, 1)), PipelineRecording((0, 5)), replace(result(0.9), seconds=(10, 1))]
    replay = ReplayedSearch(recording(*results, candidates=scaled), replace(AS_LISTED, orders={"small": tuple(scaled)}))
    assert replay.run(in_portfolio_order, [16.5, 17.5], workers=1) == [loss_of(0.5), loss_of(0.9)]


def test_the_order_prefers_what_differs_to_a_copy_and_the_cheap_to_the_dear():
    best, copy, dear, cheap = result([0.95, 0.5]), result([0.93, 0.5]), result([0.45, 0.9], 9), result([0.45, 0.9])
    recorded = PredictionArrays(recording(PipelineRecording((9,)), copy, dear, cheap, best), CANDIDATES)
    assert greedy_order([4], [recorded], [1])[:2] == [4, 3]


@pytest.mark.parametrize(("copies", "expected"), [(1, [2, 2]), (25, [3, 4])])
def test_enough_tables_of_a_kind_overrule_the_listed_order_for_that_kind(copies, expected):
    everything = [
        PredictionArrays(recording(*(result(0.9 if nth == winner else 0.6) for nth in range(5)), rows=rows), CANDIDATES)
        for rows, winner in ((500, 3), (9000, 4))
    ]
    portfolio = learn_portfolio(everything * copies, CANDIDATES, "classification")
    orders = [list(map(CANDIDATES.index, portfolio.pipelines_for(rows, DEFAULT))) for rows in (1000, 5000)]
    assert [order[:3] for order in orders] == [[0, 1, each] for each in expected]


def test_costs_are_learned_and_grow_in_proportion_beyond_what_was_measured():
    def sized(rows, width):
        return replace(SIZE, rows=rows, width=width, columns=width, blocks=SIZE.blocks[:1] * width)

    def price(size):
        return sum(costs.seconds(work) for _, work in work_by_node(CANDIDATES[0], size, DEFAULT))

    sizes = [sized(rows, width) for rows in (200, 600, 2000, 8000) for width in (5, 20, 80)]
    recordings = [recording(result(0.5, 5 * each.rows**1.5 * each.width * 1e-7), size=each) for each in sizes]
    costs = learn_costs([PredictionArrays(each, CANDIDATES) for each in recordings], [1] * len(sizes))
    assert price(SIZE) == pytest.approx(5 * 1000**1.5 * 10 * 1e-7, rel=0.3)
    assert price(sized(800_000, 10)) == pytest.approx(100 * price(sized(8000, 10)))


def test_each_dataset_is_left_out_once_and_never_learned_from_then():
    record = [recording(result(0.5), name=f"table{nth}") for nth in range(7)]
    *turns, last = in_turns(lambda seen, left_out, path: (set(seen), set(left_out)), record, PARAMS)
    assert last == (set(record), set()) and all(seen == set(record) - left_out for seen, left_out in turns)
    assert sorted(each.dataset for _, left_out in turns for each in left_out) == [each.dataset for each in record]


@pytest.mark.parametrize(("ratio", "is_fixed_order"), [(1.01, False), (1.05, True)])
def test_a_heuristic_that_is_behind_the_fixed_order_is_no_champion(tmp_path, monkeypatch, ratio, is_fixed_order):
    monkeypatch.chdir(tmp_path)
    params = {key: PARAMS[key] for key in ("register", "seed", "replay")} | {"variants": {"a": {}}, "heuristics": {}}
    losses = {f"portfolio/{mark}.csv": 1 for mark in BASELINES} | {"heuristics/a/losses.csv": ratio}
    for path, loss in losses.items():
        write_losses(Path("models", path), dict.fromkeys("xy", [loss] * len(params["replay"]["seconds"])), params)
    shutil.copy(DATA / "surrogate-v3.npz", "models/heuristics/a/surrogate.npz")
    shutil.copy(DATA / "portfolio-v2.json", "models/portfolio/portfolio.json")
    compare(params)
    publish(False, params)
    assert load_surrogate("models:/piper-surrogate@champion")[0].is_fixed_order == is_fixed_order
    assert not load_surrogate("models:/piper-surrogate@a")[0].is_fixed_order


def test_the_forest_learns_from_a_meta_feature_which_step_pays():
    def table(nth):
        results = (result(0.9 if place == 3 + nth % 2 else 0.6) for place in range(5))
        return recording(*results, name=str(nth), described={"kurtosis.mean": nth % 2})

    variant = StepForestEntry(settings={"min_samples_leaf": 1, "max_features": 1.0})
    learned = variant.learn(list(map(table, range(8))), {"classification": AS_LISTED}, PARAMS)
    for nth in (10, 11):
        replay = ReplayedSearch(table(nth), AS_LISTED)
        assert replay.run(lambda state: learned.predict(state.steps()), [2.5], workers=1) == [loss_of(0.9)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": {"champion": {}}}, "needs another name"),
        ({"variants": {"a/b": {}}}, "needs another name"),
        ({"heuristics": {"forest": {"file": "a.py", "class": "A"}}}, "needs another name"),
        ({"variants": {"old": {"model": "forest", "label": "rank"}}}, "variants.old takes model, features"),
        ({"variants": {"old": {"features": "table"}}}, "the list `features`"),
        ({"heuristics": {"mine": {"file": "a.py"}}}, "takes file, class and settings"),
    ],
)
def test_a_wrong_entry_is_named(changes, message):
    with pytest.raises(PiperError, match=message):
        heuristics_in(PARAMS | changes)


@pytest.mark.parametrize(
    ("file", "code", "message"),
    [
        ("json.py", "", "name of an installed module"),
        ("no_class.py", "", "needs a class Mine"),
        ("one_number.py", "class Mine:\n    def fit(*_): pass\n    def predict(*_): return 1", "a number for each of"),
        ("failing.py", "class Mine:\n    def fit(*_): pass\n    def predict(*_): return 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_faulty_class_is_a_clear_error(tmp_path, monkeypatch, file, code, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).write_text(code)
    table = recording(*map(result, (0.5, 0.6, 0.7)))
    with pytest.raises(PiperError, match=message):
        learned = OwnClassEntry(file, "Mine").learn([table], {"classification": AS_LISTED}, PARAMS)
        ReplayedSearch(table, AS_LISTED).run(lambda state: learned.predict(state.steps()), [9], workers=1)
