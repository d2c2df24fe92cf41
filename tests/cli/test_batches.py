"""A row's prediction depends neither on the other rows of its batch nor on the form in which the batch comes."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet
import pytest
from scipy import sparse
from support import model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.cli.input_options import InputOptions
from piper_automl.files import table_files

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

ROWS, LONG = 240, 1_234_567_890_123_456_789
random = np.random.default_rng(0)


def column_of(values, arrow_type=None):
    """Rows of these values, of which about one in six is null."""
    chosen = pa.array(values, arrow_type).take(random.integers(len(values), size=ROWS))
    return pa.compute.if_else(random.random(ROWS) < 1 / 6, pa.scalar(None, chosen.type), chosen)


MOMENTS = [datetime(2021, 1, 1) + timedelta(days=11 * n, hours=n % 2 * n) for n in range(24)]
TABLE = pa.table(
    {
        "long code": column_of([LONG + n for n in range(5)]),
        "unsigned code": column_of([2**63 + n for n in range(5)], pa.uint64()),
        "coded category": column_of([LONG + n for n in range(60)]).dictionary_encode(),
        "short category": column_of([3, 14, 15]).dictionary_encode(),
        "padded code": column_of(["00123", "123", "0042", "7"]),
        "word": column_of(["red", "Red", "1.5", "TRUE", "green"]),
        "name": column_of([f"shop{n}" for n in range(70)]),
        "text": column_of([f"{n % 7} good things and {'no' * (n % 3)} more w{n}" for n in range(200)]),
        "count": column_of(list(range(-5, 30)), pa.int32()),
        "float": column_of([n / 4 for n in range(40)]),
        "single": column_of([n / 8 for n in range(40)], pa.float32()),
        "decimal": column_of([Decimal(n) / 4 for n in range(40)], pa.decimal128(8, 2)),
        "written number": column_of(["$1,250.50", "$3", "$1,000", "5%", "(2)", "7", "0.125"]),
        "flag": column_of([True, False]),
        "day": column_of([date(2020, 1, 1) + timedelta(37 * n) for n in range(30)]),
        "moment": column_of(MOMENTS),
        "zoned": column_of([each.replace(tzinfo=UTC) for each in MOMENTS], pa.timestamp("us", "Europe/Berlin")),
        "written day": column_of([f"{day:02}/03/2021" for day in range(1, 29)] + ["2021-04-05", "May 6, 2021"]),
        "duration": column_of([timedelta(hours=12 * n) for n in range(20)]),
        "vector": column_of([[n / 2, float(n % 3)] for n in range(20)]),
    }
)
NUMBERS = TABLE.select(["long code", "count", "float", "single"])
Y = random.normal(size=ROWS)
NULLABLE = {pa.int32(): "Int32", pa.int64(): "Int64", pa.uint64(): "UInt64", pa.float32(): "Float32"}
NULLABLE |= {pa.float64(): "Float64", pa.bool_(): "boolean", pa.string(): "string"}


def as_objects(table):
    return pd.DataFrame(table.to_pydict(), dtype=object)


def with_numpy_dtypes(table):
    """No NumPy dtype holds long integers beside a missing value, so those are objects."""
    codes = as_objects(table).filter(["long code", "unsigned code"])
    return table.to_pandas().assign(**codes.loc[:, codes.isna().any()])


def with_nullable_dtypes(table):
    return table.to_pandas(types_mapper={key: pd.api.types.pandas_dtype(name) for key, name in NULLABLE.items()}.get)


def as_rows(table, missing):
    return [[missing if cell is None else cell for cell in row.values()] for row in table.to_pylist()]


def as_polars(table):
    """polars has categories of text only."""
    return pl.from_arrow(pa.table([decoded(column) for column in table.columns], table.column_names))


def decoded(column):
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def write_workbook(table, path):
    """A sheet holds no long integers, zones or vectors, and pandas writes no durations, so those are text."""
    frame = as_objects(table)
    texts = frame.filter(["long code", "unsigned code", "coded category", "zoned", "duration", "vector"])
    frame = frame.assign(**texts.astype("string"), **frame.filter(["decimal"]).astype(float))
    frame.to_excel(path, index=False, engine="xlsxwriter")


IN_MEMORY = {
    "pandas with NumPy dtypes": with_numpy_dtypes,
    "pandas with objects": as_objects,
    "pandas with nullable dtypes": with_nullable_dtypes,
    "pandas with Arrow dtypes": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with many other columns": lambda table: with_numpy_dtypes(table).join(
        pd.DataFrame(np.ones((len(table), 70)))
    ),
    "polars": as_polars,
    "pyarrow table": lambda table: table,
    "pyarrow batch": lambda table: table.combine_chunks().to_batches()[0],
    "NumPy": lambda table: as_objects(table).to_numpy(),
    "lists with None": lambda table: as_rows(table, None),
    "lists with NaN": lambda table: as_rows(table, np.nan),
    "tuples": lambda table: tuple(map(tuple, as_rows(table, np.nan))),
}
IN_FILES = {
    "t.csv": lambda table, path: as_objects(table).to_csv(path, index=False),
    "t.parquet": pyarrow.parquet.write_table,
    "t.xlsx": write_workbook,
}
# Above 16 rows, PIPER reads each distinct cell of a column only once.
BATCHES = [random.integers(ROWS, size=size) for size in (1, 1, 1, 2, 2, 3, 6, 16, 17, 60)]


@pytest.fixture(scope="module", params=[TABLE, NUMBERS], ids=["every kind of column", "numbers and codes"])
def fitted(request):
    """A table, a model in which each of its cells counts, and the prediction for each row."""
    table = request.param
    estimator = quick(PiperRegressor, operators=["Indicators", "SparseLinear"], structure="t>e", time=None)
    frame = with_nullable_dtypes(table)
    # The target depends on every column, so that the model has a use for each.
    y = sum(
        pd.factorize(column.astype(str), sort=True)[0] / column.astype(str).nunique() for _, column in frame.items()
    )
    model, expected = model_of(estimator.fit(frame, y)), estimator.predict(frame)
    assert not model.info.encoder.left_out and estimator.score(frame, y) > 0.5
    return table, estimator, model, expected


@pytest.mark.parametrize("form", IN_MEMORY)
def test_a_row_in_memory_is_predicted_alike_in_any_batch(fitted, form):
    table, estimator, _, expected = fitted
    for rows in BATCHES:
        assert estimator.predict(IN_MEMORY[form](table.take(rows))) == pytest.approx(expected[rows], abs=1e-6)


@pytest.mark.parametrize("name", IN_FILES)
def test_a_row_of_a_file_is_predicted_alike_in_any_batch(fitted, tmp_path_factory, name):
    (table, _, model, expected), path = fitted, tmp_path_factory.mktemp("batch") / name
    for rows in BATCHES:
        IN_FILES[name](table.take(rows).append_column("id", pa.array(rows)), path)
        source = InputOptions("utf-8", None, None, None, None).source(str(path), info=model.info)
        predicted = model.answers(model.with_conventions(source.conventions).predictions(source.frame))
        assert predicted == pytest.approx(expected[rows], abs=1e-6)


@pytest.fixture(scope="module")
def matrix_and_model():
    matrix = np.where(random.random((ROWS, 70)) < 0.3, random.integers(1, 9, (ROWS, 70)), 0.0)
    matrix[::7, 3] = np.nan
    return matrix, quick(PiperRegressor, operators="Ridge").fit(sparse.csr_array(matrix), np.nansum(matrix, axis=1))


def test_a_row_of_a_matrix_is_predicted_alike_in_any_batch(matrix_and_model):
    matrix, estimator = matrix_and_model
    expected = estimator.predict(matrix)
    for rows in BATCHES:
        for form in (np.float32, np.asfortranarray, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix):
            assert estimator.predict(form(matrix[rows])) == pytest.approx(expected[rows], abs=1e-6)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model that was fitted on Arrow's long codes with nulls, and whose target is the code's last digit."""
    digits = [0 if code is None else code - LONG + 1 for code in NUMBERS["long code"].to_pylist()]
    estimator = quick(PiperRegressor, operators="Ridge").fit(NUMBERS, pa.array(digits + Y / 100))
    estimator.save(path := tmp_path_factory.mktemp("codes") / "model.piper")
    assert estimator.score(NUMBERS, digits) > 0.99
    return path


