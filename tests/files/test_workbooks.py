"""A workbook is read as a spreadsheet program shows it."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from piper_automl import PiperError
from piper_automl.files.sources import read_source

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

HEADER = ["shop", "size", "price"]
ROWS = [["north", 1, 2.5], ["north", 2, 4], ["north", 3, 7], ["south", 4, 9.5], ["south", 5, 3]]


def rows_of(path):
    frame = read_source(str(path)).frame
    assert list(frame.columns) == HEADER
    return [[None if pd.isna(cell) else cell for cell in row] for row in frame.to_numpy(object)]


def xlsx(folder, change, top=0):
    """The table, after `change` has written on its sheet."""
    with xlsxwriter.Workbook(path := folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([HEADER, *ROWS], start=top):
            sheet.write_row(place, 0, row)
        change(sheet)
    return path


def ods_row(*cells):
    """A cell is a value, or its XML."""

    def as_xml(cell):
        if not isinstance(cell, str):
            return f'<table:table-cell office:value-type="float" office:value="{cell}"/>'
        return cell if cell.startswith("<") else ods_text(cell)

    return f"<table:table-row>{''.join(map(as_xml, cells))}</table:table-row>"


def ods_text(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def ods_empty_rows(count):
    return f'<table:table-row table:number-rows-repeated="{count}"><table:table-cell/></table:table-row>'


def ods(folder, *rows):
    prefixes = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in prefixes)
    body = f'<office:spreadsheet><table:table table:name="Sales">{"".join(rows)}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path := folder / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body>{body}</office:body></office:document-content>",
        )
    return path


def test_a_merged_cell_is_the_value_of_all_its_rows_and_columns(tmp_path):
    def merge(sheet):
        sheet.merge_range("A1:C2", "Sales in 2021")
        sheet.merge_range("A4:A6", "north")
        sheet.merge_range("B7:C8", 6)

    assert rows_of(xlsx(tmp_path, merge, top=2)) == [*ROWS[:3], ["south", 6, 6], ["south", 6, 6]]


def test_the_merged_index_that_pandas_writes_is_read_back(tmp_path):
    table = pd.DataFrame([*ROWS, [None, 6, 1]], columns=HEADER)
    table.set_index(["shop", "size"]).to_excel(tmp_path / "t.xlsx")
    assert rows_of(tmp_path / "t.xlsx") == [*ROWS, [None, 6, 1]]


def test_merged_cells_of_opendocument_are_read(tmp_path):
    covered = "<table:covered-table-cell/>"
    shops = [ods_text("north", 'table:number-rows-spanned="3"'), covered, covered, "south", "south"]
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = (ods_row(margin, shop, *row[1:]) for shop, row in zip(shops, ROWS, strict=True))
    assert rows_of(ods(tmp_path, ods_empty_rows(3), ods_row(margin, *HEADER), *rows)) == ROWS


def test_an_old_excel_file_with_merged_cells_and_a_stray_in_its_last_row_is_read():
    assert rows_of(Path(__file__).parent / "samples/merged_with_a_stray_cell.xls") == ROWS


@pytest.mark.parametrize("columns", [1, 16_000])
def test_a_stray_cell_in_the_last_rows_of_opendocument_is_left_out(tmp_path, columns):
    stray = ods_row(f'<table:table-cell table:number-columns-repeated="{columns}"/>', "x")
    assert rows_of(ods(tmp_path, *(ods_row(*row) for row in [HEADER, *ROWS]), ods_empty_rows(10**6), stray)) == ROWS


@pytest.mark.parametrize("strays", [["A30"], ["C5000"], ["AZ3"], ["AZ900"], ["B100", "C200", "BA4"]])
def test_stray_cells_far_from_the_table_are_left_out_and_a_whole_row_is_not(tmp_path, strays):
    assert rows_of(xlsx(tmp_path, lambda sheet: [sheet.write(each, 7) for each in strays])) == ROWS
    rows = rows_of(xlsx(tmp_path, lambda sheet: sheet.write_row("A40", ["west", 8, 1])))
    assert len(rows) == 39 and rows[-1] == ["west", 8, 1]


@pytest.mark.parametrize("placeholder", [0, ""])
def test_formulas_that_were_never_calculated_are_calculated(tmp_path, placeholder):
    def write_formulas(sheet):
        for row in range(2, 7):
            sheet.write_formula(f"A{row}", f'=IF(B{row}>3,"south","north")', value=placeholder)
            sheet.write_formula(f"C{row}", f"=B{row}*1.5", value=placeholder)
        sheet.write_row("B7", ["=SUM(B2:B6)", "=SUM(C2:C6)"])

    assert rows_of(xlsx(tmp_path, write_formulas)) == [[shop, size, 1.5 * size] for shop, size, _ in ROWS]


def test_a_formula_that_cannot_be_calculated_is_refused_unless_its_result_is_stored(tmp_path):
    assert rows_of(xlsx(tmp_path, lambda sheet: sheet.write_formula("C2", "=OUR_PRICE(B2)", value=2.5))) == ROWS
    for path in (
        xlsx(tmp_path, lambda sheet: sheet.write_formula("C2", "=OUR_PRICE(B2)")),
        ods(tmp_path, ods_row(*HEADER), ods_row("north", 1, '<table:table-cell table:formula="of:=[.B2]*2"/>')),
    ):
        with pytest.raises(PiperError, match="formulas that were never calculated"):
            read_source(str(path))


@pytest.mark.parametrize(
    ("total", "similar_row"),
    [
        ([None, 15, 26], [None, 15, 20]),
        ([None, None, 26], [None, 6, None]),
        ([None, 3, 26], [None, 3, 5.2]),
        (["Yhteensä", 15, 26], ["west", 3, 26]),
    ],
)
def test_a_total_needs_no_label_and_a_row_that_is_no_sum_is_data(tmp_path, total, similar_row):
    assert rows_of(xlsx(tmp_path, lambda sheet: sheet.write_row("A7", total))) == ROWS
    assert rows_of(xlsx(tmp_path, lambda sheet: sheet.write_row("A7", similar_row))) == [*ROWS, similar_row]


def test_a_total_of_many_rows_is_found_and_no_random_row_is_taken_for_one(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "t.csv"
    for rows in random.integers(8, 300, 25):
        counts, signs = random.poisson(0.3, rows), random.choice([-1, 1], rows)
        table = pd.DataFrame({"count": counts, "sign": signs, "price": random.lognormal(size=rows).round(2)})
        table.assign(shop=[*["north"] * (rows - 1), None]).to_csv(path, index=False)
        assert len(read_source(str(path)).frame) == rows
        table["size"] = random.integers(20, 90, rows)
        pd.concat([table, table.sum().to_frame().T]).to_csv(path, index=False)
        assert len(read_source(str(path)).frame) == rows
