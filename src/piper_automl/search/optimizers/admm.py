"""ADMM (Liu et al. 2020) on a graph, in which each `t` and `e` is a module.

Integers and choices have a real relaxation θ, a whole copy δ and a multiplier λ. A round has four steps:

1. Tune the chosen operators: minimize the loss plus (rho / 2) |θ - δ + λ / rho|² by Bayesian optimization. The other
   operators' θ go to δ - λ / rho, at no cost.
2. Set δ to θ + λ / rho, clipped and rounded.
3. Choose the operators, with all parameters fixed.
4. Add rho (θ - δ) to λ.

We depart from the published loop in three ways. The first operators come from one step 3 at default parameters. A step
does not wait for its last results. And when step 3 finds no new pipeline, the operators that are not chosen get random
parameters.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from piper_automl.errors import PiperError, require_integer, require_positive
from piper_automl.search.optimizers.admm_variables import Relaxation
from piper_automl.search.optimizers.bayesian import BayesianOptimizer
from piper_automl.search.optimizers.blds import BLDS, DiscrepancySearch
from piper_automl.search.optimizers.cmab import CMAB, Bandit
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import Selection, Space

# Liu et al. stop growing a step at this many evaluations.
_MOST_EVALUATIONS = 128
# Building a pipeline from each of the thousand candidates would take longer than a small trial.
_CANDIDATES_LOOKED_AT = 200


@dataclass(frozen=True)
class ADMM:
    """The settings of ADMM, to pass as `optimizer=`. It alternates between choosing operators and tuning them.

    Parameters
    ----------
    operator_step : CMAB or BLDS, default=CMAB()
        The algorithm that chooses the operators.
    evaluations : int, default=25
        The number of trials on all rows that each of the two phases gets. A phase that trains on samples gets the
        same total number of rows.
    growth : int, default=0
        The number of trials by which each phase grows with every round.
    rho : float, default=1.0
        The weight of ADMM's penalty. A smaller one lets integer parameters move further in one round.

    Examples
    --------
    >>> ADMM(BLDS(), evaluations=16, growth=8).rho
    1.0
    """

    operator_step: CMAB | BLDS = field(default_factory=CMAB)
    evaluations: int = field(default=25, kw_only=True)
    growth: int = field(default=0, kw_only=True)
    rho: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.operator_step, CMAB | BLDS):
            raise PiperError(f"operator_step must be CMAB() or BLDS(); got {self.operator_step!r}")
        require_integer("evaluations", self.evaluations, 1)
        require_integer("growth", self.growth, 0)
        require_positive("rho", self.rho)

    @property
    def starts_on_samples(self) -> bool:
        return isinstance(self.operator_step, BLDS)

    def __call__(self, space: Space, seed: int) -> Optimizer:
        return Alternation(self, space, seed)


class Alternation:
    """The ADMM loop. A step ends when its last trial is asked for, so no worker waits. Late results count in the next
    round.
    """

    def __init__(self, settings: ADMM, space: Space, seed: int) -> None:
        self._settings = settings
        self._space = space
        self._generator = np.random.default_rng(seed)
        self._variables = Relaxation(space, settings.rho)
        self._selection: Selection = (0,) * len(space.choices)
        self._loss = math.inf
        # For each selection, the positions that were asked for on all rows.
        self._points: dict[Selection, dict[Proposal, np.ndarray]] = defaultdict(dict)
        self._losses: dict[Proposal, float] = {}
        self._askers: dict[Proposal, list[Optimizer]] = {}
        self._challengers: list[Proposal] = []
        self._bandit: Bandit | None = None
        self._proposals = self._rounds()

    def ask(self) -> Proposal | None:
        return next(self._proposals)

    def tell(self, proposal: Proposal, result: Result) -> None:
        self._losses[proposal] = result.loss
        if askers := self._askers.pop(proposal, []):
            self._challengers.append(proposal)
        for asker in askers:
            asker.tell(proposal, result)

    def _rounds(self) -> Iterator[Proposal | None]:
        evaluations = self._settings.evaluations
        # Tuning comes first in a round, and should not be spent on arbitrary operators.
        yield from self._choose_operators(evaluations, starts=[])
        while True:
            yield from self._tune_parameters(evaluations)
            is_stuck = yield from self._choose_operators(evaluations, starts=[self._selection])
            self._variables.update_multipliers()
            if is_stuck:  # The published loop would repeat this step for ever.
                self._variables.redraw_inactive(self._selection, self._generator)
            evaluations = max(evaluations, min(evaluations + self._settings.growth, _MOST_EVALUATIONS))

    def _tune_parameters(self, evaluations: int) -> Iterator[Proposal]:
        selection, variables = self._selection, self._variables
        tried, penalty = self._points[selection], partial(variables.penalty, selection)
        optimizer = BayesianOptimizer(penalty, self._generator)
        yield self._with_current_parameters(selection, None)
        for _ in range(evaluations - 1 if variables.active(selection).any() else 0):
            if not (proposal := self._first_untried(selection, optimizer.candidates(*self._measured(tried)))):
                break
            yield proposal
        points, losses = self._measured(tried)
        losses[np.isnan(losses)] = math.inf
        best = (losses + penalty(points)).argmin()
        self._loss = losses[best]
        variables.settle(selection, points[best])

    def _first_untried(self, selection: Selection, candidates: np.ndarray) -> Proposal | None:
        """Close candidates round to one pipeline, so this looks down the ranking in growing strides."""
        for place in np.unique(np.geomspace(1, len(candidates), _CANDIDATES_LOOKED_AT).astype(int)):
            positions = candidates[place - 1].copy()
            proposal = self._space.proposal(self._variables.point(selection, positions))
            if proposal not in self._points[selection]:
                self._points[selection][proposal] = positions
                return proposal
        return None

    def _choose_operators(self, evaluations: int, starts: list[Selection]) -> Generator[Proposal | None, None, bool]:
        """Returns whether the step found nothing new to try."""
        chooser, all_rows = self._chooser(starts), self._space.sizes[-1]
        rows_left, is_stuck = evaluations * all_rows, True
        while rows_left > 0:
            proposal = chooser.ask()
            if proposal is not None:
                rows_left -= proposal.rows or all_rows
                is_stuck &= proposal in self._losses
                self._askers.setdefault(proposal, []).append(chooser)
            elif not any(chooser in askers for askers in self._askers.values()):
                break
            yield proposal
        self._adopt_best_challenger()
        return is_stuck

    def _adopt_best_challenger(self) -> None:
        """Take the best of the challengers that had the most rows, if it beats the tuned selection."""
        worked = [proposal for proposal in self._challengers if self._losses[proposal] < math.inf]
        self._challengers = []
        best = min(worked, key=lambda each: (-(each.rows or math.inf), self._losses[each]), default=None)
        if best is not None and self._losses[best] < self._loss:
            self._selection = self._space.selection_of(best)

    def _chooser(self, starts: list[Selection]) -> Optimizer:
        """The bandit learns across rounds. BLDS starts afresh, since new parameters void its bounds."""
        step, seed = self._settings.operator_step, int(self._generator.integers(2**32))
        if isinstance(step, BLDS):
            return DiscrepancySearch(step, self._space, seed, self._with_current_parameters, starts)
        self._bandit = self._bandit or Bandit(step, self._space, seed, self._with_current_parameters)
        return self._bandit

    def _with_current_parameters(self, selection: Selection, rows: int | None) -> Proposal:
        positions = self._variables.positions[self._variables.active(selection)]
        proposal = self._space.proposal(self._variables.point(selection, positions), rows)
        if proposal.rows is None:
            self._points[selection][proposal] = positions
        return proposal

    def _measured(self, tried: dict[Proposal, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return np.array(list(tried.values())), np.array([self._losses.get(proposal, np.nan) for proposal in tried])
