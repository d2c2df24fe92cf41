"""The pipelines with which the default strategy begins on each kind of table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import DATA, DEFAULT

from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.search.default_strategy.opening import Opening
from piper_automl.search.settings import SearchSettings
from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.portfolio import additions
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.surrogate.portfolio.notation import read_pipelines, read_sections

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(size=(3200, 4)), columns=list("abcd"))
IDS = pd.DataFrame(RANDOM.integers(40, size=(3200, 3)), columns=list("xyz")).map("id {}".format).astype("category")
UNMEASURED = """
"unmeasured, for small or large tables"
KNeighbors(n_neighbors=7)
KNeighbors(n_neighbors=8)
"unmeasured, for large or rich tables that suit Dates"
KNeighbors(n_neighbors=9)
"""


def opening_of(X, classes=2, **parameters):
    table = table_to_measure(X, np.arange(len(X)) % classes)
    settings = SearchSettings.from_parameters(PiperClassifier(**parameters).get_params(), "classification")
    return Opening.for_table(table, settings.for_table(table).strategy)


def places_of_neighbours(pipelines):
    found = {each.steps[-1].arguments.get("n_neighbors"): place for place, each in enumerate(pipelines)}
    return [found.get(count) for count in (7, 8, 9)]


@pytest.fixture
def unmeasured(monkeypatch):
    sections = {name: own for name, own in additions._sections().items() if not name.startswith("unmeasured")}
    monkeypatch.setattr(additions, "_sections", lambda: sections | read_sections(UNMEASURED))


def test_unmeasured_pipelines_get_early_places_on_the_tables_that_their_heading_names(unmeasured):
    dated = NUMBERS.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(900, size=3200), "D"))
    assert places_of_neighbours(opening_of(NUMBERS).others) == [2, 5, None]
    assert places_of_neighbours(opening_of(dated).others) == [None, None, 2]


def test_a_portfolio_that_has_a_pipeline_keeps_its_place_and_a_users_own_gets_none(unmeasured):
    order = [suited(each, DEFAULT) for each in read_pipelines("KNeighbors(n_neighbors=7)\nLightGBM\nExtraTrees")]
    assert places_of_neighbours(additions.with_unmeasured(order, "small", DEFAULT)) == [0, 2, None]
    own = opening_of(NUMBERS, portfolio=DATA / "portfolio-v2.json")
    assert places_of_neighbours(own.others) == [None, None, None]


def test_all_combinations_go_first_only_where_most_columns_have_many_categories():
    assert "AllCombinations" in opening_of(IDS).pipelines[0].outline
    assert not opening_of(IDS.join(NUMBERS)).first


@pytest.mark.parametrize(("classes", "learner"), [(2, "LightGBM"), (12, "EmbeddingNetwork")])
def test_a_large_table_of_many_classes_begins_with_a_network(classes, learner):
    assert opening_of(NUMBERS, classes).pipelines[0].steps[-1].operator == learner


def test_a_portfolio_that_lacks_a_kind_gives_the_order_of_the_nearest():
    packaged = portfolio_for("classification")
    older = replace(packaged, orders={kind: packaged.orders[kind] for kind in ("small", "large")})
    assert older.order_for(5000, (), 12) == packaged.orders["large"] != packaged.order_for(5000, (), 12)


def test_on_a_smooth_table_the_surrogates_second_trial_is_far_better_than_the_fixed_orders():
    X = NUMBERS[:400]
    y = np.sin(X.sum(axis=1))
    settings = {"max_trials": 2, "cv": 2, "n_jobs": 1, "random_state": 0}
    guided, fixed = (PiperRegressor(None, surrogate=each, **settings).fit(X, y) for each in (None, "fixed-order"))
    new = NUMBERS[400:1000]
    errors = [1 - each.score(new, np.sin(new.sum(axis=1))) for each in (guided, fixed)]
    assert errors[0] < 0.5 * errors[1]
