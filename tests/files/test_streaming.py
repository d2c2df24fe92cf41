"""`piper predict` reads a file in parts, and gives what it would give for the whole."""

import gzip
import os
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import piper, quick

from piper_automl import PiperError
from piper_automl.files import table_files
from piper_automl.files.sources import Source
from piper_automl.files.table_files import FileOptions, read_file, read_parts
from piper_automl.model.file import read_model
from piper_automl.model.streaming import predictions_in_parts

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

ROWS, random = 700, np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "note": np.resize(["plain", 'two\n"lines", and; more', "007", "Zürich", "5\tcm"], ROWS),
        "day": pd.Timestamp("2021") + pd.to_timedelta(random.integers(900, size=ROWS), "D"),
        "amount": random.lognormal(5, 1, ROWS).round(2),
    }
)
CLEAN = TABLE.to_csv(index=False)
SIMPLE = TABLE.assign(note="plain")
HEADER, *LINES = SIMPLE.to_csv(index=False).splitlines(keepends=True)
ARFF = "@relation r\n@attribute note string\n@attribute day string\n@attribute amount real\n@data\n"
SAVED = {
    "quoted.csv": CLEAN,
    "german.csv": TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "title.csv": f"Sales; all shops\n\n{HEADER},,EUR\n{''.join(LINES)}",
    "totals.csv": f"{CLEAN}\nTotal,,{TABLE['amount'].sum():.1f}\n",
    "false total.csv": f"{CLEAN}Total,,{TABLE['amount'][-150:].sum():.1f}\n",
    "padded.csv": CLEAN + ",,\n" * 5000 + "Source: the till,,\n",
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "joined.csv": "".join([HEADER, *LINES[:400], HEADER, *LINES[400:]]).rstrip(),
    "one column.csv": "amount\n" + "1.5\n\n\n" * ROWS,
    "stray quote.tsv": "note\tn\n" + '"quoted"\t1\n' * ROWS + '"Great" film\t2\n',
    "unicode.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "weka.arff": ARFF + "".join(LINES),
    "gaps.parquet": TABLE.assign(n=pd.Series([*range(ROWS - 1), None], dtype=object)).rename_axis("id").to_parquet(),
}


@contextmanager
def small_parts(size=2000):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_files, "PART_BYTES", size)
        yield


def saved(folder, name, content):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_parts_make_the_whole(path, **options):
    options = FileOptions(as_written=["note", "day"], **options)
    whole = read_file(path, options).frame
    with small_parts():
        parts = [part.frame for part in read_parts(path, options, path)]
        pd.testing.assert_frame_equal(read_file(path, options).frame, whole)
    assert len(parts) > 1 and pd.concat(parts).to_csv(index=False) == whole.to_csv(index=False)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fitted = quick(operators="LogisticRegression").fit(TABLE, TABLE["amount"] > 150)
    fitted.save(path := tmp_path_factory.mktemp("streaming") / "model.piper")
    return path


@pytest.mark.parametrize("name", SAVED)
def test_the_parts_of_a_file_are_its_rows(name, tmp_path):
    assert_parts_make_the_whole(saved(tmp_path, name, SAVED[name]))


def test_a_file_without_a_header_loses_no_row(tmp_path):
    assert_parts_make_the_whole(saved(tmp_path, "t.csv", "1,2.5\n" * 2000), by_position=True)


@settings(max_examples=15)
@given(st.lists(st.text('a,"\n ;', max_size=8), min_size=1, max_size=7), st.sampled_from(",;\t"))
def test_no_part_ends_within_a_cell(tmp_path_factory, notes, separator):
    table = SIMPLE.assign(note=np.resize([f"x{note}" for note in notes], ROWS))[["amount", "note", "day"]]
    assert_parts_make_the_whole(
        saved(tmp_path_factory.mktemp("cells"), "t.csv", table.to_csv(index=False, sep=separator))
    )


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("t.csv", b"plain,1\n", "line 602 has 2 fields"),
        ("t.csv", b'"plain,2021-01-01,1\n', "a quote on line 602"),
        ("t.csv", b"\xe9,2021-01-01,1\n", "Line 602 of"),
        ("t.arff", b"plain,1\n", "line 606 has 2 values"),
    ],
)
def test_a_bad_line_in_a_late_part_is_named_by_its_number(name, line, message, tmp_path):
    before = (ARFF if name.endswith("arff") else HEADER) + "".join(LINES[:600])
    path = saved(tmp_path, name, before.encode() + line + "".join(LINES[600:]).encode())
    with small_parts(), pytest.raises(PiperError, match=message):
        list(read_parts(path, FileOptions(), path))
    with small_parts(), pytest.raises(PiperError, match=message):
        read_file(path, FileOptions())


