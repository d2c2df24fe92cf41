"""Each row of a file is read once, and nothing else is taken for a row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXED, info_of, model_of, piper, quick

from piper_automl import PiperError, load
from piper_automl.cli.input_options import InputOptions
from piper_automl.files.sources import read_source
from piper_automl.files.table_files import FileOptions
from piper_automl.problems.labels import labels_from_file

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

HEADER, BODY = "firm,staff,sales,town\n", "Shell,3,10.5,Bern\nEni,4,20.25,Rome\nBP,5,30,Bern\n"


@pytest.fixture(autouse=True)
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, name="t.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_source(name, options=FileOptions(**options))

    return read


def with_stray_quotes(separator):
    texts = [f'"so {n}' if n % 2 == 0 else f'size {n}"' for n in range(300)]
    return texts, "".join(f"{text}{separator}{n}\n" for n, text in enumerate(["note", *texts]))


def test_a_stray_quote_takes_in_no_row(read):
    texts, content = with_stray_quotes("\t")
    assert read(content).frame["note"].tolist() == texts
    assert read('note\tn\n"Great" film\t1\n').frame["note"].tolist() == ['"Great" film']
    with pytest.raises(PiperError, match="a quote on line 2 takes in"):
        read(with_stray_quotes(",")[1])


@pytest.mark.parametrize("separator", "\t,;")
def test_a_cell_in_quotes_may_have_several_lines(read, separator):
    table = pd.DataFrame({"n": [1, 2, 3], "note": ['one,\n\n"two"', "a;\tb", "c\nd"], "m": [4, 5, 6]})
    assert read(table.to_csv(index=False, sep=separator)).frame.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{HEADER}Esso,7,Bern\n{BODY}", 2),
        (f"Firms\n\n{HEADER}{BODY}\nEsso\n{BODY}", 8),
        (f'{HEADER}"Two\nlines",1,2,Rome\n{BODY}Esso,7', 7),
        (f"{HEADER}{BODY}Esso\n", 5),
        (f"{HEADER}{BODY}Esso,7,1,2,Bern\n", 5),
        (f"{HEADER}{BODY}Esso,7,Bern\n".replace("\n", ",\n"), 5),
        (f"Firms\n{HEADER}" + BODY * 100 + "Esso,7\n" * 5000, 303),
        (f"staff,sales,town\n{BODY}", 1),
    ],
    ids=range(8),
)
def test_a_line_with_too_few_or_too_many_fields_is_named(read, text, line):
    with pytest.raises(PiperError, match=f"line {line} has"):
        read(text)


@pytest.mark.parametrize(
    "rows",
    [
        ",,,\nEsso,1,2,Rome\n",
        ",,,\n",
        "Esso,,,\n",
        ",,,\nEsso,,,\n",
        "\n,7,,\n",
        "Total,6,40,\n",
        "Total,12,40,\n",
        "Total,12,60.75,Paris\n",
    ],
)
def test_sparse_rows_and_a_firm_called_total_are_rows(read, rows):
    frame = read(HEADER + BODY + rows).frame
    assert frame["firm"].tolist()[3:] == [line.split(",")[0] for line in rows.split()]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{BODY}Total,12,60.75,\n",
        f"{HEADER}{BODY},,,\nGrand total,,60.8,\n\nSource: the register\n",
        f"{HEADER}{BODY}(3 rows)\n",
        f"{HEADER}{BODY},,,\n,,,\n,,,\n",
        f"{HEADER},people,€,\n{BODY}",
        f"{HEADER}name,count,EUR,place\n{BODY}",
        f"```\n{HEADER}{BODY}```",
        f"{HEADER}{BODY}Summe,4,60.75,\n",
        f"Firms, by size, 2021\nMade by, us, in, the, spring\n\n{HEADER}{BODY}",
        f"{HEADER}---,---,---,---\n{BODY}".replace(",", "|"),
    ],
    ids=range(10),
)
def test_totals_units_notes_and_fences_are_no_rows(read, text):
    assert read(text).frame.equals(read(HEADER + BODY).frame)


@pytest.mark.parametrize("first", ["Shell,n.a.,-,Bern", "Esso,unknown,,Oslo", "Shell,few,some,Bern"])
def test_a_first_row_without_numbers_is_no_row_of_units(read, first):
    assert len(read(f"{HEADER}{first}\n{BODY}").frame) == 4


def test_a_long_file_keeps_its_order_and_a_long_cell(read):
    lines = [f"{n},x" + "," * (n % 50_000 == 1) for n in range(300_000)]
    assert read("\n".join(["n,note", *lines])).frame["n"].tolist() == list(range(300_000))
    assert read(f"n,note\n1,{'x' * 3_000_000}\n2,y\n").frame["note"].str.len().tolist() == [3_000_000, 1]


def test_a_fence_around_one_column_is_no_row(read):
    assert read("```csv\nx\n1\n2\n```\n").frame["x"].tolist() == [1, 2]


def test_a_model_of_an_array_takes_a_file_with_or_without_a_header(credit):
    X = credit[0].assign(empty=None)
    model = quick().fit(X.to_numpy(), credit[1])
    model.save("model.piper")
    sparse_first = pd.concat([X.iloc[:1].assign(job=None), X])
    for table, header in [(X, False), (X, True), (X, list("0123")), (X.iloc[:1], False), (sparse_first, False)]:
        table.to_csv("new.csv", index=False, header=header)
        assert piper("predict", "model.piper", "new.csv").stdout.split()[1:] == model.predict(table).tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["yes", "Yes", "yes ", "?", "NO", "no", "no", "N/A"], ["yes", "yes", "yes", None, "no", "no", "no", None]),
        (["a", "A", "hid", "hId", "aa", "Aa", "None", "-"], ["a", "A", "hid", "hId", "aa", "Aa", "None", "-"]),
        (["1", " 0", "NA"], [1, 0, None]),
    ],
)
def test_spellings_of_a_label_are_one_class_and_codes_stay_apart(read, written, meant):
    labels = labels_from_file(
        read("x,y\n" + "".join(f"1,{each}\n" for each in written), as_written=["y"]).split("y")[1]
    )
    assert [None if pd.isna(each) else each for each in labels] == meant


def test_what_fit_was_told_belongs_to_the_model(read):
    amounts = np.random.default_rng(0).integers(200, 8000, 200)
    written = [f"{each:,}".replace(",", ".") for each in amounts]
    pd.DataFrame({"amount": written, "y": amounts > 3000}).to_csv("t.csv", index=False)
    piper("fit", "t.csv", "--target", "y", "--decimal", ",", *FIXED)
    assert (
        piper("evaluate", "model.piper", "t.csv", "--all-rows").stdout
        == piper("evaluate", "model.piper", "t.csv", "--all-rows", "--decimal", ",").stdout
    )
    assert load("model.piper").predict(pd.DataFrame({"amount": ["4.250", "950"]})).tolist() == [True, False]
    read("amount\n4.250\n")
    assert piper("predict", "model.piper", "t.csv").stdout.split()[1:] == ["True"]
    assert piper("predict", "model.piper", "t.csv", "--decimal", ".").stdout.split()[1:] == ["False"]
    read("amount\n4.250\n3.5\n")
    assert "give --decimal" in piper("predict", "model.piper", "t.csv", status=2).stderr


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A file's lines, its model, and the probabilities of its rows."""
    folder, random = tmp_path_factory.mktemp("german"), np.random.default_rng(0)
    cells = {
        "firm": ["Total", "01234", "1234", "1.10", "1.1", ""],
        "amount": ["4.250", "950", "1,250", "0,5", "<2", "-", ""],
        "day": ["01/02/55", "13/02/99", "03/04/05", "44402", ""],
    }
    table = pd.DataFrame({name: random.choice(each, 60) for name, each in cells.items()})
    table.loc[20:39, "amount"] = [str(n) for n in range(20)]
    table.assign(y=random.choice(["a", "b"], 60)).to_csv(folder / "t.csv", sep=";", index=False)
    piper("fit", folder / "t.csv", "--target", "y", "--operators", "LogisticRegression", "-o", folder / "m", *FIXED)
    model = load(folder / "m")
    assert [each.kind for each in info_of(model).encoder.columns] == ["category", "number", "moment"]
    return table, model_of(model), model.predict_proba(table)


