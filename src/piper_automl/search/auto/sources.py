"""Where the default strategy's pipelines come from. Each source is an optimizer that watches the pool."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from random import Random

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import Node, node_of_each_step
from piper_automl.grammar.structure import Structure, slots
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.parts import stacked, with_maker
from piper_automl.operators.pipeline import LEG, SEED, Pipeline, Step
from piper_automl.operators.ranges import Choice
from piper_automl.optimizers.protocol import Proposal, Result
from piper_automl.portfolio.additions import branches_to_add
from piper_automl.search.auto.allowance import Allowance
from piper_automl.search.auto.pool import Member, Pool, family_of

_TRIES = 12
_STRUCTURES_A_TURN = 2
_WEIGHT_FOR_PROMOTION, _FEWEST_RIVALS = 0.35, 3
_STEP = 0.2
_CHANCE_OF_A_TRANSFORMER = 0.25
_CHANCE_OF_A_MAKER = 0.2
_LEAST_GAIN_FROM_ROWS = 0.003
_SLOWING, _SEEDS_FOR_ALL_WEIGHT = 3, 6
_MOST_STACKED = 4
_STACKERS = (
    ("LogisticRegression", False),
    ("Ridge", False),
    ("ExtraTrees", True),
    ("LightGBM", True),
    ("KernelRidge", False),
)


class Source:
    """Offers the first of its ideas that is affordable and new."""

    def __init__(self, allowance: Allowance, ideas: Callable[[], Iterator[Pipeline]]) -> None:
        self._allowance = allowance
        self._ideas = ideas
        self.offered: set[Pipeline] = set()

    def ask(self) -> Proposal | None:
        for pipeline in self._ideas():
            if pipeline not in self.offered and (proposal := self._allowance.proposal(pipeline)):
                self.offered.add(pipeline)
                return proposal
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """The pool hears of every trial."""


class Promotions:
    """Offers a heavy member more rows, or more rounds if time cut it short, unless the final fit will give it all rows.

    Rows come before variety, unless they have been seen not to pay.
    """

    def __init__(
        self, allowance: Allowance, pool: Pool, catalogue: Catalogue, planned_refits: Callable[[], Collection[Member]]
    ) -> None:
        self._allowance, self._pool, self._catalogue, self._planned_refits = allowance, pool, catalogue, planned_refits
        self._promoted: set[tuple[Pipeline, int | None]] = set()

    def ask(self) -> Proposal | None:
        for member, weight in self._pool.weights.items():
            trial = member.trial
            if weight < _WEIGHT_FOR_PROMOTION or (trial.pipeline, trial.rows) in self._promoted:
                continue
            may_gain = (trial.rows or trial.was_cut_short) and member not in self._planned_refits()
            if may_gain and (proposal := self._next_for(member)):
                self._promoted.add((trial.pipeline, trial.rows))
                return proposal
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """The pool hears of every trial."""

    def _next_for(self, member: Member) -> Proposal | None:
        pipeline, rows, last = member.pipeline, member.trial.rows, member.pipeline.steps[-1]
        has_rounds = self._catalogue[last.operator].has_rounds
        next_leg = pipeline.at_leg(last.count(LEG, 1) + 1)
        can_go_on = has_rounds and member.trial.was_cut_short and self._allowance.has_time_to_go_on(member.trial)
        more_rounds = Proposal(next_leg, rows) if can_go_on else None
        # Boosting is sure to do well on many rows. Any other leader may only lack rivals so far.
        is_sure = has_rounds or len(self._pool.members) >= _FEWEST_RIVALS
        if not rows or not is_sure or not self._rows_pay(member):
            return more_rounds
        larger = self._allowance.promotion(pipeline.at_leg(1), rows)
        # A fresh start ends a little better, so it goes on from its earlier rounds only where time is what limits it.
        if larger and larger.rows and has_rounds and len(pipeline.steps) == 1:
            return Proposal(next_leg, larger.rows)
        return larger or more_rounds

    def _rows_pay(self, member: Member) -> bool:
        plain, rows = member.pipeline.at_leg(1), member.trial.rows or math.inf
        alike = (each for each in self._pool.members if each.pipeline.at_leg(1) == plain)
        smaller = [each.loss for each in alike if (each.trial.rows or math.inf) < rows]
        return member.loss < (1 - _LEAST_GAIN_FROM_ROWS) * min(smaller, default=math.inf)


def variations(pool: Pool, catalogue: Catalogue, random: Random) -> Iterator[Pipeline]:
    """Members of the ensemble, each with one step changed a little, or with a maker added."""
    scalers, makers = [each for each in catalogue.for_symbol("t") if not each.makes], branches_to_add(catalogue)
    for _ in range(_TRIES if pool.weights else 0):
        pipeline = random.choices(list(pool.weights), list(pool.weights.values()))[0].pipeline.with_last()
        if makers and random.random() < _CHANCE_OF_A_MAKER:
            if (maker := random.choice(makers)).steps[0].operator not in pipeline.outline:
                yield with_maker(pipeline, maker) or pipeline
            continue
        steps = list(pipeline.steps)
        transformers = [place for place, symbol in enumerate(slots(pipeline.structure)) if symbol == "t"]
        place = random.choice(transformers) if transformers and random.random() < _CHANCE_OF_A_TRANSFORMER else -1
        if place >= 0 and not catalogue[steps[place].operator].makes:
            steps[place] = Step.of((other := random.choice(scalers)).name, other.defaults)
        steps[place] = _nudged(steps[place], catalogue, random)
        yield replace(pipeline, steps=tuple(steps))


def deepenings(pool: Pool, catalogue: Catalogue) -> Iterator[Pipeline]:
    """The heaviest members again: more slowly if they boost, and else with another seed, whose trees or nets add up."""
    for member, weight in pool.weights.items():
        last, plain = member.pipeline.steps[-1], member.pipeline.with_last()
        operator, rate = catalogue[last.operator], last.own_parameters.get("learning_rate")
        if operator.has_rounds and not operator.is_random and not member.trial.was_cut_short:
            slower = max(float(rate or 0) / _SLOWING, float(operator.ranges["learning_rate"].at(0)))
            if slower != rate:
                yield plain.with_last(learning_rate=float(f"{slower:.2g}"))
                continue
        if operator.has_rounds or operator.is_random:
            seeds = range(last.count(SEED, 0) + 1, last.count(SEED, 0) + 1 + round(weight * _SEEDS_FOR_ALL_WEIGHT))
            yield from (plain.with_last(**{SEED: seed}) for seed in seeds)


def stacks(pool: Pool, catalogue: Catalogue) -> Iterator[Pipeline]:
    """Estimators on top of the ensemble's heaviest members, one of each family."""
    plain = [each.pipeline.with_last() for each in pool.weights if not each.pipeline.is_stack and not each.trial.rows]
    by_family = {family_of(pipeline): pipeline for pipeline in reversed(plain)}
    branches = [pipeline for pipeline in plain if pipeline in by_family.values()][:_MOST_STACKED]
    for name, passes_through in _STACKERS:
        if branches and name in catalogue:
            yield stacked(branches, Step.of(name, catalogue[name].defaults), passes_through or len(branches) == 1)


