import json

import pytest
from support import DATA, DEFAULT, info_of, prices_table, quick

from piper_automl import PiperError, PiperRegressor
from piper_automl.operators.catalogues import CATALOGUES, catalogue_from
from piper_automl.stages.record.stage import candidates_in, read_openings
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.by_name import load_portfolios, portfolio_for
from piper_automl.surrogate.portfolio.costs import Size, work_by_node
from piper_automl.surrogate.portfolio.notation import checked, read_pipelines

SAMPLE = DATA / "portfolio-v1.json"
SIZE = Size(rows=1000, fits=5, inner_rows=1000, inner_fits=5, columns=10, width=10, outputs=2)
CANDIDATES = candidates_in({"record": {"candidates": 1000}})


def price(portfolio):
    first = portfolio.pipelines_for(1000, DEFAULT)[0]
    return sum(portfolio.costs.seconds(work) for _, work in work_by_node(first, SIZE, DEFAULT))


def test_every_candidate_is_distinct_and_reads_back_from_how_it_prints():
    assert len(set(map(checked, CANDIDATES))) == len(CANDIDATES) == 84
    assert read_pipelines("\n".join(map(str, CANDIDATES))) == CANDIDATES
    assert all(set(opening) <= set(CANDIDATES) for opening in read_openings().values())


@pytest.mark.parametrize("problem", CATALOGUES)
def test_the_cost_of_every_operator_that_a_dense_table_can_use_has_been_measured(problem):
    operators = {each.name for each in CATALOGUES[problem]["default"].operators}
    # Additive is for tables with constraints or an exposure, and the record has none.
    assert operators - portfolio_for(problem).costs.weights.keys() == {"Entries", "Additive"}


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ("default", "((N & Dates) & (Words > SparseLinear)) > LightGBM"),
        (["Dates", "Words", "LightGBM"], "(N & Dates) > LightGBM"),
        (["Entries", "SparseLinear", "LightGBM"], "(N & (Entries > SparseLinear)) > LightGBM"),
        (["LightGBM"], "LightGBM"),
        (["Dates", "ExtraTrees"], None),
    ],
)
def test_a_candidate_loses_the_branches_and_parameters_that_do_not_apply(operators, expected):
    (candidate,) = read_pipelines("((Words > SparseLinear) & Dates & N) > LightGBM(num_leaves=5, target='log')")
    own = suited(candidate, catalogue_from(operators, "classification"))
    assert (own and own.outline) == expected
    assert not own or own.steps[-1].arguments == DEFAULT["LightGBM"].defaults | {"num_leaves": 5}


def test_a_portfolio_of_format_1_still_opens_a_fit_and_leaves_numbers_to_ours(credit):
    portfolio = portfolio_for("classification", SAMPLE)
    board = quick(structure=None, max_trials=2, portfolio=SAMPLE).fit(*credit).leaderboard_
    assert set(board["status"]) == {"ok"} and set(board["pipeline"]) <= set(map(str, portfolio.orders["small"]))
    assert price(portfolio) == pytest.approx(0.12552, rel=1e-3)
    assert portfolio_for("regression", SAMPLE) == portfolio_for("regression")


def test_a_portfolio_of_format_2_still_opens_a_fit():
    portfolios = load_portfolios(sample := DATA / "portfolio-v2.json")
    model = quick(PiperRegressor, structure=None, portfolio=sample).fit(*prices_table())
    assert info_of(model).history.best.pipeline.steps[-1].operator == "LightGBM" and model.score(*prices_table()) > 0.8
    assert price(portfolios["classification"]) == pytest.approx(0.20584, rel=1e-3)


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
