"""Near copies and oversampled rows do not raise a score, and rows that are alike by nature are left as they are."""

import shutil

import numpy as np
import pandas as pd
import pytest
from flattering import RUN_FOLDERS, in_two_batches, noise, shuffled, with_copies_of_the_rare_class, with_smote
from sklearn import datasets
from support import DATA, quick

from piper_automl import PiperError, PiperRegressor, PiperWarning
from piper_automl.problems.classification import Classification
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs

pytestmark = [pytest.mark.filterwarnings(f"ignore:{start}") for start in ("No pipeline beat", r"\d+ of the \d+ rows")]
X, Y = noise()
RARE = noise(600, share=0.1)


def twice(change, X=X):
    return pd.concat([X, change(X)], ignore_index=True), np.tile(Y, 2)


def jittered(X, size):
    return X + np.random.default_rng(1).normal(0, size, X.shape)


def few_values(rows, values, share):
    random = np.random.default_rng(0)
    return pd.DataFrame(random.integers(values, size=(rows, len(values)))), noise(rows, share=share)[1]


def scores(model):
    return model.leaderboard_.set_index("trial")["score"][1], model.holdout_score_


def prepared(X, y):
    inputs = Inputs(X, y, Classification.learn)
    inputs.order_by("auto", has_own_splits=False)
    inputs.leave_out_synthetic_rows(Deadline(None))
    return inputs, inputs.splitting(inputs.prepared(None))


FLATTERING = {
    "smote": with_smote(*RARE),
    "smote, shuffled": shuffled(*with_smote(*RARE)),
    "a batch name": in_two_batches(X, Y),
    "a batch name among categories": in_two_batches((2 * X).round().astype(str) + " units", Y),
    "the date of a load": twice(lambda X: X.assign(loaded="2024-02-01"), X.assign(loaded="2024-01-01")),
    "0.0001 in one column": twice(lambda X: X.assign(x0=X["x0"] + 0.0001)),
    "0.0001 in one of two columns": twice(lambda X: X.assign(x0=X["x0"] + 0.0001), X[["x0", "x1"]]),
    "a little noise and a batch name": twice(lambda X: jittered(X, 0.02).assign(batch=1), X.assign(batch=0)),
    "few values": with_copies_of_the_rare_class(*few_values(1000, [8, 8, 5], 0.08)),
    "few values, shuffled": shuffled(*with_copies_of_the_rare_class(*few_values(1000, [8, 8, 5], 0.08))),
    "one column": shuffled(*with_copies_of_the_rare_class(RARE[0][["x0"]], RARE[1])),
}


@pytest.mark.parametrize("case", FLATTERING)
def test_noise_scores_at_chance(case):
    validation, holdout = scores(quick(operators="ExtraTrees", scoring="roc_auc", holdout=0.3).fit(*FLATTERING[case]))
    assert validation < 0.66 and holdout < 0.7


def test_near_copies_do_not_flatter_a_regression():
    doubled, y = twice(lambda X: X.assign(x0=X["x0"] + 0.0001))[0], noise(seed=1)[0]["x0"].to_numpy()
    model = quick(PiperRegressor, operators="ExtraTrees", scoring="r2", holdout=0.3).fit(doubled, np.r_[y, y + 0.0001])
    assert max(scores(model)) < 0.1


@pytest.mark.parametrize("columns", [2, 5, 40])
@pytest.mark.parametrize(("dtype", "growth"), [("float64", 1), ("float32", 1), ("float64", 10)])
def test_the_interpolated_rows_are_left_out_and_the_classes_keep_their_balance(columns, dtype, growth):
    X, y = noise(400, columns, 0.15)
    X, y = with_smote(X * growth ** (np.arange(columns) % 4), y)
    rows = np.random.default_rng(0).permutation(len(y))
    inputs, splitting = prepared(X.iloc[rows].astype(dtype), y[rows])
    assert len(set(rows[inputs.available]) ^ set(range(400))) <= 14 and splitting.no_honest_score is None
    assert inputs.weights[y[rows]].sum() == pytest.approx(inputs.weights[~y[rows]].sum())


