"""New pipelines that are made from the members of the ensemble."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from random import Random

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import Node, Role, node_of_each_step
from piper_automl.engine.journal import Trial
from piper_automl.grammar.structure import Structure, families_of
from piper_automl.operators.catalogues import family_of
from piper_automl.operators.parts import stacked, with_generator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.budget import TimeBudget
from piper_automl.search.default_strategy.origins import Origin
from piper_automl.search.default_strategy.tuner import Tuner
from piper_automl.search.ensemble.pool import Pool, learner_of
from piper_automl.search.structure_search import StructureSearch
from piper_automl.surrogate.portfolio.additions import pipelines_under

# Only this many of the heaviest members are tuned and extended, since a change to a light one hardly shows.
_MEMBERS_TO_VARY = 3
# The search is asked for one more structure after this many trials, even if the last one is still untried.
_TRIALS_A_STRUCTURE = 16
# Expanding a structure rates hundreds of completions, which takes this process as long as handling dozens of trials. So
# the search expands the start and the best learner, and then one more structure after this many trials.
_FIRST_EXPANSIONS = 2
_TRIALS_AN_EXPANSION = 50
# A boosting member is tried again with its learning rate divided by this, which takes about as many times as long.
_SLOWING = 3
# A member is tried with further seeds in proportion to its weight, and with this many if it has all the weight.
_SEEDS_FOR_ALL_WEIGHT = 6
# Each pipeline under a stack is fitted again in nested folds, so a stack has at most this many.
_MOST_STACKED = 4


class Variations:
    """New structures come from the `search`, once it has been set."""

    def __init__(self, engine: Engine, budget: TimeBudget, pool: Pool, seed: int) -> None:
        self.search: StructureSearch | None = None
        self._engine = engine
        self._budget = budget
        self._pool = pool
        self._catalogue = engine.catalogue
        self._random = Random(seed)
        self._tuner = Tuner(engine, seed)
        self._generators = pipelines_under("branches", self._catalogue)
        self._from_search: list[Pipeline] = []

    def by_origin(self, begun: Collection[Pipeline]) -> dict[Origin, list[Pipeline]]:
        """List what could be tried next. Some of it may already have `begun`."""
        heaviest = list(islice(self._pool.weights, _MEMBERS_TO_VARY))
        return {
            Origin.DEEPENING: list(self._deepened()),
            Origin.TUNING: self._tuned(heaviest, begun),
            Origin.DERIVATION: [each for member in heaviest for each in self._derived(member.pipeline.with_last())],
            Origin.STACK: self._stacks(),
            Origin.STRUCTURE: self._new_structures(begun) if heaviest else [],
        }

    def _deepened(self) -> Iterator[Pipeline]:
        """Yield members again: more slowly if they boost, and otherwise with other seeds, whose models add up."""
        for member, weight in self._pool.weights.items():
            last = member.pipeline.steps[-1]
            operator = self._catalogue[last.operator]
            if operator.has_rounds and not operator.is_random and not member.was_cut_short:
                rate = last.arguments.get("learning_rate")
                slower = max(float(rate or 0) / _SLOWING, float(operator.ranges["learning_rate"].at(0)))
                if slower != rate:
                    yield member.pipeline.with_last(learning_rate=float(f"{slower:.2g}"))
                    continue
            if operator.has_rounds or operator.is_random:
                for further in range(1, 1 + round(weight * _SEEDS_FOR_ALL_WEIGHT)):
                    yield member.pipeline.with_seed_offset(last.seed_offset + further)

    def _tuned(self, members: list[Trial], begun: Collection[Pipeline]) -> list[Pipeline]:
        """Tune the last step of each member, and every step of the first."""
        places = [(member, len(member.pipeline.steps) - 1) for member in members]
        places += [(member, place) for member, last in places[:1] for place in range(last)]
        return list(self._tuner.tuned(places, begun))

    def _derived(self, pipeline: Pipeline) -> Iterator[Pipeline]:
        """Give it one more feature generator beside the table, or another scaler before its estimator."""
        lacking = (each for each in self._generators if each.steps[0].operator not in pipeline.outline)
        yield from filter(None, (with_generator(pipeline, each) for each in lacking))
        scalers = [each for each in self._catalogue.for_symbol("t") if not each.is_generator]
        *before, last = pipeline.steps
        if before and self._catalogue[before[-1].operator] in scalers:
            for scaler in scalers:
                yield replace(pipeline, steps=(*before[:-1], Step.of(scaler.name, scaler.defaults), last))

    def _stacks(self) -> list[Pipeline]:
        """Put estimators on top of the heaviest members that had all rows, taking one member for each learner."""
        by_learner: dict[str, Pipeline] = {}
        for member in self._pool.weights:
            if not member.rows and not member.pipeline.is_stack:
                by_learner.setdefault(learner_of(member.pipeline), member.pipeline.with_last())
        branches = list(by_learner.values())[:_MOST_STACKED]
        stackers = [each.steps[-1] for each in pipelines_under("stackers", self._catalogue)] if branches else []
        # Trees can tell from the table's unscaled columns where each branch does well, so they read the table too.
        return [
            stacked(branches, step, len(branches) < 2 or family_of(step.operator) in ("boosting", "forest"))
            for step in stackers
        ]

    def _new_structures(self, begun: Collection[Pipeline]) -> list[Pipeline]:
        """The search holds up the workers, so it is asked for one more structure only now and then."""
        all_have_begun = self._from_search and all(each in begun for each in self._from_search)
        is_due = all_have_begun or len(self._from_search) < len(begun) // _TRIALS_A_STRUCTURE
        if self.search and is_due:
            expansions = _FIRST_EXPANSIONS + len(begun) // _TRIALS_AN_EXPANSION
            if structure := self.search.next_structure(self._budget.seconds_for_a_new_structure, expansions):
                self._from_search.append(self._filled(structure))
        return self._from_search

    def _filled(self, structure: Structure) -> Pipeline:
        """Fill it with steps that have done well, and where possible with nodes that are already fitted."""
        engine = self._engine
        fold_plan = engine.largest_fold_plan()
        good = [node for member in self._pool.weights for node in engine.graph(member.pipeline, fold_plan)]
        pipeline = Pipeline.at_defaults(structure, self._catalogue)
        for place, family in enumerate(families_of(structure)):
            nodes = node_of_each_step(pipeline, fold_plan, engine.runner.data_key, self._catalogue)
            allowed = [each for each in good if family in (None, self._catalogue[each.step.operator].family)]
            step = self._step_for(nodes[place], nodes[:place], allowed)
            pipeline = replace(pipeline, steps=(*pipeline.steps[:place], step, *pipeline.steps[place + 1 :]))
        return pipeline

    def _step_for(self, node: Node, earlier: list[Node], good: list[Node]) -> Step:
        """Choose among the `good` nodes' steps one that does not already stand beside this node, or just before it."""
        taken = {each.step for each in earlier if each.inputs == node.inputs or each.key in node.inputs}
        alike = [each for each in good if each.is_learner == node.is_learner and each.step not in taken]
        fitted = [each for each in alike if each.inputs == node.inputs and node.role is not Role.FINAL_LEARNER]
        return self._random.choice(fitted or alike or [node]).step
