"""Making MLflow hand a request to a PIPER model as it was sent.

MLflow guesses the types of a CSV's columns, rounds long integers that stand beside a null, and drops the parameters
that it does not know. All that happens before the model is called, and it has no setting for any of it, so the
functions that do it are wrapped here. Other models' signatures and parameters are handled as before.
"""

import csv
import io
import sys
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from piper_automl.errors import PiperError, quoted
from piper_automl.tables.frames import as_frame

# What logged models of format 1, and of later formats, name as their loader.
_LOADERS = ("piper_automl.pyfunc", "piper_loader")
_SEPARATORS = ",;\t|"
_LARGEST_EXACT_FLOAT = 2**53


def adapt_mlflow() -> None:
    _refuse_unknown_parameters()
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _keep_cells_as_sent(server)


@cache
def _refuse_unknown_parameters() -> None:
    from mlflow.pyfunc import PyFuncModel

    predict = PyFuncModel.predict

    @wraps(predict)
    def checked_predict(model: PyFuncModel, data: Any, params: dict[str, Any] | None = None) -> Any:
        if model.loader_module not in _LOADERS:
            return predict(model, data, params)
        known = [each.name for each in model.metadata.get_params_schema() or ()]
        if isinstance(params, dict) and (unknown := [name for name in params if name not in known]):
            raise _refusal(f"Unknown params: {quoted(unknown)}. This model takes {quoted(known) or 'none'}")
        try:
            return predict(model, data, params)
        except PiperError as error:
            raise _refusal(str(error)) from error

    PyFuncModel.predict = checked_predict  # type: ignore[assignment]


@cache
def _keep_cells_as_sent(server: ModuleType) -> None:
    parse_csv, parse_json = server.parse_csv_input, server.infer_and_parse_data

    def parse_csv_input(csv_input: Any, schema: Any = None) -> Any:
        if not _takes_any_type(schema):
            return parse_csv(csv_input, schema)
        text = Path(csv_input).read_text("utf-8") if isinstance(csv_input, str) else csv_input.read()
        return _texts_of_csv(text, schema.input_names() if schema else [])

    def infer_and_parse_data(data: Any, schema: Any = None) -> Any:
        return parse_json(_with_long_integers_as_text(data) if _takes_any_type(schema) else data, schema)

    def parse_parquet_input(parquet_input: Any) -> pd.DataFrame:
        try:
            return as_frame(parquet.read_table(parquet_input))
        except (pa.ArrowException, OSError, PiperError) as error:
            raise _refusal(f"Cannot read the request as Parquet: {error}") from error

    vars(server).update({each.__name__: each for each in (parse_csv_input, infer_and_parse_data, parse_parquet_input)})


def _takes_any_type(schema: Any) -> bool:
    return schema is None or all(each["type"] == "any" for each in schema.to_dict())


def _texts_of_csv(text: str, expected: list[Any]) -> pd.DataFrame:
    """Every cell stays text, so that the model reads 76.705 and 007 as it did at fit."""
    text = text.removeprefix("\N{BYTE ORDER MARK}").lstrip("\r\n")
    try:
        headers = {each: next(csv.reader(io.StringIO(text, None), delimiter=each), []) for each in _SEPARATORS}
        separator = max(headers, key=lambda each: len({*headers[each]} & {*expected}))
        return arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            parse_options=arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            convert_options=arrow_csv.ConvertOptions(column_types=dict.fromkeys(headers[separator], pa.string())),
        ).to_pandas()
    except (pa.ArrowException, csv.Error) as error:
        raise _refusal(f"Cannot read the request as CSV: {error}") from error


def _with_long_integers_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_long_integers_as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_long_integers_as_text, value))
    return str(value) if isinstance(value, int) and abs(value) >= _LARGEST_EXACT_FLOAT else value


def _refusal(message: str) -> Exception:
    return _refusal_type().invalid_parameter_value(message)


@cache
def _refusal_type() -> Any:
    """The server answers MLflow's own errors with their message and status 400, and a caller expects a PiperError."""
    from mlflow.exceptions import MlflowException

    return type("RefusedRequest", (MlflowException, PiperError), {})
