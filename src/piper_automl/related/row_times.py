"""The time of each row of the main table, before which it may see events."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.related.declaration import AUTO, GivenTable, column_of
from piper_automl.related.keys import key_codes
from piper_automl.related.times import (
    Instants,
    TimeColumn,
    counters_among,
    dates_among,
    describe_times,
    read_instants,
)
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.kind_detection import words_of_name
from piper_automl.validation.time_columns import columns_of

# A time with such a word in its name is probably known only after the outcome.
_OF_AN_OUTCOME = re.compile(
    r"\b(last|end|ended|clos(e|ed|ing)|cancel\w*|churn\w*|left|exit\w*|resol\w+|complet\w+|finish\w*|updated|modified"
    r"|return\w*|refund\w*|paid|default\w*|deliver\w+|arriv\w+|discharg\w+|death|export\w*|extract\w*)\b"
)


class RowTimes:
    """`time` is the estimator's parameter. The times are read only if a related table needs them.

    A column that the user has `dropped` may tell the future, so it serves only if it is named.
    """

    def __init__(self, frame: pd.DataFrame, time: Any, conventions: Conventions, dropped: Collection[str] = ()) -> None:
        self._frame = frame
        self._conventions = conventions
        self._is_refused = time is None
        self._is_doubtful = False
        if time is None:
            self.candidates = []
        elif time == AUTO:
            self.candidates = dates_among(frame, conventions) or counters_among(frame)
            self._is_doubtful = any(
                name in dropped or _OF_AN_OUTCOME.search(words_of_name(name)) for name in self.candidates
            )
        else:
            is_there = set(columns_of(str(time), frame)) <= set(frame.columns)
            owner = "time must be a column, 'auto' or None, and the table"
            self.candidates = [str(time) if is_there else column_of(frame, str(time), owner)]

    @cached_property
    def column(self) -> TimeColumn:
        return describe_times(self._frame, self.candidates[0], self._conventions)

    @cached_property
    def instants(self) -> Instants:
        return times_of_rows(self._frame, self.column, self._conventions)

    def required_by(self, table: GivenTable) -> Instants:
        """Return the times, or raise an error if there is not exactly one column that may hold them."""
        if len(self.candidates) == 1 and not self._is_doubtful:
            return self.instants
        if len(self.candidates) == 1:
            problem = f"Its only time, {self.candidates[0]!r}, may be later than that"
        elif self.candidates:
            problem = f"The main table has several columns of times: {quoted(self.candidates)}"
        else:
            problem = "With time=None the rows have none" if self._is_refused else "The main table has no dates"
        raise PiperError(
            f"The related table {table.name!r} has times, so each row needs the time at which it is predicted. "
            f"{problem}. Name that column with time= or --time. If all of {table.name!r} was known before any "
            f"prediction, give {table.option('time', None)}"
        )

    def differ_within(self, keys: pd.DataFrame) -> bool:
        """Whether rows with one key come at several times."""
        codes = key_codes(keys)
        times = (self._frame[columns_of(name, self._frame)[-1]] for name in self.candidates)
        return any(each[codes >= 0].groupby(codes[codes >= 0]).nunique().max() > 1 for each in times)


def times_of_rows(frame: pd.DataFrame, time: TimeColumn, conventions: Conventions) -> Instants:
    """A row without a time would see no event, and be predicted as if its key were new."""
    instants = read_instants(frame, time, conventions)
    if (is_missing := np.isnat(instants.values)).any():
        example = frame[columns_of(time.name, frame)[-1]][is_missing].iloc[0]
        raise PiperError(
            f"Column {time.name!r} needs a time in every row, since a row sees only earlier events. "
            f"{is_missing.sum()} lack one, such as {example!r}"
        )
    return instants
