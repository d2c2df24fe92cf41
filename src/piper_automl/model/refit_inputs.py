"""Preparing new rows for a recipe, with the columns that the first fit decided on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy.sparse import csr_array, issparse

from piper_automl.errors import PiperError
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import as_frame
from piper_automl.tables.sparse import with_columns
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table


def with_known_names(X: Any, columns: Sequence[Column], positions: Sequence[Any]) -> Any:
    """Give the columns of an X without names the names that they had in the first fit.

    `positions` has the names of all columns in that fit, or is a range if they had none.
    """
    if hasattr(X, "columns") and not isinstance(positions, range):
        return X
    table = X if issparse(X) else as_frame(X)
    names = [str(name) for name in positions]
    if table.shape[1] != len(names):
        raise PiperError(f"X has {table.shape[1]} features, but PIPER is expecting {len(names)} features as input")
    if issparse(X) or any(column.kind == Kind.ENTRIES for column in columns):
        return with_columns(csr_array(table), [column.name for column in columns], names)
    return table.set_axis(names, axis="columns").set_axis(X.index if hasattr(X, "iloc") else table.index)


def table_for(
    inputs: Inputs, encoder: Encoder, time: str | None, gap: Any = None, generated: Sequence[str] = ()
) -> Table:
    """Prepare the inputs with the encoder's columns, kinds and spellings, and their own fills, categories and words."""
    inputs.mark_generated(generated)
    provenance = inputs.provenance
    conventions = provenance.conventions
    if conventions.day_first is None:  # The times are then read as they were in the first fit.
        day_first = next((each.spelling.is_european for each in encoder.columns if each.name == time), None)
        inputs.provenance = replace(provenance, conventions=replace(conventions, day_first=day_first))
    inputs.order_by(time, has_own_splits=False)
    inputs.leave_gap(gap)
    inputs.provenance = provenance
    inputs.leave_out_synthetic_rows(Deadline(None))
    learned = encoder.with_conventions(conventions).fitted_to(inputs.frame.iloc[inputs.available])
    return inputs.prepared(None, Encoder(learned.columns, encoder.left_out))
