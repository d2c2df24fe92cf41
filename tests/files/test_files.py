"""A table, saved as people save it, gives the features that the clean file gives."""

import codecs
import gzip

import numpy as np
import pandas as pd
import pytest
from support import FIXED, piper, reviews_table

from piper_automl.files.sources import read_source
from piper_automl.files.table_files import FileOptions
from piper_automl.tables.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

X, y = reviews_table(80)
TABLE = X.assign(shop=np.resize(["Zürich", "a, b; c", 'the "7"', "007"], 80), stars=np.arange(80) % 5, returns=y)
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def arff():
    def cell(value):
        return "?" if pd.isna(value) else repr(str(value))

    kinds = ["string", 'date "yyyy-MM-dd HH:mm:ss"', "real", f"{{{','.join(map(cell, TABLE['shop'].unique()))}}}"]
    attributes = [
        f"@attribute {name} {kind}" for name, kind in zip(TABLE, [*kinds, "integer", "{no,yes}"], strict=True)
    ]
    return "\n".join(["% A comment", "@relation r", *attributes, "@data", *map(",".join, TABLE.map(cell).to_numpy())])


def workbook(path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        book.book.add_worksheet("Cover").write_column("B2", ["Returns", "Made by the till"])
        TABLE.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        book.sheets["Sales"].write("A1", "Sales in 2021")
        TABLE.head(3).drop(columns="returns").to_excel(book, sheet_name="Draft", index=False)


SAVED = {
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "bars.txt": TABLE.to_csv(index=False, sep="|", lineterminator="\r"),
    "german.csv": TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"),
    "american.csv": TABLE.assign(price=TABLE["price"].map("${:,.2f}".format)).to_csv(
        index=False, date_format="%m/%d/%y"
    ),
    "hint.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "title.csv": f"Sales; all shops\nExported,2022-01-01\n\n{CLEAN}",
    "padded.csv": f"Sales,,,,,\n,,,,,\n{CLEAN},,,,,\nSource: the till,,,,,\n",
    "totals.csv": f"{CLEAN}\nTotal,,{TABLE['price'].sum():.1f},,160,\n",
    "units.csv": "".join([HEADER, ",,EUR,-,[1-5],\n", *LINES]),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "noted.csv": f"# Exported today\n{CLEAN}# The end\n\nConfidential\n",
    "spaced.csv": TABLE.map(str, na_action="ignore").to_csv(index=False, sep="\1", quoting=1).replace("\1", ", "),
    "nul.csv": CLEAN.replace("Zürich", "Zürich\0"),
    "holes.csv": "".join([HEADER, "\n", *LINES[:9], "\n", " \n", *LINES[9:], "\n\n"]),
    "joined.csv": "".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "trailing.csv": HEADER + "".join(LINES).replace("\n", ",\n"),
    "shouted.csv": TABLE.rename(columns=str.upper).to_csv(index=False),
    "unicode.txt": codecs.BOM_UTF16_LE + TABLE.to_csv(index=False, sep="\t").encode("utf-16-le"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "weka.arff": arff(),
    "book.xlsx": workbook,
    "table.parquet": TABLE.to_parquet,
}


def save(path, content):
    if callable(content):
        content(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


@pytest.mark.parametrize("name", SAVED)
def test_it_fits_and_predicts_as_the_clean_file_does(tmp_path, name):
    source = read_source(save(tmp_path / name, SAVED[name]), options=FileOptions(needed=["returns"]))
    read, labels = source.split("returns")
    clean = read_source(save(tmp_path / "clean.csv", CLEAN)).split("returns")[0]
    assert labels.tolist() == y.tolist()
    encoders = [Encoder.learn(frame) for frame in (clean, read)]
    assert [column.kind for column in encoders[1].columns] == ["text", "moment", "number", "category", "number"]
    expected, *others = (each.features(each.codes(frame)).dense for each in encoders for frame in (clean, read))
    assert all(np.array_equal(each, expected) for each in others)


def test_options_settle_what_a_file_leaves_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workbook("book.xlsx")
    assert "Warning: Leaving out what stands above" in piper("fit", "book.xlsx", "--target", "returns", *FIXED).stderr
    assert "'Sales', 'Draft'. Name one with --sheet" in piper("predict", "model.piper", "book.xlsx", status=2).stderr
    assert "No sheet" in piper("fit", "book.xlsx", "--target", "refunds", status=2).stderr
    assert piper("predict", "model.piper", "book.xlsx", "--sheet", "Draft").stdout.count("\n") == 4
    row = "review;day;price;shop;stars\ndull;{};{};Zürich;1\n"
    expected = piper("predict", "model.piper", save(tmp_path / "a.csv", row.format("2021-04-03", 1250)), "--proba")
    command = ["predict", "model.piper", save(tmp_path / "b.csv", row.format("04/03/2021", "1,250").encode("cp1252"))]
    for option in (["--encoding", "cp1252"], ["--month-first"], ["--decimal", "."]):
        assert option[0] in piper(*command, status=2).stderr
        command += option
    assert piper(*command, "--proba").stdout == expected.stdout
