import gzip
import io
import json
import os
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from support import DATA, credit_table, quick, run

from piper_automl import PiperClassifier, load
from piper_automl.cli import fit, main

QUICK = ["--time-budget", "none", "--max-trials", "1", "--seed", "0", "--cv", "2"]
FIXED = [*QUICK, "--structure", "N>e"]


def piper(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = credit_table()
    table = X.assign(**{"class": y})
    table.to_csv("credit.csv", index=False)
    table.to_parquet("credit.parquet")
    return table


def test_fit_show_and_predict(table):
    fitted = piper("fit", "credit.csv", "--target", "class", "--search", "piper", *QUICK)
    assert "the best so far" in fitted.stderr and "selected on" in fitted.stdout

    shown = json.loads(piper("show", "model.piper", "--json").stdout)
    weighed = {each["structure"]: each["estimate"] for each in shown["search"]["weighed"]}
    assert shown["search"]["surrogate"] == "champion (packaged)"
    assert {"d>e", "N>e", "t>e", shown["structure"]} <= weighed.keys()
    text = piper("show", "model.piper").stdout
    assert "champion (packaged)" in text and f"{weighed[shown['structure']]:.4f}    {shown['structure']}" in text

    predicted = pd.read_csv(io.StringIO(piper("predict", "model.piper", "credit.csv", "--proba").stdout))
    assert list(predicted) == ["probability_bad", "probability_good", "prediction"]
    assert predicted.iloc[:, :2].to_numpy() == pytest.approx(load("model.piper").predict_proba(table))
    assert (predicted["prediction"] == table["class"]).mean() > 0.85


def test_every_format_and_spelling_of_a_table_gives_the_same_model(table):
    table.to_csv("excel.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n", na_rep="NA", quoting=1)
    table.to_csv("indexed.csv", na_rep="?")
    files = ["credit.csv", "credit.parquet", "excel.csv", "indexed.csv"]
    outputs = set()
    for fitted_on, predicted_on in zip(files, files[1:] + files[:1], strict=True):
        piper("fit", fitted_on, "--target", "class", *FIXED)
        outputs.add(piper("predict", "model.piper", predicted_on, "--proba").stdout)
    assert len(outputs) == 1


@pytest.mark.parametrize(
    "labels", [("007", "7"), ("1.0", "2.0"), ("0", "-1"), ("None", "NA"), ("TRUE", "FALSE"), ('a, "b"', "é")]
)
def test_labels_come_out_exactly_as_they_went_in(table, labels):
    table["class"] = table["class"].map(dict(zip(["bad", "good"], labels, strict=True))).mask(table.index < 3)
    table.to_csv("labels.csv", index=False)
    assert "Leaving out 3 of 240 rows" in piper("fit", "labels.csv", "--target", "class", *FIXED).stderr
    piper("predict", "model.piper", "labels.csv", "-o", "out.csv")
    predicted = pd.read_csv("out.csv", dtype=str, na_filter=False)["prediction"]
    assert set(predicted) == set(labels) and (predicted == table["class"]).mean() > 0.9


@pytest.mark.parametrize("labels", [(0, 1), (0.0, 1.0), (False, True)])
def test_labels_that_pandas_wrote_keep_their_type_so_that_f1_finds_its_class(table, labels):
    table.assign(**{"class": [labels[label == "good"] for label in table["class"]]}).to_csv("typed.csv", index=False)
    piper("fit", "typed.csv", "--target", "class", "--scoring", "f1", *FIXED)
    assert set(piper("predict", "model.piper", "typed.csv").stdout.split()[1:]) == set(map(str, labels))


@pytest.mark.parametrize(("odd", "doubt"), [("Good", "spellings of one class: 'Good', 'good'"), ("?", "a gap: '?'")])
def test_doubtful_labels_get_a_warning(table, odd, doubt):
    table.assign(**{"class": table["class"].mask(table.index < 5, odd)}).to_csv("odd.csv", index=False)
    assert doubt in piper("fit", "odd.csv", "--target", "class", *FIXED).stderr


def test_names_with_spaces_an_index_and_blank_lines_keep_their_rows(table, tmp_path):
    quick().fit(table[["income"]].rename(columns={"income": " income"}), table["class"]).save("model.piper")
    (tmp_path / "one.csv").write_text(" income\n10\n\n90\n")
    pd.DataFrame({" income": [10, None, 90], "other": 1}).set_index(" income").to_parquet("one.parquet")
    for name in ("one.csv", "one.parquet"):
        predicted = piper("predict", "model.piper", name).stdout.split()
        assert (len(predicted), predicted[1], predicted[3]) == (4, "bad", "good")


def test_output_goes_through_a_link_and_into_a_pipe(tmp_path):
    (tmp_path / "link.csv").symlink_to("real.csv")
    os.mkfifo("pipe")
    piper("fit", "credit.csv", "--target", "class", *FIXED)
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        for output in ("link.csv", "pipe"):
            piper("predict", "model.piper", "credit.csv", "-o", output)
        assert pipe.read() == (tmp_path / "real.csv").read_text() != ""


def test_a_bundled_dataset_names_its_own_target():
    assert "'0', '1', '2'" in piper("fit", "sklearn:iris", *FIXED).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --target class", "Cannot read absent.csv: No such file"),
        ("fit credit.csv", "Name the target column"),
        ("fit credit.csv --target Clas", "Did you mean 'class'"),
        ("fit credit.csv --target income", "continuous"),
        ("fit credit.csv --target class --structure t>>e", "column 3"),
        ("fit credit.csv --target class --time-budget soon", "--time-budget"),
        ("fit credit.csv --target class -o absent/model.piper", "Cannot write"),
        ("fit credit.csv --target class -o credit.csv", "is an input"),
        ("fit sklearn:titanic", "'iris'"),
        ("fit openml:iris", "by its id"),
        ("show credit.csv", "not a PIPER model"),
        (f"predict {DATA / 'model-v1.piper'} sklearn:iris", "lacks columns"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(arguments, message):
    result = piper(*arguments.split(), status=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "Cannot read"),
        ("t.csv", b"a,y\n", "0 rows"),
        ("t.csv", b"a,a,y\n1,2,3\n", "same name: 'a'"),
        ("t.csv", b"a,y\n1,2\n1,2,3\n", "line 3"),
        ("t.csv", b"a;y\n1;2\n", "separated by ';'"),
        ("t.csv", b"a,y\n\xe9,1\n", "not UTF-8"),
        ("t.csv.gz", gzip.compress(b"a,y\n1,2\n", mtime=0)[:-9], "Cannot read"),
        ("t.parquet", b"a,y\n1,2\n", "Cannot read"),
    ],
)
def test_an_unreadable_file_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in piper("fit", name, "--target", "y", status=2).stderr


def test_each_parameter_has_a_flag_with_its_name_and_default():
    given = fit.make_context("fit", ["data"]).params
    defaults = PiperClassifier(verbose=1).get_params()
    assert {name: given[name] for name in defaults} == defaults


def test_help_imports_no_heavy_library():
    imports = run(sys.executable, "-X", "importtime", "-m", "piper_automl", "--help").stderr
    assert "click" in imports and "numpy" not in imports
