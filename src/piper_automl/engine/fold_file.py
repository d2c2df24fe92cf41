"""The file in which a run folder keeps its folds and its sample of the rows."""

from pathlib import Path
from typing import Any

import numpy as np

from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import replacing
from piper_automl.validation.folds import FoldPlan

_SAMPLE = "kept"


def write_folds(path: Path, plans: tuple[FoldPlan, ...], sample: np.ndarray | None) -> list[dict[str, Any]]:
    """Write the arrays, and return the layouts that `read_folds` needs to make plans of them again."""
    arrays = {} if sample is None else {_SAMPLE: sample}
    for place, plan in enumerate(plans):
        sides_of_folds = [side for fold in (*plan.inner, *plan.final) for side in fold]
        for number, array in enumerate([plan.rows, plan.fitted, *sides_of_folds]):
            arrays[f"{place}.{number}"] = array
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return [{"inner": len(plan.inner), "final": len(plan.final), "in_time": plan.in_time} for plan in plans]


def read_folds(path: Path, layouts: list[dict[str, Any]]) -> tuple[tuple[FoldPlan, ...], np.ndarray | None]:
    """Return the plans and the sample, which is None if all rows are in use."""
    if not layouts:
        raise ValueError("there are no folds")
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        limits.require_small_archive(arrays.zip, limits.MODEL_FILE_BYTES, path)
        return tuple(_plan(arrays, place, **layout) for place, layout in enumerate(layouts)), arrays.get(_SAMPLE)


def _plan(arrays: Any, place: int, inner: int, final: int, in_time: bool) -> FoldPlan:
    rows, fitted, *sides = (arrays[f"{place}.{number}"] for number in range(2 + 2 * (inner + final)))
    folds = tuple(zip(sides[::2], sides[1::2], strict=True))
    return FoldPlan(rows, fitted, folds[:inner], folds[inner:], in_time)
