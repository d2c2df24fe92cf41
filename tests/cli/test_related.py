"""The commands, on related tables in files as a European spreadsheet saves them."""

import io
import json
from contextlib import chdir

import pandas as pd
import pytest
from shop import counts_events, days, shop
from support import FIXED, piper
from tutorials import CHURN, follow, sections_of

from piper_automl import examples_from_events, load

X, y, TABLES = shop(customers=24, cutoffs=(104, 130, 160, 190))
LINES = TABLES["lines"].assign(bought_at=TABLES["lines"]["bought_at"].dt.floor("min"))
EUROPEAN = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M", "index": False}
CHEAP = [*FIXED, "--operators", "GaussianNB", "--n-jobs", "1"]
RELATED = ["--related", "lines.csv.gz", "--related", "people=book.xlsx"]
LINKS = ["--related-on", "people=customer:number", "--related-delay", "lines=1D", "--related-time", "lines=bought_at"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(path := tmp_path_factory.mktemp("shop")):
        X.assign(is_big=y).to_csv("task.csv", **EUROPEAN)
        # The last of these is 03/08/2023, which only the fit can tell from the 8th of March.
        X[:24].assign(at=days(213), is_big=y[-24:].to_numpy()).to_csv("later.csv", **EUROPEAN)
        padded = LINES.assign(customer=LINES["customer"].map("{:03}".format), paid_at=LINES["bought_at"])
        padded.to_csv("lines.csv.gz", **EUROPEAN)
        with pd.ExcelWriter("book.xlsx", engine="xlsxwriter") as book:
            TABLES["products"].to_excel(book, sheet_name="products", index=False)
            people = TABLES["customers"].rename(columns={"customer": "number"})
            people.to_excel(book, sheet_name="People", index=False)
        printed = piper("fit", "task.csv", "--target", "is_big", "--drop", "customer", *RELATED, *LINKS, *CHEAP).output
    return path, printed


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder[0])


def table_from(*arguments):
    return pd.read_csv(io.StringIO(piper(*arguments).stdout))


def test_a_fit_says_how_the_files_are_linked_and_how_to_predict(folder):
    assert "timed by 'bought_at' and seen before 'at' after a delay of 1 day. 100% of the rows match" in folder[1]
    assert "'people': 24 rows to look up, linked by 'number' = 'customer'." in folder[1]
    assert "piper predict model.piper NEW_DATA --related lines=lines.csv.gz --related people=book.xlsx" in folder[1]
    shown = json.loads(piper("show", "model.piper", "--json").stdout)
    assert "history" in shown["families"] and f"Structure   {shown['families']}" in piper("show", "model.piper").stdout
    links = shown["related"]["links"]
    assert [(each["table"], each["delay"]) for each in links] == [("lines", 86400), ("people", 0)]


def test_the_flat_table_has_the_right_values_and_predicts_as_the_related_files_do():
    piper("join", "model.piper", "later.csv", *RELATED, "-o", "flat.csv")
    flat = pd.read_csv("flat.csv")
    assert flat["customer"].astype(str).tolist() == [str(each) for each in range(1, 25)]
    assert counts_events(flat, X[:24].assign(at=days(212)), LINES)
    assert flat["age in people"].tolist() == TABLES["customers"]["age"].tolist()
    predicted = table_from("predict", "model.piper", "later.csv", *RELATED, "--proba", "--keep", "customer")
    assert predicted.equals(table_from("predict", "model.piper", "flat.csv", "--proba", "--keep", "customer"))
    tables = {"lines": LINES, "people": TABLES["customers"].rename(columns={"customer": "number"})}
    expected = load("model.piper").predict_proba(X[:24].assign(at=days(213)), tables)[:, 1]
    assert predicted["probability_True"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["evaluate", "model.piper", "later.csv"], "24 rows"),
        (["drift", "model.piper", "later.csv"], "days since the last of lines"),
        (["report", "model.piper", "later.csv", "-o", "later.html"], "Saved"),
        (["refit", "model.piper", "task.csv", "-o", "new.piper"], "Refitted on 96 rows"),
        (["compact", "model.piper", "later.csv", "-o", "small.piper"], "Compacted"),
    ],
)
def test_each_command_that_reads_rows_takes_the_tables_and_names_a_missing_one(command, shown):
    assert shown in piper(*command, *RELATED).output
    assert "needs the related table 'people'" in piper(*command, *RELATED[:2], status=2).output


def test_the_report_shows_the_links_and_the_generated_columns(folder):
    piper("report", "model.piper", "-o", "links.html")
    page = (folder[0] / "links.html").read_text()
    assert "720 events, linked by &#39;customer&#39;" in page
    assert "<li>days since the last of lines</li>" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (RELATED[:2], "as in Related(..., time='paid_at') or --related-time lines=paid_at"),
        ([*RELATED, "--related-on", "line=customer"], "not among the related tables. Did you mean 'lines'?"),
        ([*RELATED, "--related-on", "customer"], "it takes TABLE=VALUE"),
        ([*RELATED, "--related", "old/lines.csv"], "two tables are named 'lines'"),
        ([*RELATED, *LINKS, "--drop", "at"], "Its only time, 'at', may be later than that"),
        (["--related", "absent.csv"], "Cannot read absent.csv"),
        ([*RELATED, "-o", "book.xlsx"], "book.xlsx is an input of this command"),
    ],
)
def test_mistakes_in_the_options_are_named(options, message):
    assert message in piper("fit", "task.csv", "--target", "is_big", *options, *CHEAP, status=2).output


def test_examples_writes_what_python_gives_and_keeps_the_keys_as_written():
    options = ["--key", "customer", "--time", "bought_at", "--horizon", "4W", "--target", "sum:amount"]
    said = piper("examples", "lines.csv.gz", *options, "-o", "past.csv", "--today", "today.csv").output
    rows, sums, today = examples_from_events(LINES, "customer", "bought_at", "28D", "sum:amount", return_today=True)
    past, latest = (
        pd.read_csv(name, dtype={"customer": str}, parse_dates=["at"]) for name in ("past.csv", "today.csv")
    )
    assert past["customer"].tolist() == rows["customer"].map("{:03}".format).tolist()
    assert past["at"].tolist() == rows["at"].tolist()
    assert past["target"].tolist() == pytest.approx(sums.tolist())
    assert latest["at"].tolist() == today["at"].tolist()
    assert "piper fit past.csv --target target --problem regression --time at --related lines.csv.gz" in said


def test_the_tutorial_finds_the_customers_whose_delivery_was_late(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for title, text in sections_of(CHURN).items():
        if title != "Install":
            follow(text)
    listed = pd.read_csv("at-risk.csv")
    assert load("model.piper").holdout_score_ > 0.8
    assert len(listed) == 20
    assert listed["reason_1"][:10].str.contains("days_late").sum() >= 3
