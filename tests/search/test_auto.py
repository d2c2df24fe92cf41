"""The default strategy."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from support import DEFAULT, MEASURED_OPERATORS, PAPER, ROOT, credit_table, engine_on, info_of, pipeline, run_trial
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.reliability.faulty import faulty
from piper_automl import CustomOperator, PiperClassifier, PiperRegressor, PiperWarning, Structure, load
from piper_automl.cli import main
from piper_automl.engine.engine import Engine
from piper_automl.engine.setup import Setup
from piper_automl.estimators import fit
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.budget import TimeBudget, TrialKind
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.default_strategy.promotions import Promotions
from piper_automl.search.default_strategy.sample_sizes import SampleSizes
from piper_automl.search.ensemble.final_fit import FinalFit
from piper_automl.search.ensemble.pool import Pool
from piper_automl.search.optimizers.protocol import Proposal
from piper_automl.search.progress import Progress
from piper_automl.search.validation_scheme import affordable_folds
from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.heuristic import GainForest
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.surrogate.portfolio.portfolio import KINDS, write_portfolios
from piper_automl.surrogate.steps import OWN_FEATURES
from piper_automl.utils.deadline import Deadline

X, y = make_classification(2400, 10, n_informative=6, n_classes=3, flip_y=0.05, random_state=0)
TRAIN, TEST = (X[:400], y[:400]), (X[400:], y[400:])
PACKAGED = portfolio_for("classification")
PIPELINES = PACKAGED.pipelines_for(400, DEFAULT.for_blocks(table_to_measure(*TRAIN).encoder.blocks))
STEP_FOREST = ROOT / "models/heuristics/forest"
SETUP = Setup(DEFAULT, "accuracy", 0, 2)


def auto(max_trials, **parameters):
    usual = {"cv": 3, "random_state": 0, "operators": MEASURED_OPERATORS}
    return PiperClassifier(None, max_trials=max_trials, **usual | parameters)


def loss_of(model):
    return log_loss(TEST[1], model.predict_proba(TEST[0]))


def portfolio_file(folder, **changes):
    write_portfolios(folder / "portfolio.json", {"classification": replace(PACKAGED, **changes)})
    return folder


def plain(estimator, **parameters):
    return Pipeline(Structure.parse("e"), (Step.of(estimator, DEFAULT[estimator].defaults | parameters),))


def costlier(factor):
    weights = {name: each | {"1": each["1"] + np.log(factor)} for name, each in PACKAGED.costs.weights.items()}
    return replace(PACKAGED.costs, weights=weights)


@pytest.fixture(scope="module")
def ensemble():
    return auto(30).fit(*TRAIN)


@pytest.fixture(scope="module")
def with_expected_gains():
    return auto(30, surrogate=STEP_FOREST).fit(*TRAIN)


def test_the_ensemble_is_a_structure_whose_members_are_on_the_leaderboard(ensemble):
    board = ensemble.leaderboard_
    members = board[board["weight"] > 0]
    assert len(board) == 30 and len(members) > 1 and members["weight"].sum() == pytest.approx(1)
    joined = "&".join(f"({structure})" for structure in members["structure"])
    assert ensemble.structure_ == str(Structure.parse(f"({joined})>e")) == board["structure"][0]
    assert all(member.removeprefix("N > ") in board["pipeline"][0] for member in members["pipeline"])


def test_the_ensemble_beats_its_opening_and_its_best_single_pipeline_on_new_rows(ensemble):
    """On 400 rows another seed moves the loss by about 5%, so the means over three seeds are compared."""
    ensembles = [ensemble, *(auto(30, random_state=seed).fit(*TRAIN) for seed in (1, 2))]
    singles = [auto(30, max_members=1, random_state=seed).fit(*TRAIN) for seed in range(3)]
    openings = [auto(1, random_state=seed).fit(*TRAIN) for seed in range(3)]
    assert "Blend" not in singles[0].leaderboard_["pipeline"][0] and singles[0].leaderboard_["weight"][0] == 1
    own, *others = (np.mean(list(map(loss_of, models))) for models in (ensembles, singles, openings))
    assert own < min(others)


def forest_of_gains(folder, gain_of):
    """A surrogate that has learned to expect what a function says of a step's features."""
    steps = pd.DataFrame(np.random.default_rng(0).integers(4, size=(4000, len(OWN_FEATURES))), columns=OWN_FEATURES)
    forest = RandomForestRegressor(1, random_state=0).fit(steps.to_numpy(), gain_of(steps))
    model = GainForest(Forest.from_sklearn(forest), caution=0.4)
    replace(load_surrogate(STEP_FOREST)[0], model=model, features=OWN_FEATURES).save(folder / "surrogate.npz")
    return folder