@pytest.mark.parametrize("form", ["polars", "pyarrow table", "pyarrow batch"])
def test_every_method_takes_an_arrow_table(saved, form):
    estimator, frame, table = load(saved), with_nullable_dtypes(NUMBERS[:30]), IN_MEMORY[form](NUMBERS[:30])
    for method in ("explain", "reasons", "importance", "drift", "predict_interval"):
        given, expected = (pd.DataFrame(getattr(estimator, method)(X)) for X in (table, frame))
        pd.testing.assert_frame_equal(given, expected)
    assert estimator.top(table, 3).equals(estimator.top(frame, 3))
    assert estimator.refit(table, Y[:30], allow_fewer_rows=True).predict(table) == pytest.approx(
        load(saved).refit(frame, Y[:30], allow_fewer_rows=True).predict(frame)
    )


def test_a_date_among_categories_is_the_same_category_among_dates_alone():
    cells = [datetime(2021, 3, 1), datetime(2021, 4, 1), "never"]
    estimator = quick(PiperRegressor, operators="Ridge").fit([[cell] for cell in cells * 20], [1, 2, 9] * 20)
    for batch in (cells, cells[:2], cells[:1]):
        assert estimator.predict([[cell] for cell in batch]) == pytest.approx([1, 2, 9][: len(batch)], abs=0.3)


