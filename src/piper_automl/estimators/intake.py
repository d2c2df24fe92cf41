"""Preparing as many of the user's rows as the time and the memory allow."""

import time
from copy import copy
from numbers import Integral

import numpy as np
from pandas import CategoricalDtype
from pandas.api.types import is_numeric_dtype

from piper_automl.engine.run_folder import RunFolder
from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.search.budget import TimeBudget
from piper_automl.search.plan import Plan
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# A slow machine's pace of splitting, hashing and storing a table.
_SECONDS_A_ROW, _SECONDS_A_FEATURE, _SECONDS_AN_OUTPUT = 2e-6, 1.5e-8, 5e-8
_FEWEST_ROWS, _FEWEST_FOR_AN_OUTPUT = 1000, 5
# Encoding begins with so many numbers, or with as many other cells as take as long.
_FIRST_NUMBERS, _NUMBERS_A_CATEGORY, _NUMBERS_A_TEXT = 4_000_000, 5, 50
_WORTHWHILE_GROWTH = 1.5


def take_in(inputs: Inputs, plan: Plan, budget: TimeBudget) -> Table:
    inputs.order_by(plan.time, has_own_splits=not isinstance(plan.cv, Integral | None))
    if inputs.timeline and not np.ptp(inputs.timeline.times):
        raise PiperError("All rows are of one time, so none can be held out for validation")
    as_given = copy(inputs)
    # Every call in a run folder has to find the same rows, whatever its budget.
    inputs.leave_out_synthetic_rows(Deadline(None if plan.folder else budget.seconds_for_synthetic_rows))
    if plan.holdout:
        inputs.hold_out(plan.holdout, plan.holdout_seed)
    with collected_warnings(passes_on=False) as heard:
        table = _folders_table(inputs, as_given, plan) if plan.folder and plan.folder.encoder else None
    if table is None:
        table = _largest_table(inputs, plan, budget)
    elif plan.folder and (larger := _worthwhile_table(table, inputs, plan, budget)):
        plan.folder.outdate(f"it was validated on a sample of {len(table)} rows")
        table = larger
    else:
        _pass_on(heard)
    if len(table) < table.available:
        is_memory = _WORTHWHILE_GROWTH * len(table) > _rows_in_memory(table, plan)
        cause = "memory_limit allows no more" if is_memory else "the time budget allows no more"
        warn(f"The fit uses a sample of {len(table)} of the {table.available} rows: {cause}")
    deadline = budget.deadline
    if deadline.remaining < 0:
        warn(f"Reading the table took {deadline.elapsed:.3g} s, longer than the time budget of {deadline.budget:g} s")
    return table


def _folders_table(inputs: Inputs, as_given: Inputs, plan: Plan) -> Table | None:
    """That of the earlier calls, or None if their trials were validated in a way that flatters them."""
    folder = plan.folder
    assert folder
    table = _as_in_folder(inputs, folder)
    flaw = None
    if inputs.timeline and not folder.is_in_time and (table is None or table.is_in_time or not folder.holds(table)):
        flaw = "it was validated on shuffled rows of a table that runs in time"
    elif table is None or not folder.holds(table) or folder.splits_copies(table):
        flaw = "it was validated on copies of its training rows"
    elif inputs.timeline and table.encoder.left_out.get(inputs.timeline.column) == "row number":
        flaw = "it was fitted without the time column"
    if table is None or not folder.holds(table):
        # Which rows a holdout of the first format took can no longer be told.
        share = 0 if folder.is_of_first_format else plan.holdout
        before = _as_in_folder(as_given.as_split_before(share, plan.holdout_seed, folder.is_in_time), folder)
        is_uncheckable = (
            folder.is_of_first_format and plan.holdout and table and (table.timeline or table.originals is not None)
        )
        if not (is_uncheckable or (before and folder.holds(before))):
            raise folder.other_data()
    if flaw:
        folder.outdate(flaw)
    return None if flaw else table


def _as_in_folder(inputs: Inputs, folder: RunFolder) -> Table | None:
    try:
        return inputs.prepared(folder.rows, folder.encoder)
    except (IndexError, PiperError):
        return None


def _worthwhile_table(table: Table, inputs: Inputs, plan: Plan, budget: TimeBudget) -> Table | None:
    """One with so many more rows than an earlier call took that it pays to begin again."""
    enough = min(_WORTHWHILE_GROWTH * len(table), table.available)
    if (
        table.sample is None
        or min(_rows_in_time(table.encoder.width, inputs, budget), _rows_in_memory(table, plan)) < enough
    ):
        return None
    with collected_warnings(passes_on=False) as heard:
        larger = _largest_table(inputs, plan, budget)
    if len(larger) < enough:
        return None
    _pass_on(heard)
    return larger


def _pass_on(heard: dict[str, str]) -> None:
    for message, detail in heard.items():
        warn(message, detail=detail)


def _largest_table(inputs: Inputs, plan: Plan, budget: TimeBudget) -> Table:
    """It prepares ever larger samples, each as large as the last one's time says that it can be."""
    count, allowance = len(inputs.available), budget.deadline.within(budget.seconds_for_encoding)
    fewest = max(_FEWEST_ROWS, _FEWEST_FOR_AN_OUTPUT * inputs.problem.outputs)
    effort = sum(map(_effort_of_a_cell, inputs.frame.dtypes))
    rows = max(min(_FIRST_NUMBERS // effort, _rows_in_time(inputs.frame.shape[1], inputs, budget)), fewest)
    rows = count if count < _WORTHWHILE_GROWTH * rows else int(rows)
    is_settled = False
    while True:
        started = time.monotonic()
        with collected_warnings(passes_on=False) as heard:
            table = inputs.prepared(inputs.sample(rows, plan.setup.seed))
        most = max(min(_rows_in_time(table.encoder.width, inputs, budget), _rows_in_memory(table, plan)), fewest)
        wanted = int(min(count, most, rows * allowance.remaining / (time.monotonic() - started)))
        if not is_settled and rows > max(_rows_in_memory(table, plan), fewest):
            rows, is_settled = int(most), True
        elif not is_settled and rows < wanted >= min(count, _WORTHWHILE_GROWTH * rows):
            rows = wanted
        else:
            break
    _pass_on(heard)
    return table


def _effort_of_a_cell(dtype: object) -> int:
    if is_numeric_dtype(dtype):
        return 1
    return _NUMBERS_A_CATEGORY if isinstance(dtype, CategoricalDtype) else _NUMBERS_A_TEXT


def _rows_in_time(width: int, inputs: Inputs, budget: TimeBudget) -> float:
    pace = _SECONDS_A_ROW + width * _SECONDS_A_FEATURE + inputs.problem.outputs * _SECONDS_AN_OUTPUT
    return budget.seconds_for_handling / pace


def _rows_in_memory(table: Table, plan: Plan) -> int:
    """The store holds the table and what transformers make of it, and a worker copies the rows that it trains on."""
    copies = 3 + 2 * (1 if plan.setup.cluster else plan.setup.worker_count)
    return plan.setup.memory_bytes // (
        copies * np.dtype(float).itemsize * (table.encoder.width + table.problem.outputs)
    )