def test_after_smote_a_real_signal_is_still_learned_and_the_rare_class_favoured():
    def table(seed):
        X, y = noise(1000, 4, 0.1, seed)
        return X.assign(x0=X["x0"] + 2 * y), y

    with pytest.warns(PiperWarning, match="800 of the 1800 rows are interpolated"):
        model = quick(operators="LogisticRegression", holdout=0.3).fit(*shuffled(*with_smote(*table(0))))
    new, y = table(1)
    recalls = [(model.predict(new)[y == label] == label).mean() for label in (False, True)]
    assert min(recalls) > 0.75 and model.holdout_score_ == pytest.approx(np.mean(recalls), abs=0.08)


def test_where_rounding_hides_the_interpolated_rows_the_fit_says_that_it_has_no_score():
    X, y = with_smote(*noise(600, 4, 0.1))
    with pytest.warns(PiperWarning, match="No score of this fit says how new rows will do.*before oversampling"):
        assert "balance the target" in prepared((4 * X).round(), y)[1].no_honest_score


def snapshots():
    """The same customers a month later, of whom a few have left."""
    X2, y = twice(lambda X: X.assign(month="2024-02"), X.assign(month="2024-01"))
    return X2, y | (np.arange(800) >= 770)


def proportional_columns():
    """The columns are multiples of one size, apart from a third of the rare class."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (1000, 1)) * np.arange(1, 4)
    X[:35] += random.normal(0, 10 / 3, (35, 3))
    order = random.permutation(1000)
    return X.round(2)[order], order < 100


def ordinary_tables():
    random, grid = np.random.default_rng(0), np.mgrid[:12, :12, :12].reshape(3, -1).T / 7
    cells = few_values(3000, [6, 6, 4], 0.5)[0]
    curve = np.linspace(0, 9, 600)
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name, getattr(datasets, f"load_{name}")(return_X_y=True)
    yield "a grid", (grid, grid.sum(axis=1) > 2.5)
    yield "a curve", (np.column_stack([np.sin(curve), curve, 2 * curve]), curve % 2 < 1)
    yield (
        "few values and a strong signal",
        (cells, random.random(3000) < 1 / (1 + np.exp(10 - cells.sum(axis=1) * 1.4))),
    )
    yield "few values and a rule", (cells, (cells[0] + cells[1]) % 3 == 0)
    yield "snapshots", snapshots()
    yield "proportional columns", proportional_columns()


@pytest.mark.parametrize(
    ("name", "table"), list(ordinary_tables()), ids=lambda each: each if isinstance(each, str) else ""
)
def test_ordinary_tables_have_no_near_copies(name, table):
    _, splitting = prepared(*table)
    assert (splitting.synthetic, splitting.no_honest_score) == (0, None)
    assert splitting.copies == (1 if name == "iris" else 0)  # Two of its flowers are equal.


def test_a_column_that_describes_the_group_does_not_give_the_target_away(recwarn):
    random, patient = np.random.default_rng(0), np.arange(600) // 20
    y = (random.random(30) < 0.5)[patient]
    table = noise(600, 2)[0].assign(age=random.normal(size=30)[patient], town=[f"t{each}" for each in patient])
    quick(operators="GaussianNB").fit(table, y, groups=patient)
    assert not [each for each in recwarn if "gives the target away" in str(each.message)]
    table = table[["x0"]].assign(dose=y + random.random(600))
    with pytest.warns(PiperWarning, match="gives the target away: 'dose'\\."):
        quick(operators="GaussianNB").fit(table, y, groups=patient)


@pytest.mark.parametrize("case", RUN_FOLDERS)
def test_a_released_run_folder_goes_on_without_its_flattered_trials(tmp_path, case):
    shutil.unpack_archive(DATA / "run-v2-flattered.zip", tmp_path)
    (X, y), holdout = RUN_FOLDERS[case]
    model = quick(operators="GaussianNB", cv=2, holdout=holdout, run_dir=tmp_path / case)
    with pytest.raises(PiperError, match="other data"):
        model.fit(X, ~y)
    for _ in range(2):
        assert model.fit(X, y).leaderboard_.set_index("trial")["status"][[1, 2]].tolist() == ["outdated", "ok"]


@pytest.mark.parametrize("rows", [60, 200])
def test_classes_that_lie_far_apart_are_no_copies_of_one_row_each(rows):
    y = np.arange(rows) % 3
    X = np.random.default_rng(0).normal(size=(rows, 10)) + 50 * y[:, None]
    with pytest.warns(PiperWarning, match="gives the target away"):
        assert quick(operators="GaussianNB", holdout=0.2).fit(X, y).holdout_score_ == 1
