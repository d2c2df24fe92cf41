"""Probabilities stay honest, and the rule that picks a class serves the score, or the user's costs."""

import io
import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_score, recall_score
from support import DATA, credit_table, piper, quick

from piper_automl import PiperError, load

X, y = make_classification(5000, 6, weights=[0.9], class_sep=0.3, random_state=0)


@pytest.mark.parametrize("settings", [{"structure": None, "max_trials": 5}, {"structure": "N>e"}], ids=str)
def test_f1_moves_the_threshold_and_not_the_probabilities(settings, tmp_path):
    quick(scoring="f1", **settings).fit(X[:1200], y[:1200]).save(path := tmp_path / "model.piper")
    model = load(path)
    probabilities, predicted = model.predict_proba(X[1200:])[:, 1], model.predict(X[1200:])
    assert probabilities.mean() == pytest.approx(y[:1200].mean(), abs=0.02)
    assert f1_score(y[1200:], predicted) > f1_score(y[1200:], probabilities > 0.5) + 0.02
    threshold = float(piper("show", path).stdout.partition("above a probability of ")[2].split()[0])
    assert probabilities[predicted == 0].max() - 1e-3 < threshold < probabilities[predicted == 1].min() + 1e-3
    assert json.loads(piper("show", path, "--json").stdout)["validation"]["scores"]["f1"] == model.best_score_


def test_among_several_classes_the_rare_ones_get_their_due():
    X, y = make_classification(
        4000, 6, n_informative=4, n_classes=3, weights=[0.85, 0.1], class_sep=0.5, random_state=0
    )
    model = quick(scoring="balanced_accuracy").fit(X[:1000], y[:1000])
    most_likely = model.predict_proba(X[1000:]).argmax(axis=1)
    assert (
        balanced_accuracy_score(y[1000:], model.predict(X[1000:]))
        > balanced_accuracy_score(y[1000:], most_likely) + 0.03
    )


def test_a_tilted_model_of_format_4_keeps_its_classes_and_gets_honest_probabilities():
    model, expected = load(DATA / "model-v4-tilted.piper"), json.loads((DATA / "model-v4-tilted.json").read_text())
    assert np.flatnonzero(model.predict(X[1200:2200])).tolist() == expected["predicted_positive"]
    assert expected["mean_probability"] > 0.2
    assert model.predict_proba(X[1200:2200])[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)


NEW = pd.DataFrame(X[1200:], columns=list("abcdef")).assign(y=np.where(y[1200:], "yes", "no"))


def cost_of(predicted):
    return (5 * ((NEW["y"] == "yes") & (predicted == "no")) + ((NEW["y"] == "no") & (predicted == "yes"))).mean()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("costs"), pd.DataFrame(X[:1200], columns=list("abcdef"))
    table.assign(y=np.where(y[:1200], "yes", "no")).to_csv(folder / "old.csv", index=False)
    NEW.assign(shop=np.resize(["north", "North", "south", None], len(NEW))).to_csv(folder / "new.csv", index=False)
    flags = "--target y --cost yes no 5 --holdout 0.2 --structure N>e --max-trials 1 --time-budget none --seed 0"
    piper("fit", folder / "old.csv", *flags.split(), "-o", folder / "model.piper")
    return folder


@pytest.fixture(scope="module")
def costly(folder):
    return load(folder / "model.piper")


@pytest.fixture(scope="module")
def three_classes():
    return quick(operators="GaussianNB").fit(X[:300], np.digitize(X[:300, 0] + X[300:600, 1], [-0.5, 0.5]))


def predicted_by(*arguments):
    return pd.read_csv(io.StringIO(piper("predict", *arguments).stdout))


