import gzip
import io
import json
import os
import pty
import re
import subprocess
import sys
import termios
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import DATA, FIXED, QUICK, credit_table, environment, piper, quick, run

from piper_automl import PiperClassifier, PiperRegressor, load
from piper_automl.cli.fit import fit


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
    assert "the best so far" in fitted.stderr and "chose the model" in fitted.stdout

    shown = json.loads(piper("show", "model.piper", "--json").stdout)
    weighed = {each["structure"]: each["estimate"] for each in shown["search"]["weighed"]}
    assert shown["search"]["surrogate"] == "champion (packaged)"
    assert {"d>e", "d>boosting", "d>linear", shown["structure"]} <= weighed.keys()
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


def shown():
    return json.loads(piper("show", "model.piper", "--json").stdout)


def test_columns_of_groups_and_weights_give_the_model_that_python_gives(table):
    table.assign(shop=table.index // 6, count=1 + table.index % 4).to_csv("roles.csv", index=False)
    piper("fit", "roles.csv", "--target", "CLASS", "--drop", "age", "--groups", "shop", "--weights", "count", *FIXED)
    X, groups = table[["income", "job"]], (table.index // 6).astype(str)
    same = quick(cv=2).fit(X, table["class"], 1 + table.index % 4, groups)
    assert np.array_equal(load("model.piper").predict_proba(X), same.predict_proba(X))
    assert shown()["left_out"] == {"age": "dropped", "shop": "groups", "count": "weights"}


def test_a_holdout_is_not_fitted_on_and_keeps_groups_whole():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"who": range(60), "height": random.normal(size=60), "y": random.choice(["a", "b"], 60)})
    people.loc[people.index.repeat(8)].to_csv("visits.csv", index=False)
    options = ["fit", "visits.csv", "--target", "y", "--holdout", "0.5", "--operators", "ExtraTrees", *FIXED]
    assert "on 240 rows that the fit never saw" in piper(*options, "--drop", "who").stdout
    assert shown()["rows"] == 240 and shown()["holdout"]["scores"]["accuracy"] > 0.9
    piper(*options, "--groups", "who")
    assert shown()["holdout"]["scores"]["accuracy"] < 0.75


def test_in_time_the_holdout_is_the_latest_rows_and_no_day_is_parted():
    x, days = np.random.default_rng(0).normal(size=400), pd.date_range("2020-01-05", periods=20).repeat(20)
    drifting = pd.DataFrame({"x": x, "day": days.strftime("%d/%m/%Y"), "y": (x > 0) != (days >= "2020-01-20")})
    drifting.sample(frac=1, random_state=0).to_csv("drift.csv", index=False)
    piper("fit", "drift.csv", "--target", "y", "--time", "day", "--holdout", "0.26", *FIXED)
    validation, holdout = shown()["validation"], shown()["holdout"]
    assert (validation["rows"], holdout["rows"]) == (200, 100)
    assert validation["scores"]["accuracy"] > 0.9 > 0.1 > holdout["scores"]["accuracy"]


def test_evaluate_gives_scikit_learns_scores_for_the_positive_class():
    fitted = piper("fit", "credit.csv", "--target", "class", "--scoring", "f1", "--positive", "bad", *FIXED)
    X, y = credit_table(seed=1)
    weights = 1 + X.index % 3
    X.assign(**{"class": y.str.upper(), "w": weights}).to_csv("new.csv", index=False)
    model = load("model.piper")
    predicted, weighted = model.predict(X), {"sample_weight": weights}
    found = json.loads(piper("evaluate", "model.piper", "new.csv", "--weights", "w", "--json").stdout)
    assert found["scores"] == pytest.approx(
        {
            "f1": metrics.f1_score(y, predicted, pos_label="bad", **weighted),
            "accuracy": metrics.accuracy_score(y, predicted, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, **weighted),
            "neg_log_loss": -metrics.log_loss(y, model.predict_proba(X), **weighted),
            "roc_auc": metrics.roc_auc_score(y, model.predict_proba(X)[:, 1], **weighted),
        }
    )
    assert [each["rows"] for each in found["confusion"]] == metrics.confusion_matrix(y, predicted).ravel().tolist()
    commonest = y.value_counts(normalize=True).max()
    plain = piper("evaluate", "model.piper", "new.csv").stdout
    assert re.search(rf"\naccuracy +{(predicted == y).mean():.4f} +{commonest:.4f} +0\.\d+ to [01]\.\d+\n", plain)
    assert shown()["validation"]["scores"]["f1"] == model.best_score_
    assert f"Baseline    {shown()['validation']['baseline']['f1']:.4f}" in fitted.stdout


def test_evaluate_tells_of_classes_that_the_model_lacks(table, credit_model):
    credit_model.save("model.piper")
    table.assign(**{"class": table["class"].mask(table.index < 9, "ugly")}).to_csv("new.csv", index=False)
    assert re.search("9 of 240 rows count as errors.*'ugly'", piper("evaluate", "model.piper", "new.csv").stderr)
    assert "No row has one of" in piper("evaluate", "model.piper", "new.csv", "--target", "job", status=2).stderr


