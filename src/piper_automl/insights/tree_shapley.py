"""Exact Shapley values of the raw scores of LightGBM's trees, with the user's columns as the players.

A column that is left out takes the value of a random background row, independently of the other columns. A leaf is then
reached with a probability that is a product, with one factor for each column on the way to it. For a column that is
kept, the factor is 1 if the row passes all of the leaf's tests of that column, and otherwise 0. For one that is left
out, it is the share of the background that passes them.

If each other column is kept with probability t, a column's Shapley value is the integral over t of the difference that
keeping it makes (Owen, 1972). For a leaf, that difference is a polynomial in t, which Gauss-Legendre quadrature
integrates exactly at a few points.

LightGBM's `pred_contrib` is not used. It is several times slower, and its players are the columns of the matrix, of
which one category may have many.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

# The bits of LightGBM's `decision_type`.
_IS_CATEGORICAL = 1
_MISSING_GOES_LEFT = 2
_KNOWS_OF_MISSING = 8
# The arrays for so many leaves and a few hundred rows stay in the processor's cache.
_LEAVES_AT_ONCE = 256
# This stands for a share of 0, which has no logarithm.
_LEAST_SHARE = 1e-9


@dataclass(frozen=True)
class Splits:
    """The distinct tests of the trees, as LightGBM writes them. Each reads one of the matrix's `columns`.

    The threshold of a categorical test is a place in `set_edges`. Those delimit its words among the `set_words`, which
    have a bit for each category that goes left.
    """

    columns: np.ndarray
    thresholds: np.ndarray
    decision_types: np.ndarray
    set_edges: np.ndarray
    set_words: np.ndarray

    def go_left(self, matrix: np.ndarray) -> np.ndarray:
        """Return 1 or 0 for each test and each row of the matrix."""
        values = np.ascontiguousarray(matrix.T)[self.columns]
        knows_of_missing = (self.decision_types & _KNOWS_OF_MISSING) > 0
        # A test that saw no missing value in training takes one for 0.
        if_missing = np.where(knows_of_missing, (self.decision_types & _MISSING_GOES_LEFT) > 0, self.thresholds >= 0)
        goes_left = (values <= self.thresholds[:, None]) | (np.isnan(values) & if_missing[:, None])
        categorical = np.flatnonzero(self.decision_types & _IS_CATEGORICAL)
        sets = self.thresholds[categorical, None].astype(int)
        codes = np.nan_to_num(values[categorical], nan=-1).astype(int)
        places = self.set_edges[sets] + (codes >> 5)
        is_listed = (codes >= 0) & (places < self.set_edges[sets + 1])
        goes_left[categorical] = is_listed & (self.set_words[places * is_listed] >> (codes & 31) & 1)
        return goes_left.astype(np.float32)


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in one numbering, in which the inner nodes come before the leaves.

    A root's parent is -1. `tests` has the place among the `splits` for each inner node, and `values` and `outputs` have
    each leaf's score and the output that it adds to.
    """

    splits: Splits
    tests: np.ndarray
    parents: np.ndarray
    is_left_child: np.ndarray
    values: np.ndarray
    outputs: np.ndarray

    @classmethod
    def parse(cls, text: str) -> "Trees":
        """Read LightGBM's text of a model. Its `dump_model` takes many times as long."""

        def joined(key: str, dtype: type = int) -> np.ndarray:
            return np.array(" ".join(re.findall(rf"\n{key}=(.*)", text)).split(), dtype)

        leaf_counts = joined("num_leaves")
        inner_counts = leaf_counts - 1
        tree_of_inner = np.repeat(np.arange(len(leaf_counts)), inner_counts)
        first_inner = _starts(inner_counts)[tree_of_inner]
        first_leaf = len(tree_of_inner) + _starts(leaf_counts)[tree_of_inner]
        parents = np.full(len(tree_of_inner) + leaf_counts.sum(), -1)
        is_left_child = np.zeros(len(parents), bool)
        for key in ("left_child", "right_child"):
            written = joined(key)  # A leaf is written as the complement of its number.
            children = np.where(written >= 0, first_inner + written, first_leaf + ~written)
            parents[children] = np.arange(len(tree_of_inner))
            is_left_child[children] = key == "left_child"

        decision_types = joined("decision_type")
        # Each tree numbers its own sets of categories, and counts their words from 0.
        first_set = _starts(joined("num_cat"))[tree_of_inner]
        thresholds = joined("threshold", float) + (decision_types & _IS_CATEGORICAL) * first_set
        set_sizes = np.diff(joined("cat_boundaries"))
        set_edges = np.cumsum([0, *set_sizes[set_sizes > 0]])
        table = np.column_stack([joined("split_feature"), thresholds, decision_types])
        distinct, tests = np.unique(table, axis=0, return_inverse=True)
        columns, thresholds, decision_types = distinct.T
        splits = Splits(columns.astype(int), thresholds, decision_types.astype(int), set_edges, joined("cat_threshold"))

        tree_of_leaf = np.repeat(np.arange(len(leaf_counts)), leaf_counts)
        outputs = tree_of_leaf % joined("num_tree_per_iteration")[0]
        return cls(splits, tests, parents, is_left_child, joined("leaf_value", float), outputs)

    def ways_to_leaves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each test on the way to each leaf, return the leaf, the test, and whether the way goes left there."""
        leaves = np.arange(len(self.values))
        nodes = len(self.tests) + leaves
        found = []
        while len(nodes):
            has_parent = self.parents[nodes] >= 0
            leaves, nodes = leaves[has_parent], nodes[has_parent]
            found.append((leaves, self.tests[self.parents[nodes]], self.is_left_child[nodes]))
            nodes = self.parents[nodes]
        leaves, tests, go_left = map(np.concatenate, zip(*found, strict=True))
        return leaves, tests, go_left


@dataclass(frozen=True)
class _Leaves:
    """Some leaves that depend on equally many players. A factor is one player's part in one leaf.

    `directions` has, for each factor and each of its tests, 1 if the way goes left and -1 if it goes right. A row
    passes them all if its `Splits.go_left` times that is `left_counts`. `totals` adds the factors to their `targets`,
    each of which is a pair of a player and an output. The other arrays hold what is the same for every row.
    """

    directions: csr_array
    left_counts: np.ndarray
    log_if_none_pass: np.ndarray
    log_gain_of_passing: np.ndarray
    weights_of_failing: np.ndarray
    weights_of_passing: np.ndarray
    totals: csr_array
    targets: np.ndarray

    @classmethod
    def of(
        cls, directions: csr_array, left_counts: np.ndarray, shares: np.ndarray, values: np.ndarray, targets: np.ndarray
    ) -> "_Leaves":
        """`shares` has a row for each leaf, with the share of the background that passes each of its factors."""
        points, weights = _quadrature(shares.shape[1])
        shares = shares.clip(_LEAST_SHARE)[:, :, None]
        # These are a factor's expected values at each point t, for a row that fails and for one that passes.
        if_failing = shares * (1 - points)
        if_passing = if_failing + points
        scaled = values[:, None, None] * weights
        distinct, places = np.unique(targets, return_inverse=True)
        return cls(
            directions,
            left_counts[:, None],
            log_if_none_pass=np.log(if_failing).sum(axis=1)[:, :, None].astype(np.float32),
            log_gain_of_passing=np.log(if_passing / if_failing).transpose(0, 2, 1).astype(np.float32, order="C"),
            weights_of_failing=(-scaled / (1 - points)).astype(np.float32),
            weights_of_passing=(scaled * ((1 - shares) / if_passing + 1 / (1 - points))).astype(np.float32),
            totals=csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places))))),
            targets=distinct,
        )

    def shapley_values(self, go_left: np.ndarray) -> np.ndarray:
        """Return them for each of the `targets` and each row."""
        rows = go_left.shape[1]
        passes = (self.directions @ go_left == self.left_counts).astype(np.float32)
        passes = passes.reshape(len(self.weights_of_passing), -1, rows)
        products = np.exp(self.log_gain_of_passing @ passes + self.log_if_none_pass)
        passes *= self.weights_of_passing @ products
        passes += self.weights_of_failing @ products
        return self.totals @ passes.reshape(-1, rows)


class TreeShapley:
    """A row's raw scores are the `expected` ones plus the sum of its Shapley values.

    `players` has the player that each column of the matrix belongs to, and `background` some rows of that matrix.
    """

    def __init__(self, trees: Trees, players: np.ndarray, player_count: int, background: np.ndarray) -> None:
        self._splits = trees.splits
        output_count = trees.outputs.max() + 1
        self._shape = player_count, output_count

        leaves, tests, go_left = trees.ways_to_leaves()
        pairs, factors = np.unique(leaves * player_count + players[trees.splits.columns[tests]], return_inverse=True)
        leaf_of_factor, player_of_factor = np.divmod(pairs, player_count)
        signs = np.where(go_left, 1, -1).astype(np.float32)
        directions = csr_array((signs, (factors, tests)), (len(pairs), len(trees.splits.columns)))
        left_counts = np.bincount(factors, go_left, len(pairs)).astype(np.float32)
        shares = (directions @ trees.splits.go_left(background) == left_counts[:, None]).mean(axis=1)

        chances = np.ones(len(trees.values))
        np.multiply.at(chances, leaf_of_factor, shares)
        self.expected = np.bincount(trees.outputs, chances * trees.values)

        targets = player_of_factor * output_count + trees.outputs[leaf_of_factor]
        self._groups = []
        for some_leaves, own in _groups_of_leaves(np.bincount(leaf_of_factor)):
            flat = own.ravel()
            self._groups.append(
                _Leaves.of(directions[flat], left_counts[flat], shares[own], trees.values[some_leaves], targets[flat])
            )

    def values(self, matrix: np.ndarray) -> np.ndarray:
        """Return the Shapley value for each row, player and output, to single precision."""
        go_left = self._splits.go_left(matrix)
        sums = np.zeros((np.prod(self._shape), len(matrix)))
        for group in self._groups:
            sums[group.targets] += group.shapley_values(go_left)
        return sums.T.reshape(len(matrix), *self._shape)


def _groups_of_leaves(factor_counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some leaves with equally many factors, and a matrix with the numbers of each one's factors."""
    first_factors = _starts(factor_counts)
    for count in np.unique(factor_counts[factor_counts > 0]):
        alike = np.flatnonzero(factor_counts == count)
        for start in range(0, len(alike), _LEAVES_AT_ONCE):
            leaves = alike[start : start + _LEAVES_AT_ONCE]
            yield leaves, first_factors[leaves, None] + np.arange(count)


@cache
def _quadrature(factor_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points between 0 and 1, and weights, that integrate a product of all factors but one exactly."""
    points, weights = np.polynomial.legendre.leggauss((factor_count + 1) // 2)
    return (points + 1) / 2, weights / 2


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts
