"""Synthetic tables whose signal is spread over many combinations of many-valued categories."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit


def access_requests(seed: int, rows: int = 32_000) -> tuple[pd.DataFrame, np.ndarray]:
    """Nine ids describe an employee and what they ask for. Few requests are refused."""
    random = np.random.default_rng(seed)
    unit_of_team = _skewed(random, 400, 4000)
    team = _skewed(random, 4000, 9000)
    title = np.where(random.random(9000) < 0.4, _skewed(random, 340, 4000)[team], _skewed(random, 340, 9000))
    unit = np.where(random.random(9000) < 0.8, unit_of_team[team], _skewed(random, 400, 9000))
    employees = pd.DataFrame(
        {
            "manager": team,
            "division": _skewed(random, 120, 400)[unit_of_team[team]],
            "site": _skewed(random, 170, 4000)[team],
            "department": unit,
            "title": title,
            "duties": (title * 31 + _skewed(random, 20, 9000)) % 2400,
            "family": _skewed(random, 60, 340)[title],
            "project": (unit * 7 + _skewed(random, 6, 9000)) % 350,
        }
    )
    X = employees.iloc[random.integers(9000, size=rows)].reset_index(drop=True)
    is_local = random.random(rows) < 0.6
    X["resource"] = np.where(
        is_local, (X["department"] * 17 + _skewed(random, 40, rows)) % 7000, _skewed(random, 7000, rows)
    )
    X = X.drop_duplicates(ignore_index=True)
    logits = 4.2 + 2.4 * _effects_of_combinations(random, X)
    return (X + 100_000).astype("category"), (random.random(len(X)) < expit(logits)).astype(int)


def payments(seed: int, rows: int = 90_000) -> tuple[pd.DataFrame, np.ndarray]:
    """Five names describe a payment. Each distinct one is listed once, and those for research recur less."""
    random = np.random.default_rng(seed)
    deal = _skewed(random, 9000, rows, power=0.75)
    company = _skewed(random, 1400, 9000)
    deals = pd.DataFrame(
        {
            "company": company,
            "drug": (company * 5 + _skewed(random, 12, 9000)) % 2200,
            "device": (company * 3 + _skewed(random, 8, 9000)) % 2400,
            "purpose": _skewed(random, 60, 9000),
        }
    )
    is_research = random.random(9000) < expit(2 * _effects_of_combinations(random, deals) - 1)
    X = deals.iloc[deal].reset_index(drop=True)
    specialty = np.where(is_research[deal], _skewed(random, 500, rows, power=1.5), _skewed(random, 500, rows))
    X["specialty"] = (specialty + _skewed(random, 30, 9000)[deal]) % 500
    logits = np.where(is_research[deal], 2, -2.5) + 1.5 * _effects_of_combinations(random, X)
    y = (random.random(rows) < expit(logits)).astype(int)
    is_first = ~X.duplicated().to_numpy()
    syllables = [consonant + vowel for consonant in "bdfklmnprstvz" for vowel in "aeiou"]

    def names(codes: pd.Series) -> np.ndarray:
        words = random.choice(syllables, (codes.max() + 1, 2, 3))
        return np.array([" ".join("".join(word).title() for word in name) for name in words])[codes]

    return X[is_first].reset_index(drop=True).apply(names), y[is_first]


def _skewed(random: np.random.Generator, values: int, count: int, power: float = 1) -> np.ndarray:
    """Draw from so many values, of which a few are common and most are rare."""
    shares = (np.arange(values) + 2.0) ** -power
    return random.choice(values, count, p=shares / shares.sum())


def _effects_of_combinations(random: np.random.Generator, X: pd.DataFrame) -> np.ndarray:
    """Each value of each column, pair and triple has a small effect of its own. The sum has a spread of 1."""
    total = np.zeros(len(X))
    for length in (1, 2, 3):
        for columns in combinations(X.columns, length):
            groups = X.groupby(list(columns)).ngroup().to_numpy()
            total += random.exponential() * random.standard_t(4, groups.max() + 1)[groups]
    return (total - total.mean()) / total.std()


GENERATED = {"access_requests": access_requests, "payments": payments}