def filled(structures: Iterator[Structure], pool: Pool, engine: Engine, random: Random) -> Iterator[Pipeline]:
    """Each structure with steps that have done well, and where possible with nodes that are fitted already."""
    runner, fold_plan = engine.runner, engine.largest_fold_plan()
    good = [node for member in pool.weights for node in engine.graph(member.pipeline, fold_plan)]
    for structure in islice(structures, _STRUCTURES_A_TURN if good else 0):
        pipeline = Pipeline.at_defaults(structure, runner.catalogue)
        for place in range(len(pipeline.steps)):
            *earlier, node = node_of_each_step(pipeline, fold_plan, runner.data_key, runner.catalogue)[: place + 1]
            step = _step_for(node, earlier, good, random)
            pipeline = replace(pipeline, steps=(*pipeline.steps[:place], step, *pipeline.steps[place + 1 :]))
        yield pipeline


def _step_for(node: Node, earlier: list[Node], good: list[Node], random: Random) -> Step:
    taken = {each.step for each in earlier if each.inputs == node.inputs or each.key in node.inputs}
    alike = [each for each in good if each.is_learner == node.is_learner and each.step not in taken]
    fitted = [each for each in alike if each.inputs == node.inputs and node.role != "final"]
    return random.choice(fitted or alike or [node]).step


def _nudged(step: Step, catalogue: Catalogue, random: Random) -> Step:
    ranges, parameters = catalogue[step.operator].ranges, dict(step.parameters)
    for name in random.sample(list(ranges), math.ceil(len(ranges) / 2)):
        values = ranges[name]
        if isinstance(values, Choice):
            position = random.random() if random.random() < 0.5 else values.position_of(parameters[name])
        else:
            position = min(max(random.gauss(values.position_of(parameters[name]), _STEP), 0), 1)
        parameters[name] = values.at(position)
    return Step.of(step.operator, parameters)
