"""What a model's file tells of the rows that it was fitted on."""

import zipfile

import numpy as np
import pytest
import skops.io
from support import DATA, credit_table, model_of, piper, quick

from piper_automl import load
from piper_automl.serving.tracking.signature import example_of

X = np.random.default_rng(0).normal(size=(300, 4))


def numbers_in(value, seen):
    if id(value) in seen or isinstance(value, type):
        return
    seen[id(value)] = value
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        yield from value.ravel()
    elif isinstance(value, dict | list | tuple) or hasattr(value, "__dict__"):
        parts = (
            value if isinstance(value, list | tuple) else (value if isinstance(value, dict) else vars(value)).values()
        )
        for part in parts:
            yield from numbers_in(part, seen)


def content_of(path):
    with zipfile.ZipFile(path) as archive:
        payload = archive.read("fitted.skops")
    return skops.io.loads(payload, trusted=skops.io.get_untrusted_types(data=payload))


@pytest.mark.parametrize(("operator", "keeps_rows"), [("LogisticRegression", False), ("KNeighbors", True)])
def test_a_file_holds_cells_only_if_a_member_needs_them_and_show_says_so(operator, keeps_rows, tmp_path):
    quick(operators=operator).fit(X, X[:, 0] + X[:, 1] > 0).save(path := tmp_path / "model.piper")
    assert np.isin(X, list(numbers_in(content_of(path), {}))).mean() == keeps_rows
    assert (f"holds training rows, which it needs for {operator}" in piper("show", path).stdout) == keeps_rows


def test_a_file_of_format_4_says_that_it_holds_rows_and_loses_them_when_saved_again(tmp_path):
    old, new = DATA / "model-v4.piper", tmp_path / "model.piper"
    load(old).save(new)
    assert "holds up to 300 rows" in piper("show", old).stdout and "300 rows" not in piper("show", new).stdout
    assert "scrambled" not in content_of(new) and len(content_of(new)["summary"]) == 90 / 5


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
def test_neither_a_remark_among_numbers_nor_a_rare_level_is_passed_on():
    X, y = credit_table()
    X = X.astype({"income": object}).assign(
        mail=["shop@example.org"] * 5 + [f"p{n}@example.org" for n in range(9)] + [None] * 226
    )
    X.loc[3, "income"] = "ask Jane"
    model = model_of(quick().fit(X, y))
    assert "Jane" not in str(model.info.encoder) and model.info.encoder.columns[0].kind == "number"
    assert set(example_of(model)["mail"]) == {"shop@example.org"}


def test_a_level_of_one_row_is_in_no_file_and_is_read_as_a_new_one(tmp_path):
    X, y = credit_table()
    X.loc[[3, 4], "job"] = "Jane Roe", "John Doe"
    model = quick(operators="LogisticRegression", n_jobs=1).fit(X, y)
    model.save(path := tmp_path / "model.piper")
    model.to_onnx(graph := tmp_path / "model.onnx")
    with zipfile.ZipFile(path) as archive:
        for content in (archive.read("model.json"), graph.read_bytes()):
            assert b"pilot" in content and b"jane" not in content.lower()
    assert np.array_equal(model.predict_proba(X[3:5]), model.predict_proba(X[3:5].assign(job="baker")))