@settings(max_examples=40)
@given(rows=st.lists(st.integers(0, 59), min_size=1, max_size=4, unique=True), separator=st.sampled_from(";\t,"))
def test_the_prediction_for_a_line_does_not_depend_on_the_other_lines(german, tmp_path_factory, rows, separator):
    (table, model, expected), path = german, tmp_path_factory.mktemp("batch") / "t.csv"
    table.iloc[rows].to_csv(path, sep=separator, index=False)
    source = InputOptions("utf-8", None, None, None, None).source(str(path), info=model.info)
    assert model.with_conventions(source.conventions).predictions(source.frame) == pytest.approx(expected[rows])


ARFF = """% A comment
@RELATION 'a b'
@attribute\tcount\tinteger % of things
@attribute 'the day' date "yy-MM-dd"
@attribute at date
@attribute kind { None, NA, 'x, y%', '?' }
@attribute note string
@data
1.7\t21-03-25\t2020-01-02T03:04:05\tNone\t'it\\'s' % a trailing comment
2, 55-03-25, ?, NA, "50%", {2.5}
{0 3, 3 'x, y%'}, {4}
?,?,?,'?',?
{}
"""


def test_arff_is_read_as_weka_describes_it(read):
    source = read(ARFF, "t.arff")
    columns = {
        name: [None if pd.isna(cell) else str(cell)[:19] for cell in each] for name, each in source.frame.items()
    }
    assert columns == {
        "count": ["1.7", "2.0", "3.0", None, "0.0"],
        "the day": ["2021-03-25 00:00:00", "1955-03-25 00:00:00", None, None, None],
        "at": ["2020-01-02 03:04:05", None, None, None, None],
        "kind": ["None", "NA", "x, y%", "?", "None"],
        "note": ["it's", "50%", None, None, None],
    }
    assert source.weights.tolist() == [1, 2.5, 4, 1, 1]


@pytest.mark.parametrize("row", ["1,?,?,other,?", "one,?,?,NA,?", "1,2021/03/25,?,NA,?", "1,?,?,NA", "{9 1}"])
def test_a_row_that_its_arff_header_does_not_allow_is_named(read, row):
    with pytest.raises(PiperError, match="line 14 has"):
        read(ARFF + row, "t.arff")


def test_the_weights_of_arff_count_in_a_fit_and_in_its_scores(read):
    rows = "".join(f"{n % 7},{'b, {9}' if n % 4 == 0 else 'a'}\n" for n in range(112))
    read(f"@relation r\n@attribute x real\n@attribute y {{a,b}}\n@data\n1,?\n{rows}", "t.arff")
    piper("fit", "t.arff", "--target", "y", "--operators", "GaussianNB", *FIXED)
    assert set(piper("predict", "model.piper", "t.arff").stdout.split()[1:]) == {"b"}
    assert '"accuracy": 0.75' in piper("evaluate", "model.piper", "t.arff", "--json", "--all-rows").stdout
