"""A dataset from OpenML. The client has no timeout, so it runs in a process that can be killed."""

import pickle
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files.table_files import FileOptions, read_file

# This is the exit status of a download that the server refused, which another attempt would not change.
_REFUSED = 3


class _Unreachable(PiperError):
    """The server gave no usable answer, and another attempt may succeed."""


def download(dataset_id: int, timeout: float, attempts: int) -> tuple[str, pd.DataFrame, str | None, int]:
    """Return the dataset's name, table, default target and version."""
    if not (find_spec("openml") and find_spec("tenacity")):
        raise PiperError("Reading from OpenML needs the 'openml' extra: install piper-automl[openml]")
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    retrying = Retrying(
        retry=retry_if_exception_type(_Unreachable),
        stop=stop_after_attempt(attempts),
        wait=wait_exponential(multiplier=0.5, max=10),
        reraise=True,
    )
    try:
        # A retry bypasses the client's cache, where a corrupt download would otherwise stay.
        return retrying(lambda: _attempt(dataset_id, timeout, refresh=retrying.statistics["attempt_number"] > 1))
    except _Unreachable as error:
        raise PiperError(f"Could not download OpenML dataset {dataset_id} in {attempts} attempts. {error}") from None


def _attempt(dataset_id: int, timeout: float, refresh: bool) -> tuple[str, pd.DataFrame, str | None, int]:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "dataset.pickle")
        command = [sys.executable, "-P", "-m", __name__, str(dataset_id), str(result), str(refresh)]
        try:
            ended = subprocess.run(command, capture_output=True, text=True, timeout=timeout, stdin=subprocess.DEVNULL)
        except subprocess.TimeoutExpired:
            raise _Unreachable(f"The server is out of reach: it gave no answer within {timeout:g} seconds") from None
        if ended.returncode:
            problem = PiperError if ended.returncode == _REFUSED else _Unreachable
            raise problem(ended.stdout.strip() or ended.stderr.strip()[-300:])
        return pickle.loads(result.read_bytes())


def _fetch_into(dataset_id: int, result: Path, refresh: bool) -> int:
    import openml

    openml.config.set_retry_policy("human", n_retries=1)
    try:
        dataset = openml.datasets.get_dataset(dataset_id, download_data=True, force_refresh_cache=refresh)
        frame = _table_of(dataset)
    except openml.exceptions.OpenMLServerException as error:
        print(f"{openml.config.server} refused dataset {dataset_id}: {error.message}")
        # Code 107 means that the server's database is busy.
        return 1 if error.code == 107 else _REFUSED
    except Exception as error:  # The client lets through whatever its HTTP, S3, XML and Parquet libraries raise.
        print(f"{openml.config.server} is out of reach or sent a broken answer ({type(error).__name__}: {error})")
        return 1
    result.write_bytes(pickle.dumps((dataset.name, frame, dataset.default_target_attribute, dataset.version)))
    return 0


def _table_of(dataset: Any) -> pd.DataFrame:
    """A sparse ARFF has no Parquet file. The client fails on it under pandas 3, and loses its labels under pandas 2."""
    if dataset.parquet_file or dataset.format.lower() != "sparse_arff":
        return dataset.get_data()[0]
    unused = [dataset.row_id_attribute, *(dataset.ignore_attribute or ())]
    table = read_file(Path(dataset.data_file), FileOptions()).frame.drop(columns=unused, errors="ignore")
    return table.copy()  # This joins thousands of columns' blocks, of which pandas would warn.


if __name__ == "__main__":
    sys.exit(_fetch_into(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "True"))
