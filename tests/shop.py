"""A small shop with a log of purchases and two lookup tables."""

import re

import numpy as np
import pandas as pd
from support import quick

from piper_automl import PiperClassifier

START = pd.Timestamp("2023-01-02")


def days(count):
    return START + pd.to_timedelta(count, "D")


def shop(customers=24, cutoffs=(100, 130, 160, 190), seed=0):
    """Return X, y and the related tables. The target says whether a customer spent much in the last 28 days."""
    random = np.random.default_rng(seed)
    size = 30 * customers
    lines = pd.DataFrame(
        {
            "customer": random.integers(1, customers + 1, size),
            "bought_at": days(random.uniform(0, 220, size)).floor("s"),
            "product": random.integers(100, 112, size),
            "amount": random.lognormal(2, 0.5, size).round(2),
        }
    )
    X = pd.MultiIndex.from_product([days(list(cutoffs)), range(1, customers + 1)], names=["at", "customer"])
    X = X.to_frame(index=False)[["customer", "at"]]
    pairs = X.reset_index().merge(lines, on="customer")
    pairs = pairs[(pairs["bought_at"] < pairs["at"]) & (pairs["bought_at"] >= pairs["at"] - pd.Timedelta("28D"))]
    spent = pairs.groupby("index")["amount"].sum().reindex(X.index, fill_value=0)
    tables = {
        "lines": lines,
        "products": pd.DataFrame({"product": range(100, 112), "aisle": ["food", "toys", "tools"] * 4}),
        "customers": pd.DataFrame({"customer": range(1, customers + 1), "age": random.integers(18, 80, customers)}),
    }
    return X, (spent > spent.median()).rename("is_big"), tables


def cheap(kind=PiperClassifier, **parameters):
    """An estimator for tests of the joining, which need no good model."""
    learner = "GaussianNB" if kind is PiperClassifier else "Ridge"
    return quick(kind, **{"operators": [learner], "cv": 2, "n_jobs": 1} | parameters)


def counts_before(X, lines, length=9999):
    """Count each row's events of so many earlier days, in the plainest way."""
    ages = (X["at"].to_numpy()[:, None] - lines["bought_at"].to_numpy()) / np.timedelta64(1, "D")
    is_own = X["customer"].to_numpy()[:, None] == lines["customer"].to_numpy()
    return (is_own & (ages > 0) & (ages <= length)).sum(axis=1).tolist()


def counts_events(flat, X, lines, table="lines"):
    """Whether the counts in a flat table, whichever the fit has chosen, are those of these rows and events."""
    counts = list(filter(None, (re.fullmatch(rf"count of {table}(, last (\d+) days)?", name) for name in flat.columns)))
    assert counts, flat.columns
    return all(flat[each[0]].tolist() == counts_before(X, lines, int(each[2] or 9999)) for each in counts)