def test_the_surrogate_orders_the_portfolio_and_the_members_offspring_alike(tmp_path):
    surrogate = forest_of_gains(tmp_path, lambda steps: 0.05 * (steps["estimators"] > 1))
    listed = plain("Discriminant"), *(plain("KNeighbors", n_neighbors=5 + nth) for nth in range(30))
    settings = {"surrogate": surrogate, "portfolio": portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, listed))}
    model = auto(20, operators=["LogisticRegression", "Discriminant", "KNeighbors"], **settings).fit(*TRAIN)
    board = model.leaderboard_.set_index("trial").sort_index()
    assert set(board["origin"][:6]) == {"portfolio"} and board["expected_gain"][:1].isna().all()
    promising = board[board["structure"].str.count("e") > 1][:-1]
    assert promising["expected_gain"].tolist() == pytest.approx([0.3 * 0.05] * len(promising))
    assert promising["origin"].iloc[0] == "stack"


def test_the_fixed_order_leaves_the_portfolio_only_when_it_has_none_left(tmp_path):
    listed = *(plain("LogisticRegression", C=0.1 + nth) for nth in range(17)), plain("LightGBM")
    portfolio = portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, listed))
    operators = ["StandardScaler", "MinMaxScaler", "Crosses", "LightGBM", "LogisticRegression"]
    model = auto(30, surrogate="fixed-order", portfolio=portfolio, operators=operators).fit(*TRAIN)
    board = model.leaderboard_.set_index("trial").sort_index()
    assert board["pipeline"][:18].tolist() == list(map(str, listed)) and board["expected_gain"].isna().all()
    assert set(board["origin"][18:-1]) == {"deepening", "tuning", "derivation", "stack", "structure"}


def test_tuning_learns_from_its_results(tmp_path):
    poor = Pipeline(Structure.parse("e"), (plain("LogisticRegression", C=0.001).steps[0],))
    portfolio = portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, (poor,)))
    scales = np.geomspace(0.003, 0.3, X.shape[1])
    model = auto(25, operators=["LogisticRegression"], portfolio=portfolio, max_members=1).fit(
        X[:400] * scales, y[:400]
    )
    tuned = model.leaderboard_.query("origin == 'tuning'").sort_values("trial")["log_loss"]
    assert tuned[-3:].max() < tuned[:3].mean()


def test_the_real_gains_lead_from_the_first_trial_to_the_ensemble(with_expected_gains, tmp_path):
    def loss_after_gains(board):
        small = 0.03
        return (board["log_loss"][1] + small) * (1 - board["gain"]).prod() - small

    board = with_expected_gains.leaderboard_.set_index("trial").sort_index()
    assert board["gain"][1:-1].notna().all() and (board["expected_gain"][2:-1] >= 0).all()
    # The blend is calibrated once more if that lowers its loss. A single pipeline is not.
    assert board["log_loss"].iloc[-1] - 1e-4 <= loss_after_gains(board) < board["log_loss"][:-1].min()
    portfolio = portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, (plain("GaussianNB"), plain("KNeighbors"))))
    single = auto(2, portfolio=portfolio).fit(*TRAIN).leaderboard_.set_index("trial")
    assert single.index[0] != 1 and loss_after_gains(single) == pytest.approx(single["log_loss"].iloc[0], rel=1e-4)


def test_gains_have_no_unit_and_outlast_a_call(tmp_path):
    def board(scale, max_trials, **more):
        model = PiperRegressor(None, max_trials=max_trials, operators=["Ridge", "KNeighbors"], random_state=0, **more)
        return model.fit(X[:200], scale * (X[:200, 0] + X[:200, 1] ** 2)).leaderboard_.set_index("trial").sort_index()

    first, later = (board(1000, each, run_dir=tmp_path) for each in (6, 8))
    assert 1 > first["gain"].max() > 0.01
    assert first["gain"][1:5].tolist() == pytest.approx(board(1, 6)["gain"][1:5].tolist())
    assert later[["origin", "gain"]][1:5].equals(first[["origin", "gain"]][1:5])


