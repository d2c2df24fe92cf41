"""`compare` and `piper compare` promote a challenger only if it is clearly better on rows that neither model saw."""

import json

import numpy as np
import pandas as pd
import pytest
from constrained import claims_table
from scipy.stats import binom, ttest_rel
from sklearn import metrics
from support import DATA, credit_table, piper, prices_table, quick

from benchmarks.promotion import CASES, models, promotions
from piper_automl import PiperError, PiperRegressor, PiperWarning, compare, load
from piper_automl.insights.comparison import contest
from piper_automl.insights.comparison.differences import Contestant, differences
from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.classification import Classification
from piper_automl.problems.decision import Decision


def applicants(rows, seed):
    """No two have the same income, so that none matches a training row by chance."""
    X, y = credit_table(rows, seed)
    return X.assign(income=X["income"] + np.random.default_rng(seed).uniform(0, 0.1, rows)), y


FIRST, SECOND, LATEST = (applicants(rows, seed) for seed, rows in enumerate((240, 200, 300)))
X, Y = LATEST
LINEAR = {"operators": "LogisticRegression", "n_jobs": 1}


def table_of(*parts):
    return pd.concat([X.assign(**{"class": y}) for X, y in parts], ignore_index=True)


def joined(*parts):
    table = table_of(*parts)
    return table.drop(columns="class"), table["class"]


@pytest.fixture(scope="module")
def weak():
    return quick(**LINEAR).fit(FIRST[0].drop(columns="job"), FIRST[1])


@pytest.fixture(scope="module")
def strong():
    return quick(**LINEAR).fit(*SECOND)


