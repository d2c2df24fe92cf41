"""Finding the few values of a category, or words of a text, whose events explain what a model still gets wrong.

A log may have thousands of products, and only one that matters. Their counts for all rows are one product of sparse
matrices, and each gets a score test against the model's gradients.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from piper_automl.related.history.events import Events
from piper_automl.related.history.features import Condition, Field, Window

# The rows' windows may hold so many events in all. Beyond that, each row keeps only its latest.
_MOST_PAIRS = 3_000_000
# A value is named in the model only if so many keys have it, so that it cannot identify a person.
_FEWEST_KEYS = 5
_FEWEST_ROWS = 20
_MOST_VALUES = 50
# This margin is small, since the second ranking weeds out the values that were merely lucky.
_LEAST_MARGIN = 1


def scored_values(
    events: Events, field: Field, window: Window, amount: Field | None, gradients: np.ndarray
) -> dict[Condition, float]:
    """Return the values that score better than chance, each with its margin, the best first.

    The events are counted, or their `amount` is summed. `gradients` has a column for each output of the model.
    """
    codes, labels = events.categories(field)
    filled = codes >= 0
    sizes = np.nan_to_num(events.numbers(amount)[filled]) if amount else np.ones(filled.sum())
    sizes /= np.abs(sizes).mean() if sizes.any() else 1
    marks = csr_array(
        (sizes.astype(np.float32), codes[filled], np.append(0, np.cumsum(filled))), (len(codes), len(labels))
    )
    counts = events.cached(("pairs", window), lambda: _events_of_rows(events, window)) @ marks
    if field.kind == "text":
        counts = counts @ labels.words[0].astype(np.float32)
    # A few rows with very many events must not decide the score.
    counts.data = np.arcsinh(counts.data)
    scores = _score_tests(counts, gradients[events.order])
    is_common = np.bincount(counts.indices, minlength=len(scores)) >= _FEWEST_ROWS
    # The best of n values scores about 2 ln n by chance alone.
    scores -= 2 * np.log(max(is_common.sum(), 1))
    best = np.flatnonzero(is_common & (scores >= _LEAST_MARGIN))
    if not len(best):
        return {}
    best = best[np.argsort(-scores[best], kind="stable")][:_MOST_VALUES]
    by_value = counts[:, best].tocsc()
    keys_with = [len(pd.unique(events.row_keys[rows])) for rows in np.split(by_value.indices, by_value.indptr[1:-1])]
    # Where the keys themselves are few, such as airports or shops, they are no persons.
    best = best[np.array(keys_with) >= min(_FEWEST_KEYS, (len(events.edges) - 1) // _FEWEST_KEYS)]
    texts = (labels.words[1] if field.kind == "text" else labels.texts).iloc[best]
    conditions = (Condition(field, text, "has" if field.kind == "text" else "is") for text in texts)
    return dict(zip(conditions, scores[best], strict=True))


def _events_of_rows(events: Events, window: Window) -> csr_array:
    ranges = events.ranges(window)
    counts = ranges.counts
    while counts.sum() > _MOST_PAIRS:
        counts = np.minimum(counts, counts.max() * 3 // 4)
    offsets = np.append(0, np.cumsum(counts))
    places = np.repeat(ranges.stops - offsets[1:], counts) + np.arange(offsets[-1])
    return csr_array((np.ones(len(places), np.float32), places, offsets), (len(counts), len(events)))


def _score_tests(counts: csr_array, gradients: np.ndarray) -> np.ndarray:
    """Return each column's squared covariance with the gradients over its variance, for the output where it is best."""
    gradients = gradients - gradients.mean(axis=0)
    # Each row's own error counts towards the variance, so that one large error cannot make a rare value look good.
    noise = (gradients**2 + gradients.var(axis=0)) / 2
    means = np.asarray(counts.mean(axis=0))[:, None]
    variances = counts.power(2).T @ noise - 2 * means * (counts.T @ noise) + means**2 * noise.sum(axis=0)
    return ((counts.T @ gradients) ** 2 / np.maximum(variances, 1e-6 * noise.sum(axis=0) + 1e-300)).max(axis=1)
