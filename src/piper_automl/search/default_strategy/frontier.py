"""Every step that the default strategy could take next, in the order of one estimate."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from piper_automl.errors import PiperError, warn
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.default_strategy.allowance import Allowance
from piper_automl.search.default_strategy.offspring import Offspring
from piper_automl.search.default_strategy.prices import Prices
from piper_automl.search.guidance import Guidance, StepRatings
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.steps import Steps, Tried, best_first, is_time_to_rate

# Offspring have no place in the portfolio. Each origin counts as a list of its own that is woven into it.
_FIRST_PLACE, _SPACING = 16, 3
# The members of the first few trials are seldom worth building on.
_TRIALS_BEFORE_OFFSPRING = 6
# The record has few pipelines as alike as offspring and their parent, so offspring gain about this share of what the
# forest expects.
_TRUST_IN_OFFSPRING = 0.3
_GROWTH_A_RATING = 1.5
# A rating with new offspring can take this long, and cannot be interrupted.
_SECONDS_TO_RATE = 0.5


class Candidate(NamedTuple):
    """`expected_gain` is the share by which it would lower the ensemble's loss, if the surrogate tells that."""

    pipeline: Pipeline
    origin: str
    place: int = 0
    expected_gain: float | None = None


class Frontier:
    """An optimizer. The `first` pipelines go first, and the rest by their places until it has a heuristic to follow."""

    def __init__(
        self,
        first: Sequence[Pipeline],
        portfolio: Sequence[Pipeline],
        offspring: Offspring,
        allowance: Allowance,
        prices: Prices,
        tried: Callable[[], list[Tried]],
    ) -> None:
        self.taken: dict[Pipeline, Candidate] = {}
        self._first = [Candidate(each, "opening") for each in first]
        self._portfolio = [Candidate(each, "portfolio", place) for place, each in enumerate(portfolio)]
        self._offspring, self._allowance, self._prices, self._tried = offspring, allowance, prices, tried
        self._rated_by: tuple[Heuristic, Steps] | None = None
        self._by_structure: StepRatings | None = None
        self._keeps_to_portfolio = True
        self._ranked: list[Candidate] = []
        self._seconds_since_rating, self._taken_at_rating = 0.0, 0

    def follow(self, guidance: Guidance) -> None:
        surrogate, self._taken_at_rating = guidance.surrogate, 0
        self._keeps_to_portfolio = isinstance(surrogate, Heuristic) and surrogate.is_fixed_order
        self._by_structure = guidance.of_steps_by_structure()
        if isinstance(surrogate, Heuristic) and not self._keeps_to_portfolio:
            usual = np.median([self._prices.of(each.pipeline) for each in self._portfolio or self._first])
            self._rated_by = surrogate, guidance.steps(float(usual) / self._prices.usual_pace)

    def ask(self) -> Proposal | None:
        if self.taken and self._allowance.seconds_left < _SECONDS_TO_RATE:
            return self._take()
        is_stale = is_time_to_rate(self._seconds_since_rating, taken := len(self.taken))
        # The quickest trials would never add up to that time.
        if not is_stale and taken < _GROWTH_A_RATING * self._taken_at_rating and (proposal := self._take()):
            return proposal
        with_offspring = not self._keeps_to_portfolio and len(self._tried()) >= _TRIALS_BEFORE_OFFSPRING
        self._rank(self._portfolio, with_offspring)
        if not (proposal := self._take()) and not with_offspring:
            self._rank([], with_offspring=True)
            return self._take()
        return proposal

    def tell(self, proposal: Proposal, result: Result) -> None:
        """The pool hears of every trial."""

    def _take(self) -> Proposal | None:
        while self._ranked:
            candidate = self._ranked.pop(0)
            if candidate.pipeline not in self.taken and (proposal := self._allowance.proposal(candidate.pipeline)):
                self.taken[candidate.pipeline] = candidate
                self._seconds_since_rating += self._prices.of(proposal.pipeline, proposal.rows)
                return proposal
        return None

    def _rank(self, listed: list[Candidate], with_offspring: bool) -> None:
        tried, counts = self._tried(), Counter(each.origin for each in self.taken.values())
        begun = {*self.taken, *(each.pipeline for each in tried)}
        grown = [
            Candidate(pipeline, origin, _FIRST_PLACE + _SPACING * counts[origin])
            for origin, pipelines in (self._offspring.by_origin(begun) if with_offspring else {}).items()
            for pipeline in pipelines
        ]
        candidates = sorted((each for each in [*listed, *grown] if each.pipeline not in begun), key=lambda c: c.place)
        self._ranked = [*self._first, *self._by_rating(candidates, tried)]
        self._seconds_since_rating, self._taken_at_rating = 0, len(self.taken)

    def _by_rating(self, candidates: list[Candidate], tried: list[Tried]) -> list[Candidate]:
        if self._by_structure and candidates:
            ratings = self._by_structure([each.pipeline for each in candidates], [each.place for each in candidates])
            return [candidates[place] for place in best_first(ratings)]
        if not self._rated_by or not candidates:
            return candidates
        (heuristic, steps), pipelines = self._rated_by, [each.pipeline for each in candidates]
        # As on the machine of the record, which the heuristic learned from.
        seconds = np.array(list(map(self._prices.of, pipelines))) / self._prices.usual_pace
        try:
            ratings, gains = heuristic.rate(steps.frame(pipelines, [each.place for each in candidates], seconds, tried))
        except PiperError as error:  # The trials so far are worth more than the order of the rest.
            warn(f"The surrogate failed after {len(tried)} trials, so the rest follow the portfolio's order: {error}")
            self._rated_by = None
            return candidates
        if gains is not None:
            trust = np.array([1 if each.origin == "portfolio" else _TRUST_IN_OFFSPRING for each in candidates])
            ratings, gains = ratings * trust, gains * trust
            candidates = [each._replace(expected_gain=float(g)) for each, g in zip(candidates, gains, strict=True)]
        return [candidates[place] for place in best_first(ratings)]
