"""A warning of ids that repeat, which a shuffled split has on both sides."""

import pandas as pd

from piper_automl.errors import quoted, warn
from piper_automl.tables.features import Kind
from piper_automl.tables.kind_detection import is_named_as_id
from piper_automl.validation.table import Table

# Looking at no more rows than this bounds the time.
_ROWS_TO_TELL_AN_ID = 50_000
# A column with fewer values is an ordinary category.
_FEWEST_IDS = 20
# If a smaller share of the rows has an id that repeats, those rows hardly change a score.
_LEAST_SHARE_REPEATING = 0.1
# Codes that each have more rows than this name categories, such as products, unless the column is called an id.
_MOST_ROWS_OF_AN_UNNAMED_ID = 20
# This matches a code such as C00123, a hash, or an e-mail address.
_CODE = r"[A-Za-z]+[-_]?\d{3,}|[\da-fA-F-]{16,}|\S+@\S+"


def warn_of_repeating_ids(table: Table, frame: pd.DataFrame) -> None:
    """Only the user knows whether new rows will have the same ids, as a shop's do, or others, as a patient's do."""
    if table.groups is not None or table.timeline:
        return
    rows = table.positions[:_ROWS_TO_TELL_AN_ID]
    repeating = []
    for column in table.encoder.columns:
        is_named = is_named_as_id(column.name)
        if not is_named and not (column.kind == Kind.CATEGORY and column.has_rare_levels):
            continue
        values = frame[column.name].iloc[rows].dropna().astype(str)
        counts = values.value_counts()
        is_code = counts.index[:100].str.fullmatch(_CODE).all() and counts.mean() <= _MOST_ROWS_OF_AN_UNNAMED_ID
        if (
            (is_named or is_code)
            and len(counts) >= _FEWEST_IDS
            and counts[counts > 1].sum() >= _LEAST_SHARE_REPEATING * len(rows)
        ):
            repeating.append(column.name)
    if repeating:
        warn(
            f"These columns look like ids, and repeat: {quoted(repeating)}. The scores hold for new rows of the same "
            "ids. If new rows will have others, give that column as groups (--groups)"
        )
