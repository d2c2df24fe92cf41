"""What `piper predict` writes, as tables of some rows each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, quoted, warn
from piper_automl.files.sources import Source
from piper_automl.insights.drift import DriftMonitor
from piper_automl.insights.explanations import Explainer
from piper_automl.insights.report.verdict import class_names
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.model.streaming import batches_in_parts
from piper_automl.problems.prediction_intervals import required


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str]
    probabilities: bool
    coverage: float | None
    reasons: int | None
    top: int | None
    positive: str | None


def tables_of(model: Model, parts: Callable[[], Iterator[Source]], wanted: Wanted) -> Iterator[pd.DataFrame]:
    """After the last, it warns of columns that have drifted."""
    maker, watch = _Maker(model, wanted), None if model.summary is None else DriftMonitor(model)
    best, done = pd.DataFrame(), 0
    for batch, source in batches_in_parts(model, parts):
        predictions, kept = (
            model.pipeline.predict(batch.features, maker.threads),
            source.frame[source.columns(wanted.keep)],
        )
        if wanted.top:
            best = maker.best_of(best, batch, predictions, kept, done)
        else:
            yield maker.table(batch, predictions, kept)
        if watch is not None:
            watch.add(batch.codes, batch.cells)
        done += len(batch)
    if wanted.top:
        yield best.reset_index(drop=True)
    if watch and (drifted := [name for name, has_drifted in watch.table()["drifted"].items() if has_drifted]):
        warn(f"These columns no longer look like the training rows: {quoted(drifted)}. piper drift says how")


class _Maker:
    def __init__(self, model: Model, wanted: Wanted) -> None:
        """It refuses what the model cannot give, before any row is read."""
        self._model, self._wanted, self._names = model, wanted, class_names(model.info)
        self.threads, focus = worker_count(-1), model.focus_for(wanted.positive, "--positive")
        if wanted.probabilities and not self._names:
            raise PiperError("--proba is for classes, and this model predicts a number. --interval says how sure it is")
        if wanted.coverage is not None:
            required(model.info.intervals, model.info.problem).reach(wanted.coverage)
        self._ranked_by = [model.focus_to_rank_by(wanted.positive, "--positive")] if wanted.top else []
        self._explainer = Explainer.of(model, focus, self.threads) if wanted.reasons else None

    def table(
        self, batch: Batch, predictions: np.ndarray, kept: pd.DataFrame, rows: np.ndarray | None = None
    ) -> pd.DataFrame:
        """`rows` are the numbers of the rows, if they are to be shown."""
        wanted, answers = self._wanted, pd.DataFrame({"prediction": self._model.answers(predictions)})
        shown = range(len(self._names)) if wanted.probabilities else self._ranked_by if self._names else []
        made = [pd.DataFrame(predictions[:, shown], columns=[f"probability_{self._names[at]}" for at in shown])]
        if self._explainer and wanted.reasons:
            made.append(self._explainer.reasons(batch, predictions, wanted.reasons))
        if wanted.coverage is not None:
            made.append(
                pd.DataFrame(self._model.intervals(batch, predictions, wanted.coverage), columns=["lower", "upper"])
            )
        numbers = [] if rows is None else [pd.DataFrame({"row": rows})]
        table = pd.concat([kept.reset_index(drop=True), *numbers, *made, answers], axis="columns")
        if table.columns.has_duplicates:
            taken = quoted(table.columns[table.columns.duplicated()])
            raise PiperError(f"Cannot keep {taken}: the output has a column of that name")
        return table

    def best_of(
        self, best: pd.DataFrame, batch: Batch, predictions: np.ndarray, kept: pd.DataFrame, done: int
    ) -> pd.DataFrame:
        """The top rows so far, under their outcomes as the index. Only rows that join them are explained."""
        count, outcomes = self._wanted.top or 0, self._model.info.problem.outcomes(predictions)[:, self._ranked_by[0]]
        order = np.argsort(-np.append(best.index.to_numpy(float), outcomes), kind="stable")[:count]
        if not len(new := order[order >= len(best)] - len(best)) and len(best):
            return best
        joining = self.table(batch.take(new), predictions[new], kept.iloc[new], done + 1 + new).set_axis(outcomes[new])
        both = pd.concat([best, joining] if len(best) else [joining])
        return both.iloc[np.argsort(-both.index.to_numpy(), kind="stable")[:count]]
