"""Preparing as many of the user's rows as the time and the memory allow."""

import time
from copy import copy
from functools import cache, partial
from numbers import Integral

import numpy as np
from pandas import CategoricalDtype
from pandas.api.types import is_numeric_dtype

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.estimators.related_tables import RelatedTables
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.search.budget import TimeBudget
from piper_automl.search.settings import DefaultStrategySettings, SearchSettings
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# These are a slow machine's seconds to split, hash and store a table: for each row, and for each of its codes and
# each of its predicted values.
_SECONDS_A_ROW = 2e-6
_SECONDS_A_CODE = 1e-8
_SECONDS_AN_OUTPUT = 5e-8
# However short the time is, a smaller sample would teach too little to be worth returning.
_FEWEST_ROWS = 1000
_FEWEST_ROWS_AN_OUTPUT = 5
# The first sample has so many numbers, which take a fraction of a second, and shows how fast this table is encoded.
_FIRST_NUMBERS = 4_000_000
# A declared category and any other cell take about as long to encode as so many numbers.
_NUMBERS_A_CATEGORY = 5
_NUMBERS_A_TEXT = 50
# A larger sample is encoded from the start again, which pays only if it is so many times as large.
_WORTHWHILE_GROWTH = 1.5


def take_in(inputs: Inputs, plan: SearchSettings, budget: TimeBudget, related: RelatedTables | None = None) -> Table:
    has_own_splits = not isinstance(plan.cv, Integral | None)
    inputs.order_by(related.time_to_validate_by(plan.time, has_own_splits) if related else plan.time, has_own_splits)
    inputs.leave_gap(plan.gap)
    if inputs.timeline and not np.ptp(inputs.timeline.times):
        raise PiperError("All rows are of one time, so none can be held out for validation")
    as_given = copy(inputs)
    # Every call in a run folder has to find the same rows, whatever its budget.
    inputs.leave_out_synthetic_rows(Deadline(None if plan.folder else budget.seconds_for_synthetic_rows))
    if plan.holdout:
        inputs.hold_out(plan.holdout, plan.holdout_seed)
    if related:
        related.add_columns(plan, budget.deadline)
    with collected_warnings(passes_on=False) as heard:
        table = plan.folder.earlier_table(inputs, as_given, plan.holdout, plan.holdout_seed) if plan.folder else None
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


def _worthwhile_table(table: Table, inputs: Inputs, plan: SearchSettings, budget: TimeBudget) -> Table | None:
    """Return a table with so many more rows than an earlier call took that it pays to begin again, or else None."""
    enough = min(_WORTHWHILE_GROWTH * len(table), table.available)
    if table.sample is None or _most_rows(table, plan, inputs, budget) < enough:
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


def _largest_table(inputs: Inputs, plan: SearchSettings, budget: TimeBudget) -> Table:
    """Prepare ever larger samples, each as large as the time that the last one took says that it can be."""
    available = len(inputs.available)
    allowance = budget.deadline.within(budget.seconds_for_encoding)
    fewest = max(_FEWEST_ROWS, _FEWEST_ROWS_AN_OUTPUT * inputs.problem.outputs)
    effort = sum(map(_effort_of_a_cell, inputs.frame.dtypes))
    rows = max(min(_FIRST_NUMBERS // effort, _rows_in_time(inputs.frame.shape[1], inputs, budget)), fewest)
    rows = available if available < _WORTHWHILE_GROWTH * rows else int(rows)
    # The paper's operators and the user's own get every number exactly as it was given.
    ours = CATALOGUES[inputs.problem.name]["default"].operators
    may_round = all(operator in ours for operator in plan.setup.catalogue.operators)
    order = cache(partial(inputs.sampling_order, plan.setup.seed))
    was_too_large = False
    while True:
        started = time.monotonic()
        with collected_warnings(passes_on=False) as heard:
            table = inputs.prepared(np.sort(order()[:rows]) if rows < available else None, may_round=may_round)
        if was_too_large:
            break
        most = max(_most_rows(table, plan, inputs, budget), fewest)
        wanted = int(min(available, most, rows * allowance.remaining / (time.monotonic() - started)))
        was_too_large = rows > max(_rows_in_memory(table, plan), fewest)
        if was_too_large:
            rows = int(most)
        elif wanted > rows and wanted >= min(available, _WORTHWHILE_GROWTH * rows):
            rows = wanted
        else:
            break
    _pass_on(heard)
    return table


def _effort_of_a_cell(dtype: object) -> int:
    if is_numeric_dtype(dtype):
        return 1
    return _NUMBERS_A_CATEGORY if isinstance(dtype, CategoricalDtype) else _NUMBERS_A_TEXT


def _most_rows(table: Table, plan: SearchSettings, inputs: Inputs, budget: TimeBudget) -> float:
    return min(_rows_in_time(table.codes.shape[1], inputs, budget), _rows_in_memory(table, plan))


def _rows_in_time(codes: int, inputs: Inputs, budget: TimeBudget) -> float:
    pace = _SECONDS_A_ROW + codes * _SECONDS_A_CODE + inputs.problem.outputs * _SECONDS_AN_OUTPUT
    return budget.seconds_for_handling / pace


def _rows_in_memory(table: Table, plan: SearchSettings) -> int:
    """The store holds the table and what transformers make of it, and a worker converts the rows that it trains on.

    The default strategy can keep to boosted trees, which never need the dense form. Any other search may need it.
    """
    copies = 3 + 2 * (1 if plan.setup.cluster else plan.setup.worker_count)
    float_bytes = np.dtype(float).itemsize
    stays_typed = (
        isinstance(plan.strategy, DefaultStrategySettings)
        and plan.setup.catalogue is CATALOGUES[table.problem.name]["default"]
    )
    row_bytes = table.codes.nbytes // len(table) if stays_typed else float_bytes * table.encoder.width
    return plan.setup.memory_bytes // (copies * (row_bytes + float_bytes * table.problem.outputs))
