"""Free text, rare categories and sparse matrices in ONNX, which has to read them as Python does."""

import pickle
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import model_of, quick, run

from piper_automl import PiperRegressor
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.serving.onnx.file import onnx_of
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
WORDS = """
    good Bad café naïve Straße İzmir ΟΔΟΣ ΣΟΦΟΣ'Σ привет 東京 ガーデン 서울 𠮷野家 ﬁne
    snake_case it's 4.5 x² ½ 😀 नमस्ते مرحبا a・b
    donaudampfschifffahrtsgesellschaftskapitän
""".split()  # noqa: SIM905
NUMBERS = ["0", "1", "-7", "2.5", "0.001", "1200", "0.30000000000000004", "1e-07", "123456789012345", str(2**53 + 1)]
SHOPS = [f"{word}-{number}" for word in WORDS for number in range(2)] + NUMBERS + ["2020-01-01", "Việt Trì"]
RESPELLED_NUMBERS = [
    *("false", "TRUE", "01,0", "-7.00", "+2.50", "1E-3", "1.2e3", ".001", "-0", "1e999"),
    *("\N{FULLWIDTH DIGIT ONE}200", "\N{ARABIC-INDIC DIGIT TWO}.5"),
]
RESPELLINGS = [
    str,
    str.upper,
    *(lambda text, form=form: unicodedata.normalize(form, text) for form in ("NFD", "NFKD")),
    lambda text: f"\N{NO-BREAK SPACE}{text}\t".replace(" ", " \N{IDEOGRAPHIC SPACE}"),
]
# Every way of reading a text or a rare category ends in one of these steps.
RECIPE = [
    RecipeStep("words", "Words", {"spelling": "all"}),
    RecipeStep("linear", "SparseLinear", reads=["source", "words"]),
    RecipeStep("projection", "Projection", {"directions": 8}, ["words"]),
    RecipeStep("means", "TargetMeans"),
    RecipeStep("combinations", "AllCombinations"),
    RecipeStep("ridge", "Ridge", reads=["source", "words", "projection", "means", "combinations"]),
    RecipeStep("trees", "LightGBM", {"categories": "one-hot"}, ["source", "projection"], rounds=30),
    RecipeStep("blend", "Blend", {"weights": (1, 1, 1)}, ["linear", "ridge", "trees"]),
]
WITHOUT_PIPER = """
import locale, pickle, sys
sys.modules.update(dict.fromkeys(["piper_automl", "onnx", "pandas", "sklearn", "lightgbm"]))
import onnxruntime
assert locale.setlocale(locale.LC_ALL, "") == "C"
answers = onnxruntime.InferenceSession("model.onnx").run(None, pickle.load(open("rows.pickle", "rb")))
pickle.dump(answers[0], open("answers.pickle", "wb"))
"""


def with_recipe(X, y, recipe):
    model = model_of(quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, y))
    problem = model.info.problem
    table = Inputs(X, y, lambda _: (problem, problem.truth_of(y))).prepared(None)
    return replace(model, pipeline=fit_recipe(recipe, table, 0))


def as_inputs(X):
    return {name: column.fillna("").to_numpy(object) for name, column in X.items()}


@pytest.fixture(scope="module")
def reviews():
    """The shops that have an indicator are 50 others, so that all of `SHOPS` are rare categories."""
    random = np.random.default_rng(0)
    shops = random.permutation([f"large {number}" for number in range(50)] * 24 + SHOPS * 22)
    texts = [" ".join(random.choice(WORDS, random.integers(3, 8))) for _ in shops]
    X = pd.DataFrame({"review": texts, "shop": pd.Categorical(shops), "branch": pd.Categorical(np.roll(shops, 1))})
    X.loc[::9, "review"] = texts[0]
    X.loc[::50, ["review", "shop"]] = None
    y = random.normal(size=len(shops))[X["shop"].cat.codes] + X["review"].str.count("東京|ΟΔΟΣ").fillna(3).to_numpy(
        float
    )
    model = with_recipe(X, y, RECIPE)
    content = onnx_of(model)
    return model, content, onnxruntime.InferenceSession(content), X.astype(object)


