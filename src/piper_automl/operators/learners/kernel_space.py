"""The spaces in which the terms of a Gaussian process's kernel measure distances."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from piper_automl.operators.scalers.robust import measured_columns, spread_sample
from piper_automl.tables.rounding import rounded
from piper_automl.utils.onnx_graph.tensor import flattened
from piper_automl.utils.stored_types import stored

# A number is warped by adding so many smooth steps to it, one for each equal share of the rows.
STEPS = 6
# This bounds the time that warping takes on a wide table.
_MOST_WARPED_COLUMNS = 64
# A step reaches over this share of its rows' range. Where they are all equal, it has the least width, in spreads.
_WIDTH_OF_A_STEP = 0.7
_LEAST_WIDTH = 0.035
# A row that lay further out, in spreads, would spoil the precision of the other rows' distances.
_FURTHEST = 12


@stored("kernel inputs")
@dataclass(frozen=True)
class KernelInputs:
    """It standardizes the columns that hold more than 0 and 1, and knows the steps of the `warped` ones."""

    centre: np.ndarray
    spread: np.ndarray
    warped: np.ndarray
    step_places: np.ndarray
    step_widths: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        sample = spread_sample(X)
        measured = measured_columns(sample)
        centre, spread = sample.mean(axis=0), np.ones(X.shape[1])
        spread[measured] = sample[:, measured].std(axis=0)
        spread[spread <= 1e-12 * np.abs(centre)] = 1
        warped = measured[:_MOST_WARPED_COLUMNS]
        standard = (sample[:, warped] - centre[warped]) / spread[warped]
        quantiles = np.quantile(standard, np.linspace(0.01, 0.99, 2 * STEPS + 1), axis=0).reshape(2 * STEPS + 1, -1).T
        quantiles = rounded(quantiles, _LEAST_WIDTH / 2).astype(np.float32)  # A quantile is often one row's value.
        widths = np.maximum(_WIDTH_OF_A_STEP * np.diff(quantiles[:, ::2]), _LEAST_WIDTH)
        return cls(centre, spread, warped, quantiles[:, 1::2].copy(), widths)

    def standardized(self, X: Any) -> Any:
        return ((X - self.centre) / self.spread).clip(-_FURTHEST, _FURTHEST)

    def steps(self, standard: Any) -> Any:
        """Return a value from -1 to 1 for each row, warped column and step."""
        return np.tanh((standard[:, self.warped][:, :, None] - self.step_places) / self.step_widths)


@stored("kernel space")
@dataclass(frozen=True)
class KernelSpace:
    """Each column has a slope, and each step of a warped column a height. A `mixing` matrix may then combine them."""

    inputs: KernelInputs
    slopes: np.ndarray
    heights: np.ndarray
    mixing: np.ndarray | None

    def stretched(self, standard: Any, steps: Any) -> Any:
        """Return the columns before they are mixed."""
        stretched = standard * self.slopes
        warped = self.inputs.warped
        if not len(warped):
            return stretched
        placement = np.zeros((len(warped), STEPS, len(self.slopes)), self.heights.dtype)
        placement[np.arange(len(warped)), :, warped] = self.heights
        return stretched + flattened(steps) @ placement.reshape(-1, len(self.slopes))

    def mixed(self, stretched: Any) -> Any:
        return stretched if self.mixing is None else stretched @ self.mixing


class LearnedKernel(NamedTuple):
    """The space and the share of each term, and the noise's variance in units of the kernel's."""

    spaces: list[KernelSpace]
    shares: tuple[float, ...]
    ridge: float


def points_in(spaces: list[KernelSpace], shares: tuple[float, ...], standard: Any) -> Any:
    """Map standardized rows to points as a `Piece` takes them."""
    inputs = spaces[0].inputs
    steps = inputs.steps(standard) if len(inputs.warped) else None
    terms = zip(spaces, shares, strict=True)
    return np.hstack([space.mixed(space.stretched(standard, steps)) * share**0.5 for space, share in terms])
