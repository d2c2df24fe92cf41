"""Keeping a lookup table to one row for each key."""

import numpy as np
import pandas as pd

from piper_automl.related.keys import key_codes


def without_repeated_rows(frame: pd.DataFrame, on: list[str]) -> tuple[pd.DataFrame, str | None]:
    """Leave out the rows that repeat an earlier one. Also return a key that still has several rows, if there is one."""
    codes = pd.Series(key_codes(frame[on]))
    repeating = np.flatnonzero(codes.duplicated(keep=False) & (codes >= 0))
    if not len(repeating):
        return frame, None
    others = frame.iloc[repeating].drop(columns=on).astype("string")
    is_copy = pd.concat([others, codes.iloc[repeating]], axis="columns").duplicated().to_numpy()
    conflicts = repeating[~is_copy][codes.iloc[repeating[~is_copy]].duplicated()]
    return frame.drop(index=repeating[is_copy]).reset_index(drop=True), (
        key_in_words(frame[on], conflicts[0]) if len(conflicts) else None
    )


def key_in_words(keys: pd.DataFrame, row: int) -> str:
    if row >= len(keys):
        return "none"
    return ", ".join(repr(str(column.iloc[row]).removesuffix(".0")) for _, column in keys.items())
