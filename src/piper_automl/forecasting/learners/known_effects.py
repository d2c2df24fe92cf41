"""Taking the effects of the known columns out of the series before a learner reads them, and putting them back after.

Otherwise a week of promotion passes for a rise in the level, or for a part of the season.
"""

from dataclasses import dataclass, replace

import numpy as np

from piper_automl.forecasting.backtests import Model
from piper_automl.forecasting.learners.history import delayed
from piper_automl.forecasting.panel import Panel, mean_of
from piper_automl.utils.stored_types import stored

_MOST_CELLS = 3_000_000
# This share of a series' mean is added before its logarithm is taken, so that a 0 has one.
_OFFSET = 0.1
# The ridge penalty counts rows in which a column changes by its usual amount.
_PENALTY = 3
_LARGEST_LOGARITHM = 3


@stored("known effects")
@dataclass(frozen=True)
class KnownEffects:
    """Each known column multiplies a series by a factor. It has `coefficients` for its number, or its categories."""

    coefficients: list[np.ndarray]

    @classmethod
    def learn(cls, panel: Panel) -> "KnownEffects":
        """Regress the changes in the logarithm on those in the columns, over a season if the history is long enough."""
        widths = [count or 1 for count in panel.known_categories]
        some = panel.take(slice(max(_MOST_CELLS // (sum(widths) * panel.width), 1)))
        lag = some.richest_season if some.width > 2 * some.richest_season else 1

        def changes(values: np.ndarray) -> np.ndarray:
            return (values - delayed(values, lag)).ravel()

        columns = []
        for matrix, count in zip(some.known[:, :, : some.width], some.known_categories, strict=True):
            columns += [1.0 * (matrix == code) for code in range(count)] if count else [_relative(matrix, matrix)]
        target = changes(np.log(some.values + _OFFSET * mean_of(some.values)[:, None]))
        inputs = np.nan_to_num(np.column_stack(list(map(changes, columns))))[np.isfinite(target)]
        gram = inputs.T @ inputs
        ridge = _PENALTY * np.diag(gram) / np.maximum(np.count_nonzero(inputs, axis=0), 1) + 1e-12
        coefficients = np.linalg.solve(gram + np.diag(ridge), target[np.isfinite(target)] @ inputs)
        return cls(np.split(coefficients, np.cumsum(widths)[:-1]))

    def factors(self, panel: Panel) -> np.ndarray:
        """Return the factor of each step of the history and of the horizon."""
        total = np.zeros(panel.known.shape[1:])
        for matrix, count, own in zip(panel.known, panel.known_categories, self.coefficients, strict=True):
            if count:
                total += np.append(own, 0)[np.nan_to_num(matrix, nan=count).astype(int)]
            else:
                total += own * np.nan_to_num(_relative(matrix, matrix[:, : panel.width]))
        return np.exp(total.clip(-_LARGEST_LOGARITHM, _LARGEST_LOGARITHM))

    def removed_from(self, panel: Panel) -> Panel:
        return replace(panel, values=panel.values / self.factors(panel)[:, : panel.width])


@stored("forecast with known effects")
@dataclass(frozen=True)
class WithKnownEffects:
    model: Model
    effects: KnownEffects

    def forecast(self, panel: Panel) -> np.ndarray:
        key = b"".join(each.tobytes() for each in self.effects.coefficients)
        if key not in panel.derived:
            panel.derived[key] = self.effects.removed_from(panel), self.effects.factors(panel)[:, panel.width :]
        plain, factors = panel.derived[key]
        return self.model.forecast(plain) * factors


def _relative(matrix: np.ndarray, past: np.ndarray) -> np.ndarray:
    """A column such as a price counts by its share of each series' own mean, and any other by its difference."""
    means = mean_of(past.astype(float))[:, None]
    return np.where((past <= 0).any(axis=1, keepdims=True), matrix - means, matrix / means - 1)
