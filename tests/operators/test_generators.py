"""Each feature generator finds the signal that it is for, names its features, and finds none where there is none."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit
from support import DEFAULT, engine_on, info_of, model_of, orders_table, pipeline, piper, quick, run_trial

from piper_automl import PiperClassifier, PiperError, PiperRegressor, load
from piper_automl.serving.script.script import script_of

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
ROWS = 2400
GENERATORS = [each.name for each in DEFAULT.operators if each.is_generator]
SMALL = ("LightGBM", {"num_leaves": 8, "learning_rate": 0.2})


def spelt(random, count, length=6):
    return np.array(["".join(each) for each in random.choice(list("abcdefghijklmnop"), (count, length))])


def rare_words(random):
    """Each of 900 words leans one way, and the dense view has only 500."""
    words, y = spelt(random, 900), random.integers(2, size=ROWS)
    telling = words[2 * random.integers(450, size=(ROWS, 2)) + y[:, None]]
    common = random.choice(spelt(random, 520), (ROWS, 8))
    return pd.DataFrame({"note": [" ".join(each) for each in np.hstack([common, telling])]}), y


def endings_of_names(random):
    y = random.integers(2, size=ROWS)
    return pd.DataFrame({"name": np.char.add(spelt(random, ROWS, 8), np.where(y, "sson", "ovna"))}), y


def delays(random):
    ordered = pd.Timestamp("2020") + pd.to_timedelta(random.integers(10**8, size=ROWS), "s")
    hours = random.integers(48, size=ROWS)
    return pd.DataFrame({"ordered": ordered, "sent": ordered + pd.to_timedelta(hours * 3601, "s")}), hours % 24 > 11


def minutes(random):
    moments = pd.Timestamp("2020") + pd.to_timedelta(random.integers(10**8, size=ROWS), "s")
    return pd.DataFrame({"at": moments}), moments.minute < 30


def pairs_of_categories(random):
    levels = random.integers(14, size=(ROWS, 8))
    X = pd.DataFrame(levels).add_prefix("level").map("v{}".format)
    return X, random.integers(2, size=(14, 14))[levels[:, 2], levels[:, 5]]


def two_categories(random):
    X, y = pairs_of_categories(random)
    return X[["level2", "level5"]], y


def prices_within_shops(random):
    shops, above = random.integers(120, size=ROWS), random.normal(size=ROWS)
    return pd.DataFrame({"shop": [f"s{each}" for each in shops], "price": 100 + 9 * shops + above}), above > 0


def close_numbers(random):
    X = pd.DataFrame(random.normal(size=(ROWS, 4)) * 100, columns=list("abcd"))
    X["b"] = X["a"] + (difference := random.normal(size=ROWS) * 3)
    return X, difference > 0


@pytest.mark.parametrize(
    ("table", "structure", "steps", "said"),
    [
        (rare_words, "t>e", ("Words", ("SparseLinear", {"freedom": 20})), "words of 'note'"),
        (endings_of_names, "(t>t)>e", ("Words", "Projection", SMALL), "words and spelling of 'name'"),
        (delays, "(N&t)>e", ("Dates", SMALL), "days from 'ordered' to 'sent'"),
        (minutes, "(N&t)>e", ("Dates", SMALL), "place of 'at' in its hour"),
        (pairs_of_categories, "(N&t)>e", ("Combinations", SMALL), "by 'level2' and 'level5'"),
        (
            two_categories,
            "t>e",
            (("Indicators", {"pairs": 50, "strength": 2}), ("SparseLinear", {"freedom": 10})),
            "each value of",
        ),
        (prices_within_shops, "(N&t)>e", ("Aggregates", SMALL), "'price' against its mean by 'shop'"),
        (close_numbers, "(N&t)>e", ("Arithmetic", SMALL), "'a'"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_generator_finds_what_the_table_alone_hides_and_names_it(table, structure, steps, said):
    X, y = table(np.random.default_rng(0))
    made = pipeline(structure, *steps, base=DEFAULT)
    with engine_on(X, np.asarray(y), base=DEFAULT, cv=[(np.arange(2000), np.arange(2000, ROWS))]) as engine:
        engine.hold(made)
        error, without = (
            1 - run_trial(engine, each).score for each in (made, pipeline("N>e", steps[-1], base=DEFAULT))
        )
        names = engine.fitted(made, engine.fold_plan_of(made)).generated_features()[made.steps[0].operator]
    assert error < min(0.15, 0.6 * without)
    assert any(said in name for name in names)


@pytest.mark.parametrize("split", ["shuffled", "groups", "time"])
def test_with_shuffled_labels_and_2000_ids_every_generator_stays_at_chance(split):
    random, rows = np.random.default_rng(0), 4000
    ids = random.integers(2000, size=rows)
    X = orders_table(rows).assign(id=[f"id{each}" for each in ids], amount=random.normal(size=rows))
    X["review"] = X["review"].str[:14].mask(random.random(rows) < 0.5, X["id"] + " wrote this")
    # With groups, the label belongs to the id. That would be found if a group were on both sides.
    y = random.integers(2, size=rows)[ids if split == "groups" else slice(None)]
    folds = {"groups": {"groups": ids, "cv": 2}, "time": {"cv": TimeSeriesSplit(2)}}.get(split, {"cv": 2})
    with engine_on(X, y, base=DEFAULT, **folds) as engine:
        for generator in GENERATORS:
            learner = "SparseLinear" if generator in ("Words", "Indicators") else SMALL
            engine.submit(pipeline("t>e", generator, learner, base=DEFAULT))
        scores = {(trial := engine.collect()).pipeline.outline: trial.score for _ in GENERATORS}
    assert {name: score for name, score in scores.items() if score > 0.54} == {}


@pytest.mark.parametrize("generator", ["Combinations", "Arithmetic"])
def test_a_screen_does_not_see_the_rows_that_are_scored(generator):
    random, tried = np.random.default_rng(0), pipeline("t>e", generator, "GaussianNB", base=DEFAULT)
    X, noise = pd.DataFrame(random.integers(6, size=(1500, 6))).add_prefix("x"), random.integers(2, size=1500)

    def names_with(scored_labels):
        y = np.concatenate([noise[:500], scored_labels[500:]])
        with engine_on(X, y, base=DEFAULT, cv=[(np.arange(500), np.arange(500, 1500))]) as engine:
            run_trial(engine, tried)
            return engine.fitted(tried, engine.fold_plan_of(tried)).generated_features()

    assert names_with((X["x0"] + X["x1"]) % 2) == names_with(X["x4"] > X["x5"]) != {}


def test_what_a_column_holds_decides_its_kind_whatever_its_dtype():
    X = orders_table(300).assign(
        email=np.char.add(spelt(np.random.default_rng(0), 300, 9), "@example.org"),
        order=[f"ORD-{each}" for each in range(300)],
    )
    for dtype in (object, "category"):
        encoder = info_of(quick().fit(X.astype(dict.fromkeys(["review", "email"], dtype)), np.arange(300) % 2)).encoder
        kinds = {each.name: each.kind for each in encoder.columns}
        assert (kinds["review"], kinds["email"], list(encoder.left_out)) == ("text", "text", ["order"])


@pytest.fixture(scope="module")
def stores():
    random = np.random.default_rng(0)
    store, X = random.integers(200, size=ROWS), orders_table(ROWS).drop(columns="review")
    X, y = X.assign(store=[f"<b>{each}" for each in store]), random.integers(2, size=200)[store]
    X = X.rename(columns={"store": "<b>store"})
    return PiperClassifier(None, max_trials=3, cv=3, random_state=0).fit(X[:2000], y[:2000]), X[2000:], y[2000:]


def test_by_default_200_stores_that_settle_the_class_are_learned_and_get_the_importance(stores):
    model, X, y = stores
    assert model.score(X, y) > 0.97
    assert model.importance().index[0] == model.importance(X).index[0] == "<b>store"


def test_show_and_the_report_say_which_generated_features_the_model_uses(stores, tmp_path):
    stores[0].save(path := tmp_path / "model.piper")
    made = json.loads(piper("show", path, "--json").stdout)["made_features"]
    assert any("'<b>store'" in name for names in made.values() for name in names)
    piper("report", path, "-o", page := tmp_path / "report.html")
    shown, listed = piper("show", path).stdout, page.read_text().partition('id="generated"')[2].partition("</ul>")[0]
    assert all(f"{generator}: {names[0]}" in shown and f"{generator}: " in listed for generator, names in made.items())
    assert "&lt;b&gt;store" in listed and "<b>" not in listed


@pytest.mark.slow
def test_the_signal_in_a_sparse_matrixs_rare_columns_is_found_saved_and_exported(tmp_path):
    """With so many rows, only the 500 fullest columns become dense."""
    random = np.random.default_rng(0)
    rare = sparse.random_array((40_500, 2000), density=0.001, random_state=random, format="csr")
    full = sparse.random_array((40_500, 500), density=0.004, random_state=random, format="csr")
    X, y = sparse.hstack([full, rare], format="csr"), rare @ random.normal(size=2000)
    model = PiperRegressor(None, max_trials=2, cv=2, random_state=0).fit(X[:40_000], y[:40_000])
    model.save(tmp_path / "model.piper")
    predicted = load(tmp_path / "model.piper").predict(X[40_000:])
    assert model.score(X[40_000:], y[40_000:]) > 0.7
    assert predicted[:3] == pytest.approx(model.predict(X[40_000:40_003].toarray()), abs=1e-5)
    exec(script_of(model_of(model)), names := {"__name__": "exported"})
    assert names["build"]().fit(X[:40_000], y[:40_000]).predict(X[40_000:]) == pytest.approx(predicted, abs=1e-3)


def test_a_run_folder_notices_that_only_rare_categories_have_changed(tmp_path):
    X, y = pd.DataFrame({"id": [f"id{each % 80}" for each in range(400)]}), np.arange(400) % 2
    quick(run_dir=tmp_path, operators="GaussianNB").fit(X, y)
    with pytest.raises(PiperError, match="other data"):
        quick(run_dir=tmp_path, operators="GaussianNB").fit(X.replace("id79", "id78"), y)


def test_in_time_a_category_that_begins_late_gets_its_means():
    shops = np.random.default_rng(0).integers(100, size=ROWS) * (np.arange(ROWS) > 700)
    X, means = (
        pd.DataFrame({"shop": [f"s{each}" for each in shops]}),
        pipeline("t>e", "TargetMeans", SMALL, base=DEFAULT),
    )
    with engine_on(X, shops % 2, base=DEFAULT, cv=TimeSeriesSplit(2, test_size=200)) as engine:
        assert run_trial(engine, means).score > 0.95