def assert_agree(reviews, X):
    model, _, session, _ = reviews
    assert session.run(None, as_inputs(X))[0] == pytest.approx(model.answers(model.predictions(X)), abs=1e-9)


def test_onnxruntime_alone_serves_it_in_the_c_locale(reviews, tmp_path):
    model, content, _, X = reviews
    onnx.checker.check_model(content, full_check=True)
    (tmp_path / "model.onnx").write_bytes(content)
    (tmp_path / "rows.pickle").write_bytes(pickle.dumps(as_inputs(X[:500])))
    run(sys.executable, "-c", WITHOUT_PIPER, cwd=tmp_path, LC_ALL="C", PYTHONCOERCECLOCALE="0")
    got = pickle.loads((tmp_path / "answers.pickle").read_bytes())
    assert got == pytest.approx(model.answers(model.predictions(X[:500])), abs=1e-9)
    assert got.std() > 0.5


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([*WORDS, " ", "\n", "Σ", "."]) | st.text(max_size=4)).map("".join), max_size=4)
)
@example([])
@example([""])
@example([" N/A ", None, "...", "\0", "unheard of"])
@example(["ß " * 1500 + "good", "İ" * 3000, " " * 2500 + "good"])
def test_any_text_is_read_alike(reviews, texts):
    assert_agree(reviews, pd.DataFrame({"review": texts, "shop": texts, "branch": "good-1"}, dtype=object))


@pytest.mark.parametrize("respelled", RESPELLINGS)
def test_any_spelling_finds_a_rare_category(reviews, respelled):
    shops = list(map(respelled, [*SHOPS, *RESPELLED_NUMBERS, "2020-01-01 00:00:00"]))
    assert_agree(reviews, pd.DataFrame({"review": "good", "shop": shops, "branch": shops[::-1]}, dtype=object))


def test_the_file_names_no_rare_category(reviews):
    _, content, *_ = reviews
    assert b"large 7" in content and b"good-1" not in content and b"123456789012345" not in content


def test_a_wide_sparse_matrix_is_given_by_its_entries(monkeypatch):
    monkeypatch.setattr("piper_automl.tables.sparse._MOST_COLUMNS", 5)
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.random((300, 200)) * (random.random((300, 200)) < 0.05))
    recipe = [RecipeStep("entries", "Entries"), RecipeStep("linear", "SparseLinear", reads=["source", "entries"])]
    model = with_recipe(X, X @ np.arange(200.0), recipe)
    new = X[:40].toarray()
    new[0], new[1, :100], new[2, 100:], new[3, ::2] = 0, np.nan, np.inf, -1e35
    # The entries of each row come first, and zeros fill it up.
    columns = np.argsort(new == 0, axis=1, kind="stable")[:, :150]
    inputs = {"X_columns": columns, "X_values": np.take_along_axis(new, columns, axis=1)}
    (got,) = onnxruntime.InferenceSession(onnx_of(model)).run(None, inputs)
    assert got == pytest.approx(model.answers(model.predictions(sparse.csr_array(new))), abs=1e-6)


@pytest.mark.slow
def test_every_assigned_character_is_read_alike(reviews):
    """Each stands within a word, at the end of one, and after a sigma."""
    assigned = [each for each in map(chr, range(0x20000)) if unicodedata.category(each) not in ("Cn", "Cs")]
    texts = [
        "".join(f"go{each}od{each} ΟΔΟΣ{each} " for each in part)
        for part in np.array_split(np.array(assigned, object), 3000)
    ]
    assert_agree(reviews, pd.DataFrame({"review": texts, "shop": "", "branch": ""}, dtype=object))
