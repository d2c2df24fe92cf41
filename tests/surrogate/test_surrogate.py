import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from support import DATA, credit_table, quick

from piper_automl import PiperError, Structure
from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.flow import FLOW_FEATURES, flow_features
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.paper_features import STRUCTURAL_FEATURES, structural_features

SAMPLE = DATA / "surrogate-v1.npz"


@pytest.fixture(scope="module")
def packaged():
    return load_surrogate("paper")[0]


def estimate_on(table, surrogate, **options):
    return surrogate.given(surrogate.meta_features.describe(table), **options)


def test_the_arrays_predict_what_the_forest_predicts_gaps_included():
    random = np.random.default_rng(0)
    X = random.integers(6, size=(400, 4)) / 10
    y = X @ [1, -2, 3, 0] + random.normal(size=400)
    X[random.random(X.shape) < 0.1] = np.nan
    regressor = RandomForestRegressor(10, random_state=0).fit(X[:300], y[:300])
    assert Forest.from_sklearn(regressor).predict(X) == pytest.approx(regressor.predict(X), abs=1e-6)


@pytest.mark.parametrize(
    ("structure", "expected"),
    [
        ("N>e", {"raw_reaches_last": 1, "stacking_depth": 0, "estimators_in_parallel": 0}),
        ("t>t>e", {"raw_reaches_last": 0, "feature_blocks_at_last": 1, "fewest_transformers_to_last": 2}),
        ("(N&e)>(N&e)>e", {"raw_reaches_last": 1, "stacking_depth": 2, "estimators_on_raw": 2}),
        ("(e&e&e)>e", {"feature_blocks_at_last": 0, "stacking_depth": 1, "estimators_in_parallel": 3}),
        ("(N&e)>t>e", {"raw_reaches_last": 0, "stacking_depth": 1, "estimators_in_parallel": 0}),
    ],
)
def test_the_flow_of_a_structure(structure, expected):
    assert expected.items() <= set(zip(FLOW_FEATURES, flow_features(Structure.parse(structure)), strict=True))


def test_a_frame_that_lacks_a_feature_is_a_clear_error(packaged):
    with pytest.raises(PiperError, match="features that the frame lacks: 'width'"):
        packaged.predict(pd.DataFrame(0, [0], packaged.features).drop(columns="width"))


def test_a_surrogate_of_format_2_still_estimates_the_same(credit):
    estimate = estimate_on(table_to_measure(*credit), load_surrogate(DATA / "surrogate-v2.npz")[0], affordable_cost=2)
    expected = json.loads((DATA / "surrogate-v2.json").read_text())
    assert estimate(list(map(Structure.parse, expected))) == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("favourite", ["t>e", "(N&e)>e"])
def test_the_search_follows_the_surrogate_that_it_is_given(packaged, credit, tmp_path, favourite):
    shapes = [Structure.parse(text) for text in ("N>e", "t>e", "t>t>e", "(N&e)>e", "(N&t)>e", "(t&e)>e", "(N&e&e)>e")]
    likes = [str(shape) == favourite for shape in shapes]
    regressor = RandomForestRegressor(1, bootstrap=False, random_state=0).fit(
        list(map(structural_features, shapes)), likes
    )
    own = replace(packaged, forest=Forest.from_sklearn(regressor), features=list(STRUCTURAL_FEATURES))
    own.save(tmp_path / "surrogate.npz")
    assert quick(structure=None, search="piper", surrogate=tmp_path).fit(*credit).structure_ == favourite


def test_a_surrogate_of_format_1_still_estimates_the_same(credit):
    estimate = estimate_on(table_to_measure(*credit), load_surrogate(SAMPLE)[0])
    expected = json.loads((DATA / "surrogate-v1.json").read_text())
    assert estimate(list(map(Structure.parse, expected))) == pytest.approx(list(expected.values()))


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@pytest.mark.parametrize("shape", [(5, 1), (4, 3), (400, 2000)])
def test_odd_tables_are_described_without_touching_the_global_generator(packaged, shape):
    table = table_to_measure(np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2)
    np.random.seed(5)
    expected = np.random.RandomState(5).random()
    assert 0 < estimate_on(table, packaged)([Structure.parse("t>e")])[0] <= 1
    assert np.random.random() == expected


@pytest.mark.parametrize("odd_rows", [0, 1])
def test_a_table_in_which_nothing_varies_within_a_class_is_described(packaged, odd_rows):
    X, y = [[0], [1]] * 10 + [[0.5]] * odd_rows, [0, 1] * 10 + [0] * odd_rows
    values = packaged.meta_features.describe(table_to_measure(X, y))
    assert values.keys() == packaged.meta_features.describe(table_to_measure(*credit_table())).keys()
    assert values["one_nn.mean"] > 0.9


def test_landmarks_do_not_depend_on_how_the_rows_are_sorted(packaged):
    x = np.linspace(0, 1, 480)
    table = table_to_measure(x[:, None], (x * 12).astype(int) % 2)
    assert packaged.meta_features.describe(table)["one_nn.mean"] > 0.9


def changed_sample(path, header=None, **arrays):
    with np.load(SAMPLE) as archive:
        content = dict(archive)
    new_header = json.dumps(json.loads(content["header"].tobytes()) | (header or {})).encode()
    np.savez(path, **content | arrays | {"header": np.frombuffer(new_header, np.uint8)})


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "There is no surrogate"),
        (lambda path: path.write_bytes(SAMPLE.read_bytes()[:500]), "damaged"),
        (lambda path: changed_sample(path, {"format": 99}), "format 99.*Upgrade"),
        (lambda path: changed_sample(path, value=np.array([print], dtype=object)), "damaged"),
        (lambda path: changed_sample(path, left=np.zeros_like(np.load(SAMPLE)["left"])), "damaged"),
        (lambda path: changed_sample(path, {"features": ["mood"] * 99}), "lacks: 'mood'"),
    ],
)
def test_an_unusable_surrogate_is_a_clear_error(credit, tmp_path, write, message):
    write(tmp_path / "own.npz")
    with pytest.raises(PiperError, match=message):
        quick(structure=None, surrogate=tmp_path / "own.npz").fit(*credit)


def test_a_missing_store_is_named_and_not_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PiperError, match=f"{tmp_path.name}/mlflow.db"):
        load_surrogate("models:/piper-surrogate@champion")
    assert not any(tmp_path.iterdir())
