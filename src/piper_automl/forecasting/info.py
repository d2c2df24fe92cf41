"""What a forecaster's file says of it as plain data. None of it is a value of a series."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from piper_automl.forecasting.layout import Layout
from piper_automl.forecasting.panel import Panel
from piper_automl.forecasting.scores import Scores
from piper_automl.insights.leaderboard import table_of_trials
from piper_automl.model.history import History


@dataclass(frozen=True)
class SeriesSummary:
    """What was found in the table: the roles of its columns, its calendar, and the history that is stored.

    The `period` runs from the first time that was ever given to the last.
    """

    time: str
    keys: list[str]
    known: list[str]
    past: list[str]
    facts: list[str]
    left_out: dict[str, str]
    frequency: str
    seasons: list[int]
    count: int
    period: list[str]
    stored_steps: int

    @classmethod
    def of(cls, layout: Layout, panel: Panel, stored_steps: int) -> "SeriesSummary":
        calendar = panel.calendar
        return cls(
            time=layout.time,
            keys=list(layout.keys),
            known=list(layout.known),
            past=list(layout.past),
            facts=list(layout.facts),
            left_out=layout.encoder.left_out,
            frequency=calendar.frequency,
            seasons=list(calendar.seasons),
            count=len(panel),
            period=[calendar.in_words(step) for step in ((panel.ends - panel.ages).min() + 1, panel.ends.max())],
            stored_steps=stored_steps,
        )


@dataclass(frozen=True)
class ForecasterInfo:
    """`weights` are the ensemble's, by the numbers of their trials. `updates` counts the calls of `update` since."""

    target: str | None
    horizon: int
    series: SeriesSummary
    parameters: dict[str, Any]
    backtests: Scores
    weights: dict[int, float]
    history: History
    warnings: list[str]
    fitted_at: str
    updates: int = 0

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "ForecasterInfo":
        return replace(
            cls(**data),
            series=SeriesSummary(**data["series"]),
            backtests=Scores.from_data(data["backtests"]),
            weights={int(number): float(weight) for number, weight in data["weights"].items()},
            history=History.from_data(data["history"]),
        )

    def as_data(self) -> dict[str, Any]:
        parts = {"series": asdict(self.series), "backtests": asdict(self.backtests), "history": self.history.as_data()}
        return vars(self) | parts

    @property
    def leaderboard(self) -> pd.DataFrame:
        table = table_of_trials(self.history, self.weights, "mase", float)
        return table.drop(columns=["structure", "sample_rows", "origin", "expected_gain", "gain"])
