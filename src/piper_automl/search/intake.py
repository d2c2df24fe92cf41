"""Preparing as many of the user's rows as the time and the memory allow."""

import time

import numpy as np
from pandas import CategoricalDtype
from pandas.api.types import is_numeric_dtype

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.evaluation.deadline import Deadline
from piper_automl.search.plan import Plan
from piper_automl.tables.table import Given, Table

_SHARE_FOR_ENCODING = 0.2
# Splitting, hashing and storing a table cannot be interrupted. This is their share, and a slow machine's pace.
_SHARE_FOR_HANDLING = 0.12
_SECONDS_A_ROW, _SECONDS_A_FEATURE, _SECONDS_A_CLASS = 2e-6, 1.5e-8, 5e-8
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 1000, 5
# Encoding begins with so many numbers, or with as many other cells as take as long.
_FIRST_NUMBERS, _NUMBERS_A_CATEGORY, _NUMBERS_A_TEXT = 4_000_000, 5, 50
_WORTHWHILE_GROWTH = 1.5


def take_in(given: Given, plan: Plan, deadline: Deadline) -> Table:
    folder, count = plan.folder, len(given.labels)
    if folder and folder.encoder:
        try:
            table = given.prepared(folder.rows, folder.encoder)
        except (IndexError, PiperError) as error:
            raise folder.other_data() from error
        cause = "that is what the first call in this folder took"
    else:
        table = _largest_table(given, plan, deadline)
        is_memory = len(table.labels) >= _rows_in_memory(table, plan)
        cause = "memory_limit allows no more" if is_memory else "the time budget allows no more"
    if len(table.labels) < count:
        warn(f"The fit uses a sample of {len(table.labels)} of the {count} rows: {cause}")
    if deadline.remaining < 0:
        warn(f"Reading the table took {deadline.elapsed:.3g} s, longer than the time budget of {deadline.budget:g} s")
    return table


def _largest_table(given: Given, plan: Plan, deadline: Deadline) -> Table:
    """It prepares ever larger samples, each as large as the last one's time says that it can be."""
    count, allowance = len(given.labels), Deadline(_SHARE_FOR_ENCODING * deadline.budget)
    fewest = max(_FEWEST_ROWS, _FEWEST_OF_A_CLASS * len(given.classes))
    effort = sum(map(_effort_of_a_cell, given.frame.dtypes))
    rows = max(min(_FIRST_NUMBERS // effort, _rows_in_time(given.frame.shape[1], given, deadline)), fewest)
    rows = count if count < _WORTHWHILE_GROWTH * rows else int(rows)
    is_settled = False
    while True:
        started = time.monotonic()
        with collected_warnings(passes_on=False) as heard:
            table = given.prepared(given.sample(rows, plan.setup.seed))
        most = max(min(_rows_in_time(table.encoder.width, given, deadline), _rows_in_memory(table, plan)), fewest)
        wanted = int(min(count, most, rows * allowance.remaining / (time.monotonic() - started)))
        if not is_settled and rows > max(_rows_in_memory(table, plan), fewest):
            rows, is_settled = int(most), True
        elif not is_settled and rows < wanted >= min(count, _WORTHWHILE_GROWTH * rows):
            rows = wanted
        else:
            break
    for message, examples in heard.items():
        warn(message, examples)
    return table


def _effort_of_a_cell(dtype: object) -> int:
    if is_numeric_dtype(dtype):
        return 1
    return _NUMBERS_A_CATEGORY if isinstance(dtype, CategoricalDtype) else _NUMBERS_A_TEXT


def _rows_in_time(width: int, given: Given, deadline: Deadline) -> float:
    pace = _SECONDS_A_ROW + width * _SECONDS_A_FEATURE + len(given.classes) * _SECONDS_A_CLASS
    return _SHARE_FOR_HANDLING * deadline.budget / pace


def _rows_in_memory(table: Table, plan: Plan) -> int:
    """The store holds the table and what transformers make of it, and a worker copies the rows that it trains on."""
    copies = 3 + 2 * (1 if plan.setup.cluster else plan.setup.worker_count)
    return plan.setup.memory_bytes // (copies * np.dtype(float).itemsize * (table.encoder.width + len(table.classes)))