def test_a_users_transformer_is_tuned_and_a_small_grid_is_finished():
    near = CustomOperator(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15], "weights": ["uniform", "distance"]})
    board = auto(40, operators=[near], max_members=1).fit(*TRAIN).leaderboard_
    assert (board["structure"].str.count("e") == 1).sum() >= 6
    board = (
        auto(25, operators=[CustomOperator(PCA(2), {"n_components": (1, 8)}), "GaussianNB"]).fit(*TRAIN).leaderboard_
    )
    assert board["pipeline"].str.extract(r"n_components=(\d)")[0].nunique() > 2


def test_a_stack_reuses_the_inner_estimators_of_earlier_stacks():
    # With two workers, the second stack may fit a node before the first does.
    model = auto(60, operators=["LogisticRegression", "Discriminant"], n_jobs=1).fit(*TRAIN)
    trials = info_of(model).history.trials[:-1]
    first, *later = [trial.reused_nodes for trial in trials if trial.pipeline.is_stack]
    assert first == 0 < max(later)


def test_accuracy_and_log_loss_give_the_same_model(ensemble):
    careful = auto(30, scoring="neg_log_loss").fit(*TRAIN)
    assert careful.predict_proba(TEST[0]) == pytest.approx(ensemble.predict_proba(TEST[0]), abs=1e-6)


def test_max_members_caps_the_ensemble():
    assert (auto(12, max_members=2).fit(*TRAIN).leaderboard_["weight"] > 0).sum() == 2


def test_a_seed_repeats_on_another_number_of_cores_and_with_the_smallest_cache(ensemble, monkeypatch):
    monkeypatch.setattr("piper_automl.search.settings.Setup", partial(Setup, cache_bytes=1))
    again = auto(30, n_jobs=1).fit(*TRAIN)
    assert again.leaderboard_["pipeline"].tolist() == ensemble.leaderboard_["pipeline"].tolist()
    assert again.predict_proba(TEST[0]) == pytest.approx(ensemble.predict_proba(TEST[0]), abs=1e-6)


def test_it_is_saved_loaded_and_shown_with_its_weights(with_expected_gains, tmp_path):
    with_expected_gains.save(tmp_path / "model.piper")
    loaded = load(tmp_path / "model.piper")
    assert np.array_equal(loaded.predict_proba(TEST[0]), with_expected_gains.predict_proba(TEST[0]))
    pd.testing.assert_frame_equal(loaded.leaderboard_, with_expected_gains.leaderboard_)
    shown = json.loads(CliRunner().invoke(main, ["show", str(tmp_path / "model.piper"), "--json"]).stdout)
    text = CliRunner().invoke(main, ["show", str(tmp_path / "model.piper")]).stdout
    assert shown["portfolio_digest"] == PACKAGED.digest and len(shown["members"]) > 1
    assert all(f"{member['weight']:.2f}      {member['pipeline']}" in text for member in shown["members"])
    best = max(shown["choices"][2:], key=lambda each: each["gain"])
    assert f"{best['trial']:<10}{best['expected_gain']:<10.2%}{best['gain']:<10.2%}{best['origin']}" in text
    CliRunner().invoke(main, ["report", str(tmp_path / "model.piper"), "-o", str(tmp_path / "report.html")])
    assert f'<td class="number">{best["gain"]:.2%}</td><td>{best["origin"]}' in (tmp_path / "report.html").read_text()


def test_on_shuffled_labels_many_trials_still_give_modest_probabilities():
    model = auto(50).fit(X[:150], np.random.default_rng(0).permutation(y[:150]))
    assert log_loss(np.random.default_rng(1).permutation(TEST[1]), model.predict_proba(TEST[0])) < 1.06 * np.log(3)


def test_a_stack_cannot_read_a_rows_label_from_its_twins(tmp_path):
    random = np.random.default_rng(0)
    cells, coins = random.integers(3, size=(600, 4)), random.integers(2, size=600)
    trees = Step.of("ExtraTrees", DEFAULT["ExtraTrees"].defaults | {"n_estimators": 30, "min_samples_leaf": 1})
    stack = Pipeline(Structure.parse("(N&e)>e"), (trees, trees))
    model = auto(1, cv=5, portfolio=portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, (stack,)))).fit(cells, coins)
    assert model.leaderboard_.set_index("structure")["log_loss"]["(N&e)>e"] > 0.98 * np.log(2)


def test_it_returns_early_when_nothing_is_left_to_gain():
    apart = X[:200] + 50 * y[:200, None]
    model = auto(1000).fit(apart, y[:200])
    assert len(model.leaderboard_) < 30 and model.score(TEST[0] + 50 * TEST[1][:, None], TEST[1]) == 1


@pytest.mark.parametrize("max_members", [None, 1])
def test_a_score_that_wants_the_rare_class_gets_it(max_members):
    X, y = make_classification(5000, 6, weights=[0.93], class_sep=0.3, random_state=0)
    models = (auto(6, scoring=each, max_members=max_members) for each in ("accuracy", "balanced_accuracy"))
    plain, balanced = (model.fit(X[:900], y[:900]) for model in models)
    scores = [balanced_accuracy_score(y[900:], model.predict(X[900:])) for model in (plain, balanced)]
    assert scores[1] > scores[0] + 0.05


def test_the_papers_operators_make_an_ensemble_of_their_own():
    trials = info_of(auto(12, operators="paper").fit(*TRAIN)).history.trials
    used = {step.operator for trial in trials for step in trial.pipeline.steps}
    assert {each.name for each in PAPER.for_symbol("e")} <= used <= {"Blend", *(each.name for each in PAPER.operators)}


def test_a_named_optimizer_has_the_second_trial_and_is_not_cut_short_for_lack_of_gain():
    apart = X[:400] + 50 * y[:400, None]
    board = (
        auto(25, optimizer="hyperband", operators=["StandardScaler", "GaussianNB", "Discriminant"])
        .fit(apart, y[:400])
        .leaderboard_.set_index("trial")
        .sort_index()
    )
    assert board["sample_rows"].notna().tolist()[:2] == [False, True] and len(board) >= 24


def test_the_trial_that_a_users_own_score_prefers_is_kept_however_bad_its_log_loss():
    def contrary(model, X, y):
        return log_loss(y, model.predict_proba(X))

    board = auto(40, scoring=contrary, max_members=1).fit(*TRAIN).leaderboard_
    assert board["score"][0] >= board["score"][1:].max()


def test_a_fit_on_the_clock_ends_of_itself_with_a_model_that_has_learned(monkeypatch):
    """Each trial that ends moves the clock on by 100 seconds."""
    ended = []
    monkeypatch.setattr(Progress, "on_trial", lambda _, trial, journal: ended.append(trial))
    monkeypatch.setattr(fit, "Deadline", partial(Deadline, clock=lambda: 100 * len(ended)))
    model = PiperClassifier(900, cv=3, n_jobs=1, random_state=0).fit(*TRAIN)
    assert 9 <= len(model.leaderboard_) <= 12 and set(model.leaderboard_["status"]) <= {"ok", "stopped"}
    assert model.score(*TEST) > 0.6


def test_predicting_from_several_threads_leaves_the_thread_limits_as_they_were(ensemble):
    with threadpool_limits(2), ThreadPoolExecutor(4) as callers:
        list(callers.map(ensemble.predict, [TEST[0][:600]] * 8))
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}


def test_after_splits_in_time_every_member_learns_the_newest_rows():
    x = np.r_[np.tile([0.0, 1.0], 90), np.full(60, 2.0)]
    model = auto(6, cv=TimeSeriesSplit(3)).fit(x[:, None], x.astype(int))
    assert model.predict([[0], [1], [2]]).tolist() == [0, 1, 2]


def test_rows_without_weight_teach_nothing():
    X, y = credit_table(400)
    lying = y.where(y.index < 200, y.map({"good": "bad", "bad": "good"}))
    model = auto(6).fit(X, lying, sample_weight=y.index < 200)
    assert model.best_score_ > 0.85 and model.score(*credit_table(seed=1)) > 0.85