def test_kept_columns_come_through_as_they_are_and_stay_text_in_a_workbook(table, credit_model):
    credit_model.save("model.piper")
    ids = ["007", "1.50", "", "=1+1", "{=1+1}"]
    table.head().assign(id=ids).to_csv("new.csv", index=False)
    as_csv = piper("predict", "model.piper", "new.csv", "--keep", "id,job")
    assert "would take '=1+1'" in as_csv.stderr
    for output in ("out.xlsx", "out.parquet"):
        piper("predict", "model.piper", "new.csv", "--keep", "id", "--keep", "job", "-o", output)
    expected = pd.read_csv(io.StringIO(as_csv.stdout), dtype=str, na_filter=False).to_dict("list")
    assert list(expected) == ["id", "job", "prediction"] and expected["id"] == ids
    assert pd.read_parquet("out.parquet").to_dict("list") == expected
    assert pd.read_excel("out.xlsx", engine="calamine", dtype=str, na_filter=False).to_dict("list") == expected
    with zipfile.ZipFile("out.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.slow
def test_on_a_terminal_progress_is_one_live_line():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    # The line is drawn four times a second, and a few trials can end between two drawings.
    command = [sys.executable, "-m", "piper_automl", "fit", "credit.csv", "--target", "class", "--max-trials", "50"]
    with subprocess.Popen([*command, "--time-budget", "600"], stderr=terminal, env=environment()) as process:
        os.close(terminal)
        text = ""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):
            while "Saved" not in text and (more := output.read(4096)):
                text += more.decode(errors="replace")
            process.wait()
    live = text.partition("Saved")[0].partition("this is classification\r\n")[2]
    assert re.search(r"\r[^\r]* \d+ s left, \d+ trials, best score 0\.\d{4}", live) and live.count("\n") <= 1


def test_a_bundled_dataset_names_its_own_target():
    assert "'0', '1', '2'" in piper("fit", "sklearn:iris", *FIXED).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --target class", "Cannot read absent.csv: No such file"),
        ("fit credit.csv", "Name the target column"),
        ("fit credit.csv --target Clas", "Did you mean 'class'"),
        ("fit credit.csv --target income --problem classification", "continuous"),
        ("fit credit.csv --target class --problem regression", "cells of the target 'class' are no numbers"),
        ("fit credit.csv --target income --scoring r2 --positive 1", "--positive is for classification"),
        ("fit credit.csv --target class --structure t>>e", "column 3"),
        ("fit credit.csv --target class --time-budget soon", "--time-budget"),
        ("fit credit.csv --target class -o absent/model.piper", "Cannot write"),
        ("fit credit.csv --target class -o credit.csv", "is an input"),
        ("fit credit.csv --target class --drop job,agee", "Did you mean 'age'"),
        ("fit credit.csv --target class --weights age", "'age' needs a weight of at least 0 in every row. 22 lack"),
        ("fit credit.csv --target class --time job", "'job' needs a date or a number"),
        ("fit credit.csv --target class --groups job", "7 rows have no group"),
        ("fit credit.csv --target class --scoring f1", "--positive), one of 'bad', 'good'"),
        ("fit credit.csv --target class --positive god", "must be one of 'bad', 'good'"),
        ("fit credit.csv --target class --holdout 20", "--holdout"),
        ("fit credit.csv --target class --operators LightGBM,Extratree", "Did you mean 'ExtraTrees'"),
        ("fit credit.csv --target class --encoding klingon", "no encoding 'klingon'"),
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
        ("t.csv", b"a,y\n" + b"1,2\n" * 300 + b"1,2,3\n", "line 302"),
        ("t.csv", b'a,y\n1,"2\n3,4\n', "a quote on line 2"),
        ("t.xlsx", b"a,y\n1,2\n", "Cannot read"),
        ("t.arff", b"a,y\n1,2\n", "Cannot read"),
        ("t.csv", b"a,y\n\xe9,1\n", "Line 2 of t.csv is not UTF-8"),
        ("t.csv.gz", gzip.compress(b"a,y\n1,2\n", mtime=0)[:-9], "Cannot read"),
        ("t.parquet", b"a,y\n1,2\n", "Cannot read"),
    ],
)
def test_an_unreadable_file_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in piper("fit", name, "--target", "y", status=2).stderr


def test_each_parameter_has_a_flag_with_its_name_and_default():
    given = fit.make_context("fit", ["data"]).params
    defaults = PiperClassifier(verbose=1).get_params() | PiperRegressor(verbose=1, scoring=None).get_params()
    assert {name: given[name] for name in defaults} == defaults


def test_help_imports_no_heavy_library():
    imports = run(sys.executable, "-X", "importtime", "-m", "piper_automl", "--help").stderr
    assert "click" in imports and "numpy" not in imports


def test_the_summary_names_the_class_that_a_score_is_about(credit, tmp_path):
    credit[0].assign(grade=credit[1].map({"good": 1, "bad": 2})).to_csv(data := tmp_path / "table.csv", index=False)
    arguments = "fit", data, "--target", "grade", "--scoring", "f1", "-o", tmp_path / "model.piper", *FIXED
    assert "about the class '1'" in piper(*arguments).stdout
    assert "about the class '2'" in piper(*arguments, "--positive", 2).stdout
