"""How far a score might move on other rows of the same kind."""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

import numpy as np
from scipy.special import stdtrit

from piper_automl.problems.decision import Decision
from piper_automl.problems.scoring import Assessment, Scorer
from piper_automl.quiet import unchecked_and_quiet
from piper_automl.runtime.deadline import Deadline

_FEWEST_ROWS, _FEWEST_RESAMPLES = 20, 20
_SECONDS_TO_SPARE = 0.05
# So many resamples, of at most so many rows.
_THOROUGH, _QUICK = (200, 20_000), (50, 2000)


def with_intervals(
    assessment: Assessment,
    scorer: Scorer,
    predictions: np.ndarray,
    rows: np.ndarray,
    decision: Decision,
    deadline: Deadline | None = None,
) -> Assessment:
    """95% intervals from the bootstrap's standard errors. `predictions` are for those `rows` of the scorer's.

    With a fit's deadline it does less, and leaves out a function of the user's own, which may take any time.
    """
    if len(rows) < _FEWEST_ROWS:
        return assessment
    count, most_rows = _QUICK if deadline else _THOROUGH
    size, random, found = min(len(rows), most_rows), np.random.default_rng(0), defaultdict(list)
    scorer = scorer.without_function() if deadline else scorer
    with unchecked_and_quiet():
        for _ in takewhile(lambda _: not deadline or deadline.remaining > _SECONDS_TO_SPARE, range(count)):
            drawn = random.integers(len(rows), size=size)
            if scorer.weights is None or scorer.weights[rows[drawn]].any():
                for name, score in scorer.usual_scores(predictions[drawn], rows[drawn], decision).items():
                    found[name].append(score)
    intervals = {}
    for name, score in assessment.scores.items():
        # A score that no resample moves, as when every row is right, is not therefore certain.
        if len(scores := np.array(found[name])) >= _FEWEST_RESAMPLES and (span := np.ptp(scores)):
            reach = stdtrit(len(scores) - 1, 0.975) * span * (scores / span).std(ddof=1) * (size / len(rows)) ** 0.5
            # No resample leaves what the score can be.
            low, high = np.clip([score - reach, score + reach], min(scores.min(), score), max(scores.max(), score))
            intervals[name] = (float(low) + 0, float(high) + 0)  # Not -0.
    return replace(assessment, intervals=intervals)
