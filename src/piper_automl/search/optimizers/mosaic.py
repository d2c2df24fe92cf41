"""MOSAIC (Rakotoarison et al., IJCAI 2019): Monte-Carlo tree search for operators, Bayesian optimization below it.

This is our implementation. One random forest of all trials serves both levels.

1. Try each estimator at its defaults, and then three random pipelines of each.
2. Descend to the child with the greatest Q + c π sqrt(N) / (1 + n). Q is the median score below it, and π the softmax
   of the forest's mean predictions. After N visits a node has N^0.6 children.
3. At a leaf, run the pipeline with the greatest expected improvement, among random ones and the best trial's
   neighbours.
"""

import math
from collections import defaultdict, deque
from statistics import median

import numpy as np
from scipy.special import ndtr, softmax
from sklearn.tree import DecisionTreeRegressor

from piper_automl.search.optimizers.mosaic_encoding import Encoding
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.optimizers.space import Space

# The constant c and the exponent of progressive widening, as published.
_EXPLORATION = 1.3
_WIDENING = 0.6
# The random pipelines of each estimator at the start, and the candidates for the expected improvement, as published.
_RANDOM_STARTS = 3
_CANDIDATES = 1000
# A node's expected score is the mean over this many random pipelines. This and a small forest keep a proposal quick.
_SAMPLES_BELOW = 20
_TREES = 10
# A trial takes a tenth of a second here, so the forest is fitted again only when the trials have grown by this factor.
_GROWTH_FOR_A_REFIT = 1.1

# The operators chosen so far: the last estimator's, and then the others' from left to right.
Path = tuple[int, ...]


class Mosaic:
    def __init__(self, space: Space, seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        self._coding = coding = Encoding(space, self._generator)
        estimators: list[Path] = [(each,) for each in range(coding.counts[0])]
        self._starts = deque([*map(coding.at_defaults, estimators)])
        self._starts += (coding.below(each, 1)[0] for _ in range(_RANDOM_STARTS) for each in estimators)
        self._children: dict[Path, list[Path]] = defaultdict(list, {(): estimators})
        self._exhausted: set[Path] = set()
        # A running trial counts as a visit, which keeps the workers apart.
        self._visits: dict[Path, int] = defaultdict(int)
        self._scores: dict[Path, list[float]] = defaultdict(list)
        self._asked: dict[Proposal, np.ndarray] = {}
        self._told: list[tuple[np.ndarray, float]] = []
        self._trees: list[DecisionTreeRegressor] = []
        self._fitted_on = 0
        self._expected_scores: dict[Path, float] = {}

    def ask(self) -> Proposal | None:
        while self._starts:
            if proposal := self._first_new([self._starts.popleft()]):
                return proposal
        self._refit()
        while () not in self._exhausted:
            path: Path = ()
            while len(path) < len(self._coding.counts) and (child := self._child_of(path)):
                path = child
            if len(path) == len(self._coding.counts) and (proposal := self._first_new(self._candidates(path))):
                return proposal
            self._exhausted.add(path)
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        point, score = self._asked[proposal], 1 - result.loss
        self._told.append((point, score))
        for path in self._coding.paths_to(point):
            self._scores[path].append(score if math.isfinite(score) else min([0, *self._scores[()]]))

    def _child_of(self, path: Path) -> Path | None:
        """Choose the child to descend to, or return None if nothing is left to try below the path."""
        children, visits = self._children[path], self._visits[path]
        usable = [child for child in children if child not in self._exhausted]
        others = [child for each in range(self._coding.counts[len(path)]) if (child := (*path, each)) not in children]
        if others and (not usable or len(children) < int(visits**_WIDENING)):
            children.append(max(others, key=self._expected_score))
            return children[-1]
        if not usable:
            return None
        priors = softmax(list(map(self._expected_score, usable)))
        values = [median(self._scores[child] or [self._expected_score(child)]) for child in usable]
        bonuses = _EXPLORATION * priors * math.sqrt(visits) / [1 + self._visits[child] for child in usable]
        return usable[int(np.argmax(values + bonuses))]

    def _expected_score(self, path: Path) -> float:
        if path not in self._expected_scores:
            self._expected_scores[path] = float(self._predict(self._coding.below(path, _SAMPLES_BELOW)).mean())
        return self._expected_scores[path]

    def _candidates(self, leaf: Path) -> list[np.ndarray]:
        """List pipelines below the leaf, those with the greatest expected improvement first."""
        points = self._coding.below(leaf, _CANDIDATES)
        scored = [(point, score) for point, score in self._told if math.isfinite(score)]
        if here := [(point, score) for point, score in scored if tuple(point[: len(leaf)]) == leaf]:
            points = np.vstack([points, self._coding.neighbours(max(here, key=lambda each: each[1])[0])])
        predicted = self._predict(points)
        gain = predicted.mean(axis=0) - max((score for _, score in scored), default=0)
        spread = predicted.std(axis=0).clip(1e-9)
        expected = gain * ndtr(gain / spread) + spread * np.exp(-((gain / spread) ** 2) / 2) / math.sqrt(2 * math.pi)
        return list(points[np.lexsort((-gain, -expected))])

    def _first_new(self, points: list[np.ndarray]) -> Proposal | None:
        for point in points:
            if (proposal := self._coding.proposal(point)) not in self._asked:
                self._asked[proposal] = point
                for path in self._coding.paths_to(point):
                    self._visits[path] += 1
                return proposal
        return None

    def _refit(self) -> None:
        """A failure counts as the worst score."""
        scores = np.array([score for _, score in self._told])
        if len(scores) <= self._fitted_on * _GROWTH_FOR_A_REFIT or not np.isfinite(scores).any():
            return
        points, scores = np.array([point for point, _ in self._told]), scores.clip(scores[np.isfinite(scores)].min())
        self._fitted_on, self._expected_scores, self._trees = len(scores), {}, []
        for seed in self._generator.integers(2**32, size=_TREES).tolist():
            rows = self._generator.integers(len(scores), size=len(scores))
            tree = DecisionTreeRegressor(max_features=0.8, random_state=seed)
            self._trees.append(tree.fit(points[rows], scores[rows], check_input=False))

    def _predict(self, points: np.ndarray) -> np.ndarray:
        """Return a row of predictions for each tree. Before there is any result, return one row of noise."""
        if not self._trees:
            return self._generator.random((1, len(points)))
        return np.array([tree.tree_.predict(points)[:, 0] for tree in self._trees])