@pytest.fixture(scope="module")
def folder(weak, strong, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    weak.save(folder / "weak.piper")
    strong.save(folder / "strong.piper")
    table_of(FIRST, SECOND, LATEST).to_csv(folder / "all.csv", index=False)
    table_of(FIRST, SECOND).to_csv(folder / "seen.csv", index=False)
    return folder


def test_the_scores_are_scikit_learns_on_the_rows_that_neither_saw(weak, strong):
    both, labels = joined(FIRST, LATEST, SECOND)
    weights = np.arange(len(both)) % 3
    found = compare(weak, strong, both, labels, by="job", sample_weight=weights)
    own = weights[240:540]
    for side, model in (("old", weak), ("new", strong)):
        assert found.scores[side].to_dict() == pytest.approx(
            {
                "neg_log_loss": -metrics.log_loss(Y, model.predict_proba(X), sample_weight=own),
                "accuracy": model.score(X, Y, own),
                "balanced_accuracy": metrics.balanced_accuracy_score(Y, model.predict(X), sample_weight=own),
                "roc_auc": metrics.roc_auc_score(Y, model.predict_proba(X)[:, 1], sample_weight=own),
            }
        )
    pilots = (X["job"] == "pilot").to_numpy()
    loss = metrics.log_loss(Y[pilots], strong.predict_proba(X[pilots]), sample_weight=own[pilots])
    assert found.segments.loc["pilot", "new"] == pytest.approx(-loss) and found.segments["rows"].sum() == 200
    assert found and found.verdict.startswith("Promote the challenger") and found.scoring == "neg_log_loss"


def test_the_interval_is_close_to_a_paired_t_tests_and_turns_with_the_models():
    old, new = models(False, None)
    X, y = CASES["number with heavy tails"].drawn(np.random.default_rng(0))
    X, y = pd.concat([X, X + 0.5, X - 0.5], ignore_index=True), np.concatenate([y, y + 1, y - 1])
    found, turned = (compare(*pair, X, y, scoring="neg_mean_absolute_error") for pair in ((old, new), (new, old)))
    low, high = ttest_rel(*(np.abs(model.predict(X) - y) for model in (old, new))).confidence_interval()
    assert found.difference == pytest.approx((low + high) / 2)
    assert np.ptp(found.interval) == pytest.approx(1.1 * (high - low), rel=0.15)
    assert turned.interval == pytest.approx((-found.interval[1], -found.interval[0]))


def test_the_command_answers_by_its_status(folder, monkeypatch):
    monkeypatch.chdir(folder)
    said = piper("compare", "weak.piper", "strong.piper", "all.csv", "--by", "job").stdout
    assert "the champion knows 240 and the challenger 200" in said
    assert said.splitlines()[-1].startswith("Promote") and "pilot" in said
    turned = json.loads(piper("compare", "strong.piper", "weak.piper", "all.csv", "--json", status=1).stdout)
    assert (turned["promote"], turned["rows"], turned["rows_seen_by_old"]) == (False, 300, 200)
    assert "clearly worse" in turned["verdict"] and turned["interval"][1] < 0
    assert "not clearly better" in piper("compare", "weak.piper", "weak.piper", "all.csv", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["strong.piper", "seen.csv"], "None of the 440 rows of seen.csv is left"),
        (["absent.piper", "all.csv"], "Cannot read absent.piper"),
        (["strong.piper", "absent.csv"], "absent.csv"),
        (["strong.piper", "all.csv", "--by", "jobs"], "Did you mean 'job'"),
        (["strong.piper", "all.csv", "--scoring", "r2"], "r2 is a score for regression"),
        (["strong.piper", "all.csv", "--scoring", "neg_cost"], "needs costs"),
        ([DATA / "model-v5-regression.piper", "all.csv"], "no score compares them"),
    ],
)
def test_an_error_is_no_answer(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    assert message in piper("compare", "weak.piper", *arguments, status=2).stderr


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt, BrokenPipeError])
def test_a_crash_is_no_answer_either(folder, monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.chdir(folder)
    monkeypatch.setattr(contest, "comparison_of", fail)
    assert not piper("compare", "weak.piper", "strong.piper", "all.csv", status=2).stdout


def test_drift_fails_only_if_it_is_asked_to_and_a_column_has_drifted(folder, tmp_path):
    X.assign(income=X["income"] * 12).to_csv(changed := tmp_path / "changed.csv", index=False)
    model = folder / "strong.piper"
    piper("drift", model, changed)
    piper("drift", model, folder / "all.csv", "--fail-on-drift")
    failed = piper("drift", model, changed, "--fail-on-drift", "--json", status=1)
    assert json.loads(failed.stdout)[0]["column"] == "income" and "drifted: 'income'" in failed.stderr
    piper("drift", model, tmp_path / "absent.csv", "--fail-on-drift", status=2)


def test_a_new_month_is_no_cause_to_fail(tmp_path):
    model = quick(**LINEAR).fit(X.assign(month=np.random.default_rng(0).integers(1, 13, len(X))), Y)
    model.save(path := tmp_path / "model.piper")
    X.assign(month=3).to_csv(march := tmp_path / "march.csv", index=False)
    assert json.loads(piper("drift", path, march, "--fail-on-drift", "--json").stdout)[0]["drifted"]


@pytest.mark.parametrize(
    ("name", "then", "now"),
    [
        ("hours_per_week", np.arange(300) % 50, 45),
        ("calls_last_month", np.arange(300) % 9, 8),
        ("rent_month", 400 + np.arange(300) % 70 * 9.5, 1000.5),
        ("birth_year", 1950 + np.arange(300) % 50, 1995 + np.arange(300) % 5),
        ("month", 1 + np.arange(300) % 12, np.nan),
    ],
)
def test_a_name_from_the_calendar_excuses_no_other_drift(name, then, now, tmp_path):
    quick(cv=2, **LINEAR).fit(X.assign(**{name: then}), Y).save(path := tmp_path / "model.piper")
    X.assign(**{name: now}).to_csv(data := tmp_path / "new.csv", index=False)
    assert f"drifted: {name!r}" in piper("drift", path, data, "--fail-on-drift", status=1).stderr


def test_rows_without_exposure_count_for_neither_model():
    """They are easy to predict, and would flatter a model that has no exposure."""
    (policies, claims, _), (later, later_claims, _) = claims_table(400), claims_table(400, seed=1)
    is_idle = later.index % 2 == 0
    later, later_claims = later.assign(years=later["years"].mask(is_idle, 0)), later_claims.mask(is_idle, 0)
    pair = [quick(PiperRegressor, exposure=each, n_jobs=1, cv=2).fit(policies, claims) for each in ("years", None)]
    errors = [metrics.mean_absolute_error(later_claims[~is_idle], each.predict(later[~is_idle])) for each in pair]
    for step in (1, -1):
        with pytest.warns(PiperWarning, match="exposure of 0"):
            found = compare(*pair[::step], later, later_claims, scoring="neg_mean_absolute_error")
        assert found.rows == 200 and found.difference == pytest.approx(step * (errors[0] - errors[1]))
        assert found.lacks == (("the constraint on 'years'",) if step == 1 else ())


def test_a_better_challenger_is_promoted_only_with_the_champions_constraints(strong):
    def constrained(rows, labels, **monotone):
        return quick(operators="Additive", positive_class="bad", monotone=monotone, n_jobs=1, cv=2).fit(rows, labels)

    old = constrained(FIRST[0].drop(columns="job"), FIRST[1], income=-1)
    found = compare(old, strong, X, Y)
    assert found.interval[0] > 0 and not found.promote and found.verdict.endswith("lacks the constraint on 'income'")
    assert compare(old, constrained(*SECOND, income=-1, age=1), X, Y).promote
    assert compare(old, constrained(*SECOND, income=1), X, Y).lacks


def test_a_better_challenger_is_not_promoted_without_a_threshold_if_the_champion_has_one(folder, monkeypatch):
    monkeypatch.chdir(folder)
    piper("decide", "weak.piper", "--threshold", 0.6, "-o", "careful.piper")
    assert "but lacks a threshold" in piper("compare", "careful.piper", "strong.piper", "all.csv", status=1).stdout
    piper("compare", "careful.piper", "strong.piper", "all.csv", "--threshold", 0.6)


def test_a_compact_challenger_is_not_judged_on_its_own_rows(weak, strong, folder, tmp_path):
    small = strong.compact()
    assert compare(weak, small, *joined(SECOND, LATEST)).rows == 300
    assert compare(strong, small, *joined(LATEST, SECOND, FIRST)).rows == 540
    with pytest.raises(PiperError, match="the challenger keeps no hashes"):
        compare(weak, small, *joined(FIRST, SECOND, LATEST))
    with pytest.raises(PiperError, match="give assume_new=True"):
        compare(weak, small, SECOND[0][:150], SECOND[1][:150])
    assert compare(weak, small, X, Y, assume_new=True).promote
    with pytest.warns(PiperWarning, match="The champion keeps no hashes"):
        assert not compare(small, weak, X, Y).promote

    small.save(path := tmp_path / "small.piper")
    table_of(LATEST).to_csv(data := tmp_path / "latest.csv", index=False)
    assert "--assume-new" in piper("compare", folder / "weak.piper", path, data, status=2).stderr
    piper("compare", folder / "weak.piper", path, data, "--assume-new")


def test_both_pay_the_champions_costs_and_decide_by_their_own_rules(folder):
    old, new = load(folder / "weak.piper").set_params(costs={("bad", "good"): 7}), load(folder / "strong.piper")
    found = compare(old, new.set_params(threshold=0.01), X, Y)
    paid = [(np.where(Y == "bad", 7, 1) * (model.predict(X) != Y)).mean() for model in (old, new)]
    assert found.scores.loc["neg_cost", ["old", "new"]].tolist() == pytest.approx(-np.array(paid))
    assert found.scoring == "neg_cost" and not found.promote


def test_better_probabilities_do_not_promote_clearly_worse_decisions(weak, folder):
    with pytest.warns(PiperWarning, match="different rules"):
        found = compare(weak, load(folder / "strong.piper").set_params(threshold=1e-9), X, Y)
    assert found.interval[0] > 0 and not found.promote and "clearly worse by accuracy" in found.verdict


def test_a_score_of_one_class_is_about_the_champions(strong):
    old = quick(scoring="f1", positive_class="bad", **LINEAR).fit(*FIRST)
    expected = metrics.f1_score(Y, strong.predict(X), pos_label="bad")
    assert compare(old, strong, X, Y).scores.loc["f1", "new"] == pytest.approx(expected)


def test_regressors_of_other_scales_and_unnamed_columns_are_compared_in_the_users_unit():
    (first, prices), (second, _), (latest, truth) = (prices_table(seed=seed) for seed in range(3))
    old = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(first.to_numpy(), 2 * prices)
    new = old.refit(second.to_numpy(), prices_table(seed=1)[1])
    found = compare(old, new, latest.to_numpy(), truth.to_numpy(), by=latest["job"])
    errors = [metrics.root_mean_squared_error(truth, model.predict(latest.to_numpy())) for model in (old, new)]
    assert found.promote and found.difference == pytest.approx(errors[0] - errors[1])
    assert found.segments.index.name == "job"


def test_only_the_model_that_was_fitted_with_related_tables_gets_them(weak, folder, tmp_path):
    def with_keys(part, start):
        keys = start + np.arange(len(part[0]))
        return part[0].drop(columns="job").assign(person=keys), pd.DataFrame({"person": keys, "job": part[0]["job"]})

    (first, jobs), (latest, later_jobs) = with_keys(SECOND, 0), with_keys(LATEST, 1000)
    new = quick(**LINEAR).fit(first, SECOND[1], related={"jobs": jobs})
    found = compare(weak, new, latest, Y, related={"jobs": later_jobs})
    assert found.promote and found.scores.loc["accuracy", "new"] == new.score(latest, Y, related={"jobs": later_jobs})
    with pytest.raises(PiperError, match="no use for 'jobs'"):
        compare(weak, weak, latest, Y, related={"jobs": later_jobs})

    new.save(path := tmp_path / "new.piper")
    table_of((latest, Y)).to_csv(data := tmp_path / "latest.csv", index=False)
    later_jobs.to_csv(lookup := tmp_path / "jobs.csv", index=False)
    printed = json.loads(piper("compare", folder / "weak.piper", path, data, "--related", lookup, "--json").stdout)
    assert printed["difference"] == pytest.approx(found.difference)


def test_too_few_rows_or_groups_promote_nothing(weak, strong):
    for found in (compare(weak, strong, X[:19], Y[:19]), compare(weak, strong, X, Y, groups=np.zeros(len(X)))):
        assert found.interval is None and not found.promote and "too few" in found.verdict


def test_rows_whose_outcomes_are_all_alike_judge_nothing(weak, strong):
    with pytest.raises(PiperError, match="only one class"):
        compare(weak, strong, X[Y == "good"], Y[Y == "good"])


def test_the_groups_of_a_fit_must_be_there():
    old, new = models(False, "shop")
    X, y = CASES["30 groups of unequal size"].drawn(np.random.default_rng(0))
    with pytest.raises(PiperError, match="had groups, 'shop', that these rows lack"):
        compare(old, new, X.drop(columns="shop"), y)
    grouped, alone = (np.ptp(compare(old, new, X, y, groups=groups).interval) for groups in (None, "none"))
    assert grouped > 1.5 * alone


@pytest.mark.parametrize(
    ("case", "unit"),
    [
        ("ids that no fit knew of", "groups of 'customer_id'"),
        ("14 days", "periods"),
        ("each row five times", "repeated rows"),
        ("same features, other targets", "repeated rows"),
    ],
)
def test_rows_that_go_together_are_resampled_together(case, unit):
    case = CASES[case]
    found = compare(*models(case.has_classes, case.known_to_the_fit), *case.drawn(np.random.default_rng(0)))
    assert found.to_dict()["resampled"] == unit and f"resampling whole {unit}" in str(found)


def test_rows_that_are_equal_by_chance_each_count():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(-1, 2, (600, 2)), columns=["a", "b"])
    found = compare(*models(True, None), X, X["b"] + random.normal(size=600) > 1)
    assert found.promote and found.to_dict()["resampled"] == "rows"


def test_a_rare_and_costly_mistake_that_the_rows_lack_is_allowed_for():
    """The challenger approves some rows that the champion refuses. One in eleven is bad and costs 10, so they tie."""
    rows = np.arange(200)
    costs = Decision(costs=((1, 0, 10.0),))

    def is_promoted(disputed, bad):
        truth = ((rows < bad) | (rows >= 180)).astype(int)
        scorer = scorer_for(Classification(np.array([0, 1])), "accuracy").on(truth, None, None)
        refusals = ((rows < disputed) | (rows >= 180), rows >= 180)
        old, new = (Contestant(scorer, np.column_stack([~each, each]) * 1.0, costs, costs) for each in refusals)
        return differences(old, new, rows, {})["neg_cost"].is_clearly_better

    for disputed in (20, 30, 40):
        assert sum(binom.pmf(bad, disputed, 1 / 11) for bad in range(2) if is_promoted(disputed, bad)) <= 0.05
    assert is_promoted(60, 0)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["30 groups of unequal size", "same features, other targets"])
def test_an_equally_good_model_is_seldom_promoted_where_a_t_test_often_would(case):
    counts = promotions(CASES[case], range(1000, 1060))
    assert counts["promoted"] <= 3 < 8 <= counts["by_t_test"]
