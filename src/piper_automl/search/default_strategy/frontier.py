"""Every pipeline that the default strategy could try next, in the order of the surrogate's ratings."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from piper_automl.errors import PiperError, warn
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import TimeBudget
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.default_strategy.opening import Opening
from piper_automl.search.default_strategy.origins import Origin
from piper_automl.search.default_strategy.sample_sizes import SampleSizes
from piper_automl.search.default_strategy.variations import Variations
from piper_automl.search.guidance import Guidance, StepRatings
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.steps import StartedTrial, StepFeatures, best_first, is_time_to_rate

# Variations have no place in the portfolio. Those of each origin are woven into it from this place on, and move back
# by the spacing whenever one of them is taken, so that no origin crowds out the others.
_FIRST_PLACE = 16
_SPACING = 3
# The members of the first few trials are seldom worth building on.
_TRIALS_BEFORE_VARIATIONS = 6
# A forest of gains has seen few pipelines as alike as a member and its variation, which gains about this share of what
# the forest expects.
_TRUST_IN_VARIATIONS = 0.3
# The quickest trials would never add up to the time between ratings, so their number may only grow by this factor.
_GROWTH_BETWEEN_RATINGS = 1.5
# A rating with new variations can take this long, and cannot be interrupted.
_SECONDS_TO_RATE = 0.5


class Candidate(NamedTuple):
    """`expected_gain` is the share by which it would lower the ensemble's loss, if the surrogate tells that."""

    pipeline: Pipeline
    origin: Origin
    place: int = 0
    expected_gain: float | None = None


class Frontier:
    """An optimizer. It keeps to the order of the opening until it is given a surrogate to `follow`."""

    def __init__(
        self,
        opening: Opening,
        variations: Variations,
        sample_sizes: SampleSizes,
        estimator: CostEstimator,
        budget: TimeBudget,
        tried: Callable[[], list[StartedTrial]],
    ) -> None:
        self.taken: dict[Pipeline, Candidate] = {}
        self._first = [Candidate(each, Origin.OPENING) for each in opening.first]
        self._portfolio = [Candidate(each, Origin.PORTFOLIO, place) for place, each in enumerate(opening.others)]
        self._variations = variations
        self._sample_sizes = sample_sizes
        self._estimator = estimator
        self._budget = budget
        self._tried = tried
        self._heuristic: tuple[Heuristic, StepFeatures] | None = None
        self._by_structure: StepRatings | None = None
        self._keeps_to_portfolio = True
        self._ranked: list[Candidate] = []
        self._seconds_since_rating = 0.0
        self._taken_at_rating = 0

    def follow(self, guidance: Guidance) -> None:
        surrogate = guidance.surrogate
        self._taken_at_rating = 0
        self._keeps_to_portfolio = isinstance(surrogate, Heuristic) and surrogate.is_fixed_order
        self._by_structure = guidance.of_steps_by_structure()
        if isinstance(surrogate, Heuristic) and not self._keeps_to_portfolio:
            typical = np.median(self._standard_seconds(self._portfolio or self._first))
            self._heuristic = surrogate, guidance.steps(float(typical))

    def ask(self) -> Proposal | None:
        if self.taken and self._budget.seconds_left < _SECONDS_TO_RATE:
            return self._take()
        if not self._is_stale and (proposal := self._take()):
            return proposal
        tried = self._tried()
        with_variations = not self._keeps_to_portfolio and len(tried) >= _TRIALS_BEFORE_VARIATIONS
        self._rank(self._portfolio, with_variations, tried)
        proposal = self._take()
        if proposal or with_variations:
            return proposal
        self._rank([], True, tried)
        return self._take()

    def tell(self, proposal: Proposal, result: Result) -> None:
        """There is nothing to note, since the pool hears of every trial."""

    @property
    def _is_stale(self) -> bool:
        has_grown = len(self.taken) >= _GROWTH_BETWEEN_RATINGS * self._taken_at_rating
        return has_grown or is_time_to_rate(self._seconds_since_rating, len(self.taken))

    def _take(self) -> Proposal | None:
        """Take the best candidate that there is time for."""
        while self._ranked:
            candidate = self._ranked.pop(0)
            proposal = None if candidate.pipeline in self.taken else self._sample_sizes.for_trial(candidate.pipeline)
            # On a sample, a stack would be worse than the members that it is made of.
            if proposal and not (proposal.rows and candidate.origin is Origin.STACK):
                self.taken[candidate.pipeline] = candidate
                self._seconds_since_rating += self._estimator.seconds(proposal.pipeline, proposal.rows)
                return proposal
        return None

    def _rank(self, listed: list[Candidate], with_variations: bool, tried: list[StartedTrial]) -> None:
        begun = {*self.taken, *(each.pipeline for each in tried)}
        candidates = list(listed)
        if with_variations:
            counts = Counter(each.origin for each in self.taken.values())
            for origin, pipelines in self._variations.by_origin(begun).items():
                candidates += [Candidate(each, origin, _FIRST_PLACE + _SPACING * counts[origin]) for each in pipelines]
        untried = sorted((each for each in candidates if each.pipeline not in begun), key=lambda each: each.place)
        self._ranked = [*self._first, *self._by_rating(untried, tried)]
        self._seconds_since_rating = 0
        self._taken_at_rating = len(self.taken)

    def _by_rating(self, candidates: list[Candidate], tried: list[StartedTrial]) -> list[Candidate]:
        pipelines = [each.pipeline for each in candidates]
        places = [each.place for each in candidates]
        if candidates and self._by_structure:
            seconds = np.array(list(map(self._estimator.seconds, pipelines)))
            return [candidates[each] for each in best_first(self._by_structure(pipelines, places, seconds, tried))]
        if not candidates or not self._heuristic:
            return candidates
        heuristic, steps = self._heuristic
        try:
            ratings, gains = heuristic.rate(steps.frame(pipelines, places, self._standard_seconds(candidates), tried))
        except PiperError as error:  # The trials so far are worth more than the order of the rest.
            warn(f"The surrogate failed after {len(tried)} trials, so the rest follow the portfolio's order: {error}")
            self._heuristic = None
            return candidates
        if gains is not None:
            trust = np.array([1 if each.origin is Origin.PORTFOLIO else _TRUST_IN_VARIATIONS for each in candidates])
            ratings = ratings * trust
            pairs = zip(candidates, (gains * trust).tolist(), strict=True)
            candidates = [each._replace(expected_gain=gain) for each, gain in pairs]
        return [candidates[each] for each in best_first(ratings)]

    def _standard_seconds(self, candidates: list[Candidate]) -> np.ndarray:
        """Estimate their costs on the machine whose trials the heuristic learned from."""
        return np.array([self._estimator.seconds(each.pipeline) for each in candidates]) / self._estimator.slowness