def test_costs_cut_where_the_two_mistakes_are_equally_dear_and_that_saves(costly, folder):
    probabilities, predicted = costly.predict_proba(NEW)[:, 1], costly.predict(NEW)
    assert costly.costs == {("yes", "no"): 5} and np.array_equal(predicted == "yes", probabilities > 1 / 6)
    assert cost_of(predicted) < 0.95 * cost_of(np.where(probabilities > 0.5, "yes", "no"))
    shown = json.loads(piper("show", folder / "model.piper", "--json").stdout)
    assert shown["threshold"] == pytest.approx({"yes": 1 / 6}) and not shown["decided_after_scoring"]
    for scored in (shown["validation"], shown["holdout"]):
        rows = {(each["true"], each["predicted"]): each["rows"] for each in scored["confusion"]}
        assert -scored["scores"]["neg_cost"] * scored["rows"] == pytest.approx(
            5 * rows["yes", "no"] + rows["no", "yes"]
        )
    assert shown["validation"]["scores"]["accuracy"] == costly.best_score_


@settings(max_examples=20)
@given(st.dictionaries(st.tuples(st.integers(0, 2), st.integers(0, 2)), st.floats(0.1, 50)))
def test_among_several_classes_the_cheapest_is_predicted(three_classes, sizes):
    costs = {pair: -size if pair[0] == pair[1] else size for pair, size in sizes.items()}
    matrix = np.array([[costs.get((true, said), true != said) for said in range(3)] for true in range(3)])
    expected = three_classes.predict_proba(X[:50]) @ matrix
    predicted = deepcopy(three_classes).set_params(costs=costs).predict(X[:50])
    assert expected[np.arange(50), predicted] == pytest.approx(expected.min(axis=1))


def test_a_fitted_model_takes_another_rule_at_once_and_is_saved_with_it(costly, tmp_path):
    model, probabilities = deepcopy(costly), costly.predict_proba(NEW)
    model.set_params(threshold=0.95, positive_class="no").save(path := tmp_path / "model.piper")
    for each in (model, load(path)):
        assert np.array_equal(each.predict(NEW) == "no", probabilities[:, 0] > 0.95)
    assert np.array_equal(model.predict_proba(NEW), probabilities)
    assert "before its decision rule was changed" in piper("show", path).stdout
    assert np.array_equal(model.set_params(threshold=None, costs=None).predict(NEW) == "yes", probabilities[:, 1] > 0.5)


def test_the_commands_take_a_rule_for_once_or_for_good(costly, folder, tmp_path):
    model, data, probabilities = folder / "model.piper", folder / "new.csv", costly.predict_proba(NEW)[:, 1]
    piper("decide", model, "--threshold", 0.3, "-o", fixed := tmp_path / "fixed.piper")
    piper("decide", fixed, "--reset", "-o", plain := tmp_path / "plain.piper")
    for arguments, threshold in (([fixed], 0.3), ([plain], 0.5), ([fixed, "--cost", "yes", "no", 9], 0.1)):
        assert np.array_equal(predicted_by(*arguments, data)["prediction"] == "yes", probabilities > threshold)


def test_the_top_rows_are_the_likeliest(costly, folder, three_classes):
    likeliest = np.argsort(-costly.predict_proba(NEW)[:, 1], kind="stable")[:7]
    written = predicted_by(folder / "model.piper", folder / "new.csv", "--top", 7)
    assert list(written) == ["row", "probability_yes", "prediction"] and written["row"].tolist() == list(likeliest + 1)
    assert costly.top(NEW.set_axis(NEW.index + 50), 7).index.tolist() == list(likeliest + 50)
    assert three_classes.top(X, 1, label=2).index[0] == three_classes.predict_proba(X)[:, 2].argmax()
    with pytest.raises(PiperError, match="name the one to rank"):
        three_classes.top(X, 1)


@pytest.mark.parametrize(("cost_of_a_find", "may_earn"), [(0, False), (-0.01, True)])
def test_the_interval_of_a_cost_reaches_below_zero_only_if_something_is_earned(cost_of_a_find, may_earn, tmp_path):
    rows = pd.DataFrame({"x": np.tile([-1.0, 1.0], 100) * np.linspace(1, 2, 200), "y": ["no", "yes"] * 100})
    costs = {("yes", "no"): 10, ("yes", "yes"): cost_of_a_find}
    quick(operators="GaussianNB", costs=costs).fit(rows[["x"]][:100], rows["y"][:100]).save(tmp_path / "model.piper")
    rows.loc[101, "y"] = "no"
    rows[100:].to_csv(tmp_path / "new.csv", index=False)
    found = json.loads(piper("evaluate", tmp_path / "model.piper", tmp_path / "new.csv", "--json").stdout)
    low, high = found["intervals"]["neg_cost"]
    assert low < found["scores"]["neg_cost"] < high
    assert (high > 0) == may_earn


