"""What `piper predict` writes, as tables of some rows each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, quoted, warn
from piper_automl.insights.drift import DriftMonitor
from piper_automl.insights.explanations import Explainer, check_adverse_class
from piper_automl.insights.report.verdict import class_names
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.model.streaming import Parts, predictions_in_parts
from piper_automl.problems.error_quantiles import quantile_table
from piper_automl.problems.prediction_intervals import required


@dataclass(frozen=True)
class OutputOptions:
    """The flags of `piper predict` that say which rows and columns it writes."""

    keep: Sequence[str]
    probabilities: bool
    coverage: float | None
    quantiles: Sequence[float] | None
    reasons: int | None
    adverse: bool
    top: int | None
    positive: str | None


def prediction_tables(model: Model, parts: Parts, options: OutputOptions) -> Iterator[pd.DataFrame]:
    """Yield the rows of the output in order, and then warn of columns that have drifted."""
    threads = worker_count(-1)
    builder = _TableBuilder(model, options, threads)
    monitor = None if model.summary is None else DriftMonitor(model)
    top_rows = pd.DataFrame()
    done = 0
    for batch, source, predictions in predictions_in_parts(model, parts, threads):
        kept = source.frame[source.columns(options.keep)]
        if options.top:
            top_rows = builder.top_rows(top_rows, batch, predictions, kept, done)
        else:
            yield builder.table(batch, predictions, kept)
        if monitor is not None:
            monitor.add(batch.codes, batch.cells)
        done += len(batch)
    if options.top:
        yield top_rows.reset_index(drop=True)
    if monitor is not None and done:
        drifted = [name for name, has_drifted in monitor.table()["drifted"].items() if has_drifted]
        if drifted:
            warn(f"These columns no longer look like the training rows: {quoted(drifted)}. piper drift says how")


class _TableBuilder:
    def __init__(self, model: Model, options: OutputOptions, threads: int) -> None:
        """Refuse what the model cannot give, before any row is read."""
        self._model = model
        self._options = options
        self._classes = class_names(model.info)
        focus = model.focus_for(options.positive, "--positive")
        if options.probabilities and not self._classes:
            raise PiperError("--proba is for classification, and this is a regression model. Use --interval instead")
        if options.coverage is not None:
            required(model.info.intervals, model.info.problem).errors.levels_of_interval(options.coverage)
        if options.quantiles is not None:
            required(model.info.intervals, model.info.problem).errors.checked_levels(options.quantiles)
        self._ranked_by = model.focus_to_rank_by(options.positive, "--positive") if options.top else None
        if options.adverse:
            check_adverse_class(model, options.positive, "--positive")
        self._explainer = Explainer.of(model, focus, threads) if options.reasons else None

    def table(
        self, batch: Batch, predictions: np.ndarray, kept: pd.DataFrame, row_numbers: np.ndarray | None = None
    ) -> pd.DataFrame:
        options = self._options
        columns = [kept.reset_index(drop=True)]
        if row_numbers is not None:
            columns.append(pd.DataFrame({"row": row_numbers}))
        shown = self._classes_to_show()
        columns.append(
            pd.DataFrame(predictions[:, shown], columns=[f"probability_{self._classes[at]}" for at in shown])
        )
        if self._explainer and options.reasons:
            columns.append(self._explainer.reasons(batch, predictions, options.reasons, options.adverse))
        if options.coverage is not None:
            intervals = self._model.intervals(batch, predictions, options.coverage)
            columns.append(pd.DataFrame(intervals, columns=["lower", "upper"]))
        if options.quantiles is not None:
            columns.append(
                quantile_table(self._model.quantiles(batch, predictions, options.quantiles), options.quantiles)
            )
        columns.append(pd.DataFrame({"prediction": self._model.answers(predictions)}))
        table = pd.concat(columns, axis="columns")
        if table.columns.has_duplicates:
            taken = quoted(table.columns[table.columns.duplicated()])
            raise PiperError(f"Cannot keep {taken}: the output has a column of that name")
        return table

    def top_rows(
        self, so_far: pd.DataFrame, batch: Batch, predictions: np.ndarray, kept: pd.DataFrame, rows_before: int
    ) -> pd.DataFrame:
        """Update the top rows, whose index is what they are ranked by. Only rows that join them are explained."""
        count = self._options.top
        outcomes = self._model.info.problem.outcomes(predictions)[:, self._ranked_by]
        order = np.argsort(-np.append(so_far.index.to_numpy(float), outcomes), kind="stable")[:count]
        new = order[order >= len(so_far)] - len(so_far)
        if len(so_far) and not len(new):
            return so_far
        joining = self.table(batch.take(new), predictions[new], kept.iloc[new], rows_before + 1 + new)
        joining = joining.set_axis(outcomes[new])
        both = pd.concat([so_far, joining] if len(so_far) else [joining])
        return both.iloc[np.argsort(-both.index.to_numpy(), kind="stable")[:count]]

    def _classes_to_show(self) -> list[int]:
        if self._options.probabilities:
            return list(range(len(self._classes)))
        return [self._ranked_by] if self._classes and self._ranked_by is not None else []