def test_less_time_buys_fewer_folds_and_at_last_one_split_that_keeps_groups_whole():
    groups = np.arange(7200) // 6
    table = table_to_measure(np.tile(X, (3, 1)), np.tile(y, 3), groups=groups)
    fold_plans = [affordable_folds(table, PIPELINES, PACKAGED.costs, 1.3**step, SETUP)[0] for step in range(30)]
    folds = [len(fold_plan.final) for fold_plan in fold_plans]
    assert folds == sorted(folds) and set(folds) == {1, 3, 5}
    assert not set(groups[fold_plans[0].rows[fold_plans[0].fitted]]) & set(
        groups[fold_plans[0].rows[fold_plans[0].scored]]
    )


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@pytest.mark.parametrize(
    ("rare_rows", "groups", "scoring", "validated"),
    [
        (40_000, None, "accuracy", 10_000),
        (600, None, "accuracy", 20_000),
        (40_000, 30, "accuracy", 24_000),
        (2, None, "accuracy", 24_000),
        (2, None, "roc_auc_ovr", 120_000),
    ],
)
def test_one_split_of_a_large_table_has_enough_of_each_class_and_of_groups(rare_rows, groups, scoring, validated):
    rows = np.arange(120_000)
    labels = np.where(rows < len(rows) - rare_rows, rows % 2, 2)
    table = table_to_measure(np.sin(rows)[:, None], labels, groups=groups and rows % groups)
    (fold_plan,) = affordable_folds(table, PIPELINES, PACKAGED.costs, 1, replace(SETUP, scoring=scoring))
    assert len(fold_plan.scored) == validated


def test_a_table_that_seems_too_large_starts_on_a_sample(tmp_path):
    model = PiperClassifier(600, max_trials=1, portfolio=portfolio_file(tmp_path, costs=costlier(1e6)), random_state=0)
    model.fit(np.tile(X[:1500], (5, 1)), np.tile(y[:1500], 5))
    assert model.leaderboard_["sample_rows"].tolist() == [1500] and model.score(X[1500:], y[1500:]) > 0.5


def promotion_after(engine, seconds, rows=None, stop_rounds_after=np.inf, waits_for_rivals=False):
    """What a boosting that leads is offered next, with so many seconds on a clock that stands still."""
    budget = TimeBudget(Deadline(seconds, clock=lambda: 0))
    estimator = CostEstimator(engine, PACKAGED.costs)
    budget.begin_search(lambda *_: 1)
    engine.submit(plain("LightGBM"), rows=rows, seconds=stop_rounds_after)
    pool = Pool(engine, None)
    pool.add(replace(engine.collect(), seconds=100, cost=100))
    planned_refits = FinalFit(engine, estimator, budget, pool).planned_refits
    promotions = Promotions(engine, budget, pool, SampleSizes(engine, budget, pool, estimator), planned_refits)
    promotions.waits_for_rivals = waits_for_rivals
    return promotions.ask()


def test_a_lone_trial_is_not_promoted_while_other_families_are_untried():
    with engine_on(*TRAIN, base=DEFAULT) as engine:
        assert promotion_after(engine, 50, rows=200, waits_for_rivals=True) is None


@pytest.mark.parametrize(("seconds", "promotion"), [(50, Proposal(plain("LightGBM"))), (5000, None)])
def test_a_sample_that_leads_gets_more_rows_unless_the_final_fit_will_give_it_all(seconds, promotion):
    with engine_on(*TRAIN, base=DEFAULT) as engine:
        assert promotion_after(engine, seconds, rows=200) == promotion


def test_on_a_huge_table_other_learners_wait_until_boosting_has_had_all_rows():
    budget = TimeBudget(Deadline(50, clock=lambda: 0))
    with engine_on(*TRAIN, base=DEFAULT) as engine:
        pool = Pool(engine, None)
        sizes = SampleSizes(engine, budget, pool, CostEstimator(engine, PACKAGED.costs), frozenset({"LightGBM"}))
        assert sizes.for_trial(plain("LightGBM")) == Proposal(plain("LightGBM"))
        for rows, proposal in [(200, None), (None, Proposal(plain("Network")))]:
            engine.submit(plain("LightGBM"), rows=rows)
            pool.add(engine.collect())
            assert sizes.for_trial(plain("Network")) == proposal