def test_evaluate_gives_costs_lift_intervals_and_segments(costly, folder):
    found = json.loads(piper("evaluate", folder / "model.piper", folder / "new.csv", "--by", "shop", "--json").stdout)
    predicted, probabilities, is_yes = costly.predict(NEW), costly.predict_proba(NEW)[:, 1], y[1200:]
    assert -found["scores"]["neg_cost"] == pytest.approx(cost_of(predicted)) == found["decision"]["cost"]
    assert found["cost_of_most_likely"] == pytest.approx(cost_of(np.where(probabilities > 0.5, "yes", "no")))
    assert -found["baseline"]["neg_cost"] == pytest.approx(min(cost_of("yes"), cost_of("no")))
    for name, score in {"precision": precision_score, "recall": recall_score}.items():
        assert found["decision"][name] == pytest.approx(score(is_yes, predicted == "yes"))
    lifts = is_yes[np.argsort(-probabilities)].reshape(10, -1).mean(axis=1) / is_yes.mean()
    assert [each["lift"] for each in found["deciles"]] == pytest.approx(lifts, abs=0.05)

    is_right = predicted == NEW["y"]
    reach = 1.96 * is_right.sem()
    assert found["intervals"]["accuracy"] == pytest.approx(is_right.mean() + np.array([-reach, reach]), abs=reach / 5)
    by_shop = is_right.groupby(np.resize(["north", "north", "south", "(missing)"], len(NEW))).mean().to_dict()
    assert {name: each["scores"]["accuracy"] for name, each in found["segments"].items()} == pytest.approx(by_shop)


def test_a_column_of_numbers_is_scored_in_bands(folder):
    NEW[:100].assign(age=range(100)).to_csv(data := folder / "few.csv", index=False)
    printed = piper("evaluate", folder / "model.piper", data, "--by", "age").stdout
    bands = next(table for table in printed.split("\n\n") if table.startswith("age")).splitlines()[1:]
    assert [line.split()[:4] for line in bands] == [[str(low), "to", str(low + 19), "20"] for low in range(0, 100, 20)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"costs": [[0, 1], [5, 0]]}, "must map pairs"),
        ({"costs": {(1, 0): float("nan")}}, r"got \(1, 0\): nan"),
        ({"costs": {(1, "maybe"): 5}}, "must be one of 0, 1; got 'maybe'"),
        ({"costs": {(1, 1): 5}}, "cheaper to get wrong"),
        ({"costs": {(0, 1): 0, (1, 0): 0}}, "no difference"),
        ({"threshold": 20}, "from 0 to 1"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused_before_the_search(rule, message):
    with pytest.raises(PiperError, match=message):
        quick(**rule).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decide model-v4.piper -o OUT", "Give --cost"),
        ("decide model-v5-regression.piper --threshold 0.2 -o OUT", "this model predicts a number"),
        ("evaluate model-v4-tilted.piper absent.csv --positive 1", "--positive needs --threshold"),
        ("report model-v4.piper --by shop -o OUT", "--by needs DATA"),
    ],
)
def test_a_flag_that_has_no_meaning_is_an_error(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(DATA)
    assert message in piper(*arguments.replace("OUT", str(tmp_path / "out")).split(), status=2).stderr


def test_a_reset_also_forgets_which_class_the_threshold_was_about(credit_model, tmp_path):
    credit_model.save(path := tmp_path / "0.piper")
    rules = (["--threshold", "0.3", "--positive", "bad"], ["--reset"], ["--threshold", "0.3"])
    for number, rule in enumerate(rules, start=1):
        piper("decide", path, *rule, "-o", path := tmp_path / f"{number}.piper")
    model, rows = load(path), credit_table(seed=1)[0]
    assert ((model.predict(rows) == "good") == (model.predict_proba(rows)[:, 1] > 0.3)).all()