def test_a_column_without_a_name_is_kept_though_only_late_rows_fill_it(tmp_path):
    path = saved(tmp_path, "t.csv", "a,b,\n" + "1,2,\n" * 2000 + "3,4,late\n" * 2)
    with small_parts():
        assert read_file(path, FileOptions()).frame.iloc[-1].tolist() == [3, 4, "late"]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1.50", "unknown", ["1.50", "unknown"]),
        ("", "007", ["", "007"]),
        ("2.5", "2", [2.5, 2]),
        ("0,5", "1,250", [0.5, 1.25]),
        ("0.5", "0,5", ["0.5", "0,5"]),
    ],
)
def test_a_column_is_typed_by_all_of_its_parts(tmp_path, early, late, expected):
    path = saved(tmp_path, "t.csv", "a;b\n" + f"x;{early}\n" * 2000 + f"y;{late}\n" * 2000)
    with small_parts():
        assert read_file(path, FileOptions()).frame["b"].tolist() == np.repeat(expected, 2000).tolist()


def test_weights_that_begin_in_a_late_part_stay_with_their_rows(tmp_path):
    path = saved(tmp_path, "t.arff", "@relation r\n@attribute a real\n@data\n" + "1\n" * 2000 + "2, {5}\n")
    with small_parts():
        content = read_file(path, FileOptions())
    assert content.frame["a"].tolist() == [1] * 2000 + [2] and content.weights.tolist() == [1] * 2000 + [5]


def test_a_whole_table_is_read_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=Path.write_text, args=(pipe, CLEAN), daemon=True).start()
    assert read_file(pipe, FileOptions()).frame["amount"].tolist() == TABLE["amount"].tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_keep_the_order_of_the_rows_and_read_only_a_few_parts_ahead(model, threads):
    fitted, read = read_model(model), []

    def parts():
        for start in range(0, ROWS, 20):
            read.append(start)
            yield Source("table", TABLE[start : start + 20].reset_index(drop=True))

    predicted = []
    for _, _, predictions in predictions_in_parts(fitted, parts, threads):
        predicted.append(predictions)
        assert len(read) <= len(predicted) + 4 * threads + 1
    np.testing.assert_allclose(np.vstack(predicted), fitted.predictions(TABLE), atol=1e-6)


@pytest.mark.parametrize("flags", ["--proba --keep note --reasons 2", "--top 9 --reasons 1 --keep day"])
def test_predictions_are_those_of_the_whole(model, flags, tmp_path):
    # Only the last rows show that the day comes first.
    table = TABLE.assign(day=TABLE["day"].dt.strftime("%d/%m/%Y")).sort_values("day")
    command = "predict", model, saved(tmp_path, "t.csv", table.to_csv(index=False)), *flags.split()
    piper(*command, "-o", tmp_path / "whole.pq")
    with small_parts():
        piper(*command, "-o", tmp_path / "parts.pq")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "parts.pq"), pd.read_parquet(tmp_path / "whole.pq"))


def test_a_part_that_contradicts_an_earlier_one_is_an_error_and_nothing_is_written(model, tmp_path):
    days = ["31/01/2021"] * 100 + ["01/01/2021"] * 500 + ["01/31/2021"] * 100
    command = "predict", model, saved(tmp_path, "t.csv", SIMPLE.assign(day=days).to_csv(index=False))
    (tmp_path / "out.csv").write_text("earlier")
    with small_parts():
        failures = piper(*command, status=2), piper(*command, "-o", tmp_path / "out.csv", status=2)
    assert all("cells of both sorts" in each.stderr and not each.stdout for each in failures)
    assert (tmp_path / "out.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_pipe_is_read_and_a_warning_comes_once_with_its_rows(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = TABLE.assign(amount=TABLE["amount"].astype(object).mask(TABLE.index % 37 == 0, "lost")).to_csv(
        index=False
    )
    Thread(target=Path.write_text, args=(pipe, content), daemon=True).start()
    with small_parts():
        ended = piper("predict", model, pipe)
    assert ended.stdout.count("\n") == 1 + ROWS
    assert ended.stderr.count("something else") == 1 and "In rows 1 to " in ended.stderr


def test_only_a_few_parts_are_in_memory_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "PART_BYTES", 2**19)
    path = saved(tmp_path, "t.csv", HEADER + "".join(LINES) * 1000)
    tracemalloc.start()
    rows = sum(len(part.frame) for part in read_parts(path, FileOptions(), path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 1000 * ROWS and peak < path.stat().st_size / 2
