"""A heuristic rates the steps that a search could take next. The step with the greatest rating is tried first."""

import pandas as pd
from sklearn.linear_model import Ridge


class GainPerSecond:
    """What a step's operators usually gain, for each second that it is expected to take."""

    def fit(self, steps: pd.DataFrame, gains: pd.Series) -> None:
        self.model = Ridge().fit(self._operators(steps), gains)

    def predict(self, steps: pd.DataFrame) -> pd.Series:
        return self.model.predict(self._operators(steps)).clip(1e-6) / (steps["seconds"] + 0.1)

    def _operators(self, steps: pd.DataFrame) -> pd.DataFrame:
        return steps.filter(regex="^(learner|maker)_[A-Z]")
