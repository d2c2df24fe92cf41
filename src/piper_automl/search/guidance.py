"""Ratings from any kind of surrogate on one table: of whole structures, and of the next steps of the default
strategy.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import cycle

import numpy as np
import pandas as pd

from piper_automl.engine.engine import Engine
from piper_automl.errors import PiperError, warn
from piper_automl.grammar.families import FAMILIES, LEARNER_FAMILIES
from piper_automl.grammar.structure import Structure, families_of, slots, with_families
from piper_automl.operators.catalogues import structure_in_families
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.affordable import LONE_ESTIMATOR, affordable_cost
from piper_automl.search.budget import TimeBudget
from piper_automl.surrogate.by_name import AnySurrogate
from piper_automl.surrogate.family_surrogate import FamilySurrogate, RandomRatings
from piper_automl.surrogate.flow import flow_features
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.paper_surrogate import Estimate, PaperSurrogate
from piper_automl.surrogate.portfolio.costs import CostModel, Size, seconds_of
from piper_automl.surrogate.probes import probe
from piper_automl.surrogate.step_ratings import rated_by_quality, weights_of_costs
from piper_automl.surrogate.steps import StartedTrial, StepFeatures

# A heuristic rates a structure by this many of its pipelines. A search rates hundreds of structures, so they are few.
_FILLINGS = 3
# Ratings are clipped to this, so that their mean stays finite.
_FARTHEST = 1e30
# A structure has no place in the portfolio, so all get one from its middle.
_PLACE_OF_A_STRUCTURE = 30
# A label is the best of about this many trials.
_TRIALS_TO_TUNE = 10
# A structure for which the budget has fewer gets half the trials or half the rows with each doubling of its cost, and
# either raises a loss by about this share.
_LOSS_FOR_A_DOUBLING = 0.03
# A forest rates many structures almost alike, and the highest of those ratings is mostly chance. The smaller ones have
# more labels behind them.
_LOSS_FOR_AN_OPERATOR = 0.006
# The labels give a stack as many trials as any other structure, where a real search has time for far fewer.
_LOSS_FOR_AN_INNER_ESTIMATOR = 0.05

# From some pipelines, their places in the portfolio, their expected seconds and the trials so far, a rating for each.
StepRatings = Callable[[Sequence[Pipeline], Sequence[int], np.ndarray, Sequence[StartedTrial]], np.ndarray]


class Guidance:
    def __init__(self, surrogate: AnySurrogate, engine: Engine, costs: CostModel, budget: TimeBudget) -> None:
        self.surrogate = surrogate
        self.catalogue = engine.catalogue
        self._table = engine.table
        self._seed = engine.seed
        self._budget = budget
        self._measured_operators = costs.weights.keys()
        size = Size.of(engine.table, engine.validation.plans)
        self._affordable = affordable_cost(engine, costs, budget)
        self._seconds_for_a_trial = budget.core_seconds / _TRIALS_TO_TUNE
        self._seconds = cache(lambda pipeline: seconds_of(pipeline, size, self.catalogue, costs))
        self._by_structure: dict[Structure, float] = {}

    def steps(self, usual_seconds: float) -> StepFeatures:
        return StepFeatures(self._table.problem, self._table.encoder.blocks, self._described, usual_seconds)

    def of_structures(self) -> Estimate:
        if isinstance(self.surrogate, RandomRatings):
            return self.surrogate.given(self._table, self._seed)
        if isinstance(self.surrogate, PaperSurrogate):
            return self.surrogate.given(self._described, self._affordable)
        return self._by_fillings if isinstance(self.surrogate, Heuristic) else self._affordable_quality

    def of_steps_by_structure(self) -> StepRatings | None:
        """The paper's forest ranks at chance, so it rates no step. A heuristic rates them by its own features."""
        if isinstance(self.surrogate, RandomRatings):
            random = np.random.default_rng(self._seed)
            return lambda pipelines, *_: random.random(len(pipelines))
        if not isinstance(self.surrogate, FamilySurrogate):
            return None
        quality = self._quality
        in_families = cache(structure_in_families)

        def rate(
            pipelines: Sequence[Pipeline], places: Sequence[int], seconds: np.ndarray, tried: Sequence[StartedTrial]
        ) -> np.ndarray:
            qualities = np.array(quality(list(map(in_families, pipelines))))
            # A family's labels say nothing of a learner that joined it later, so that gets the benefit of the doubt.
            qualities[[each.steps[-1].operator not in self._measured_operators for each in pipelines]] = qualities.max()
            ratings = rated_by_quality(pipelines, places, qualities, tried, self._table.problem)
            return ratings * weights_of_costs(seconds, self._budget.deadline.budget, self._budget.max_trials)

        return rate

    @cached_property
    def _described(self) -> dict[str, float]:
        surrogate = self.surrogate
        assert isinstance(surrogate, PaperSurrogate | Heuristic)
        probed = probe(self._table) if isinstance(surrogate, Heuristic) and surrogate.reads_probes else {}
        if not surrogate.reads_the_table:
            return probed
        surrogate.meta_features.check_measures()
        return probed | surrogate.meta_features.describe(self._table)

    @cached_property
    def _quality(self) -> Estimate:
        assert isinstance(self.surrogate, FamilySurrogate)
        return self.surrogate.given(self.surrogate.describe(self._table))

    def _affordable_quality(self, structures: Sequence[Structure]) -> list[float]:
        """An optimizer picks the best learner for a plain `e`, so such a structure is as good as it is with its best
        family.
        """
        if new := [each for each in dict.fromkeys(structures) if each not in self._by_structure]:
            fillings = {each: self._family_fillings(each) for each in new}
            named = list(dict.fromkeys(filling for each in fillings.values() for filling in each))
            quality = dict(zip(named, self._quality(named), strict=True))
            for structure, own in fillings.items():
                self._by_structure[structure] = max(quality[each] for each in own) / self._handicap(structure)
        return [self._by_structure[each] for each in structures]

    def _handicap(self, structure: Structure) -> float:
        """Return the factor by which a structure's cost and size are expected to raise its loss."""
        seconds = self._seconds(Pipeline.at_defaults(structure, self.catalogue))
        doublings = np.log2(max(seconds / self._seconds_for_a_trial, 1))
        return (
            (1 + _LOSS_FOR_A_DOUBLING) ** doublings
            * (1 + _LOSS_FOR_AN_OPERATOR) ** (len(slots(structure)) - 1)
            * (1 + _LOSS_FOR_AN_INNER_ESTIMATOR) ** (structure.count("e") - 1)
        )

    def _family_fillings(self, structure: Structure) -> list[Structure]:
        """Put a family that the surrogate knows in each place of the structure, once for each family of last
        learners.
        """
        if all(family in FAMILIES for family in families_of(structure)):
            return [structure]
        last = families_of(structure)[-1]
        offered = [family for family in LEARNER_FAMILIES if family in self.catalogue.families] or LEARNER_FAMILIES
        before = [step.operator for step in self._filled(structure, self.catalogue.for_symbol("e")[0]).steps[:-1]]
        inner = [self.catalogue[name].family for name in before]
        return [with_families(structure, [*inner, each]) for each in ([last] if last in FAMILIES else offered)]

    def _by_fillings(self, structures: Sequence[Structure]) -> list[float]:
        """Rate a structure by the mean of a heuristic's ratings for a few of its pipelines. Costs that the budget bears
        count as equal.
        """
        if new := [each for each in dict.fromkeys(structures) if each not in self._by_structure]:
            lasts = [self._last_learners(each) for each in new]
            pipelines = [
                self._filled(structure, last) for structure, own in zip(new, lasts, strict=True) for last in own
            ]
            alone = [self._seconds(self._filled(LONE_ESTIMATOR, last)) for own in lasts for last in own]
            relative = np.array(list(map(self._seconds, pipelines))) / alone
            seconds = self._usual_seconds * np.maximum(relative / self._affordable, 1)
            places = [_PLACE_OF_A_STRUCTURE] * len(pipelines)
            ratings = self._ratings(self.steps(self._usual_seconds).frame(pipelines, places, seconds, ()))
            for structure, own in zip(new, np.split(ratings, np.cumsum(list(map(len, lasts)))), strict=False):
                self._by_structure[structure] = float(own.mean())
        return [self._by_structure[each] for each in structures]

    @cached_property
    def _usual_seconds(self) -> float:
        alone = (self._filled(LONE_ESTIMATOR, last) for last in self._last_learners(LONE_ESTIMATOR))
        return float(np.median(list(map(self._seconds, alone))))

    def _last_learners(self, structure: Structure) -> list[Operator]:
        return self.catalogue.choices_in(structure)[-1][::2][:_FILLINGS]

    def _ratings(self, steps: pd.DataFrame) -> np.ndarray:
        """A heuristic of the user's own may know only the portfolio's pipelines, and the search needs finite
        estimates.
        """
        assert isinstance(self.surrogate, Heuristic)
        try:
            return np.nan_to_num(self.surrogate.predict(steps), nan=-_FARTHEST).clip(-_FARTHEST, _FARTHEST)
        except PiperError as error:
            if not self._by_structure:
                warn(f"The surrogate cannot rate structures, so the smallest come first: {error}")
            return np.zeros(len(steps))

    def _filled(self, structure: Structure, last: Operator) -> Pipeline:
        """Fill a structure with operators. Where no family is named, transformers beside the table generate features,
        and the others scale.
        """
        transformers = self.catalogue.for_symbol("t")
        is_beside_table = bool(flow_features(structure)[0])
        upcoming = {
            "t": cycle([each for each in transformers if each.is_generator == is_beside_table] or transformers),
            "e": cycle([each for each in self.catalogue.for_symbol("e") if each is not last] or [last]),
        }
        nodes = list(zip(slots(structure), families_of(structure), strict=True))[:-1]
        before = [
            self.catalogue.for_family(family)[0] if family else next(upcoming[symbol]) for symbol, family in nodes
        ]
        return Pipeline(structure.shape, tuple(Step.of(each.name, each.defaults) for each in (*before, last)))
