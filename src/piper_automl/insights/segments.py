"""Dividing a table's rows into segments by one of its columns, so that each can be scored."""

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.value_reader import dates_in, numbers_in

# A table of more segments could not be read at a glance.
_MOST_CATEGORIES = 30
_BANDS = 5
# The months of a year still get a segment each.
_MOST_VALUES = 12
# A column of numbers may have a few cells of text.
_SHARE_OF_NUMBERS = 0.9


def segments_of(
    frame: pd.DataFrame, name: str, conventions: Conventions, is_categorical: bool
) -> dict[str, np.ndarray]:
    """Return each segment's rows. Many numbers or dates are cut into bands, unless the column `is_categorical`."""
    distinct = cells.DistinctTexts.of(frame[name])
    is_missing = distinct.positions < 0
    if not is_categorical and len(distinct.texts) > _MOST_VALUES:
        moments = dates_in(frame, name, conventions)
        values = numbers_in(frame, name, conventions) if moments is None else moments
        if np.isfinite(values).sum() >= _SHARE_OF_NUMBERS * (~is_missing).sum():
            return _with_rows(_bands(values, moments is not None) | {"(missing)": np.isnan(values)})
    spellings = cells.commonest_spellings(distinct.texts.tolist(), distinct.counts)
    if frame[name].dtype.kind == "f":
        spellings = [text.removesuffix(".0") for text in spellings]
    places, categories = pd.factorize(np.array(spellings, object))
    places = distinct.spread(places, -1)
    shown = np.argsort(-np.bincount(places[~is_missing]), kind="stable")[:_MOST_CATEGORIES]
    others = {
        f"({len(categories) - len(shown)} others)": ~is_missing & ~np.isin(places, shown),
        "(missing)": is_missing,
    }
    return _with_rows({categories[place]: places == place for place in shown} | others)


def _bands(values: np.ndarray, are_dates: bool) -> dict[str, np.ndarray]:
    def shown(value: float) -> str:
        return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00") if are_dates else f"{value:.12g}"

    edges = np.nanquantile(values, np.arange(1, _BANDS) / _BANDS, method="lower")
    bands = np.where(np.isnan(values), -1, edges.searchsorted(values))
    masks = (bands == band for band in np.unique(bands[bands >= 0]))
    return {" to ".join(map(shown, np.unique([values[mask].min(), values[mask].max()]))): mask for mask in masks}


def _with_rows(masks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}
