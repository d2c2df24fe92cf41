"""The mean of some tables' loss ratios, with its 95% interval."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# This many resamples put 50 of them beyond each bound, which keeps the bounds steady.
_RESAMPLES = 2000


class MeanRatio(NamedTuple):
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, logarithms: pd.Series) -> "MeanRatio":
        """Compute the geometric mean from the logarithms of the ratios, and its bounds by resampling the tables."""
        means = np.random.default_rng(0).choice(logarithms.to_numpy(), (_RESAMPLES, len(logarithms))).mean(axis=1)
        return cls(*np.exp([logarithms.mean(), *np.quantile(means, [0.025, 0.975])]).tolist())

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"
