"""The contract for replacing the training rows that a learner keeps by a few means of rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np


class HeldOutRows(NamedTuple):
    """Some of a model's training rows, predicted by a copy that was fitted without them.

    `before` and `after` are that copy's predictions before and after it was condensed. `perfect` are the predictions
    that the rows' targets call for. `places` are the rows' positions among some validation rows, or -1.
    """

    places: np.ndarray
    before: np.ndarray
    after: np.ndarray
    perfect: np.ndarray
    weights: np.ndarray


class Condenser(Protocol):
    """Each method takes one fold's model, without its calibration."""

    def condensed(self, model: Any) -> Any:
        """Return a model that holds no training row, and that predicts nearly the same."""

    def seconds(self, model: Any) -> float:
        """Estimate the time that `condensed` takes on one core."""

    def held_out(self, model: Any, places_of: Callable[[int], np.ndarray]) -> Iterator[HeldOutRows]:
        """Show what condensing costs, on one part of the training rows after another. There may be none to spare.

        `places_of` takes the number of training rows, and gives their `places`. The lowest places are held out first.
        """