def test_long_codes_that_have_become_floats_are_refused(saved):
    with pytest.raises(PiperError, match="'long code' holds long codes as floats"):
        load(saved).predict(NUMBERS.to_pandas())


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("part_bytes", [500, table_files.PART_BYTES])
def test_kept_columns_lose_no_digit(saved, tmp_path, monkeypatch, ending, part_bytes):
    kept = {
        "id": [*range(LONG, LONG + 39), None],
        "full id": list(range(-LONG, -LONG + 40)),
        "small": [*range(39), None],
        "amount": [Decimal(LONG + n) / 100 for n in range(40)],
    }
    pyarrow.parquet.write_table(pa.table(NUMBERS[:40].to_pydict() | kept), tmp_path / "t.parquet")
    monkeypatch.setattr(table_files, "PART_BYTES", part_bytes)
    piper("predict", saved, tmp_path / "t.parquet", "--keep", ",".join(kept), "-o", out := tmp_path / f"out.{ending}")
    readers = {"csv": pd.read_csv, "xlsx": lambda path, dtype: pd.read_excel(path, dtype=dtype, engine="calamine")}
    read = pd.read_parquet(out) if ending == "parquet" else readers[ending](out, dtype=str)
    for name, values in kept.items():
        assert [None if pd.isna(cell) else Decimal(str(cell)) for cell in read[name]] == values
    assert read["prediction"].astype(float).tolist() == pytest.approx(load(saved).predict(NUMBERS[:40]))


def test_a_time_with_a_zone_is_kept_in_a_workbook(saved, tmp_path):
    pyarrow.parquet.write_table(TABLE[:9], tmp_path / "t.parquet")
    piper("predict", saved, tmp_path / "t.parquet", "--keep", "zoned", "-o", tmp_path / "out.xlsx")
    read = pd.to_datetime(pd.read_excel(tmp_path / "out.xlsx", engine="calamine")["zoned"], utc=True)
    assert read.dropna().tolist() == TABLE["zoned"][:9].drop_null().to_pylist()