@pytest.mark.parametrize(("seconds", "goes_on"), [(50, False), (5000, True)])
def test_boosting_that_time_cut_short_goes_on_after_folds_if_there_is_time(seconds, goes_on):
    with engine_on(*TRAIN, base=DEFAULT) as engine:
        promotion = promotion_after(engine, seconds, stop_rounds_after=0)
    assert promotion == (Proposal(plain("LightGBM").with_continuations(1)) if goes_on else None)


def test_a_promotion_is_run_and_listed(tmp_path, monkeypatch):
    boosting = plain("LightGBM")

    def may_start(budget, pipeline, rows, kind):
        return rows is not None or kind is TrialKind.PROMOTION

    monkeypatch.setattr(TimeBudget, "may_start", may_start)
    monkeypatch.setattr(TimeBudget, "planned_refits", lambda *_: [])
    portfolio = portfolio_file(tmp_path, orders=dict.fromkeys(KINDS, (boosting,)))
    model = PiperClassifier(6000, max_trials=2, cv=2, n_jobs=1, portfolio=portfolio, random_state=0)
    board = model.fit(*make_classification(3000, 5, random_state=0)).leaderboard_.sort_values("trial")
    assert board["origin"].tolist() == ["portfolio", "promotion"] and board["sample_rows"].isna().tolist() == [0, 1]


def test_the_estimator_of_costs_learns_from_a_trial_whose_equal_had_a_fraction():
    with engine_on(*TRAIN) as engine:
        estimator = CostEstimator(engine, PACKAGED.costs)
        estimated, tried = (pipeline("e", ("LogisticRegression", {"C": C})) for C in (2.0, 2))
        before = estimator.seconds(estimated)
        estimator.learn(run_trial(engine, tried))
        assert estimated == tried and estimator.seconds(estimated) != before


def test_if_nothing_seems_affordable_and_the_cheapest_fails_the_next_is_tried(tmp_path):
    """Only the operator that fails is unknown to the cost model, which makes it seem the cheapest."""
    settings = {
        "operators": [faulty("raises"), "Discriminant"],
        "portfolio": portfolio_file(tmp_path, costs=costlier(1e9)),
    }
    with pytest.warns(PiperWarning, match="1 of 2 trials failed"):
        model = PiperClassifier(600, max_trials=2, cv=3, random_state=0, **settings).fit(*TRAIN)
    assert model.leaderboard_.query("status == 'ok'")["origin"].item() == "opening"
    assert "Discriminant" in model.leaderboard_["pipeline"][0]


def test_the_time_to_tidy_a_run_folder_grows_with_its_files_however_small_they_are(tmp_path, monkeypatch):
    seconds_for_each_file = []

    def note(budget, costs):
        if files := len(list(tmp_path.glob("nodes/*-fitted*"))):
            seconds_for_each_file.append(costs.after_refits / files)

    monkeypatch.setattr(TimeBudget, "reserve", note)
    settings = {"structure": "N>e", "operators": "GaussianNB", "optimizer": "random", "cv": 2, "n_jobs": 1}
    PiperClassifier(6000, max_trials=20, run_dir=tmp_path, random_state=0, **settings).fit(*TRAIN)
    assert len(seconds_for_each_file) == 20 and seconds_for_each_file[-1] > 1e-3


def test_hundreds_of_classes_get_one_split_and_no_stack_however_much_time_there_is():
    rows = np.arange(30_000)
    table = table_to_measure(np.sin(rows)[:, None], rows % 300)
    (fold_plan,) = affordable_folds(table, PIPELINES, PACKAGED.costs, np.inf, SETUP)
    assert len(fold_plan.scored) == 6000
    with Engine(table, (fold_plan,), SETUP) as engine:
        sizes = SampleSizes(
            engine, TimeBudget(Deadline(None)), Pool(engine, None), CostEstimator(engine, PACKAGED.costs)
        )
        assert sizes.for_trial(plain("LightGBM")) == Proposal(plain("LightGBM"))
        assert sizes.for_trial(pipeline("(N&e)>e", "GaussianNB", "LightGBM", base=DEFAULT)) is None
