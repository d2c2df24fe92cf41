"""The next steps that grow out of the ensemble's members."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from random import Random

from piper_automl.engine.graph import Node, node_of_each_step
from piper_automl.grammar.structure import Structure, families_of
from piper_automl.operators.parts import stacked, with_maker
from piper_automl.operators.pipeline import SEED, Pipeline, Step
from piper_automl.search.default_strategy.tuning import Tuning
from piper_automl.search.ensemble.pool import Pool, family_of
from piper_automl.search.loop import TrialLoop
from piper_automl.search.paper_variants import Search
from piper_automl.surrogate.portfolio.additions import branches_to_add

_PARENTS = 3
_TRIALS_A_STRUCTURE, _SHARE_FOR_A_STRUCTURE = 16, 0.01
_SLOWING, _SEEDS_FOR_ALL_WEIGHT = 3, 6
_MOST_STACKED = 4
# With whether it reads the table too.
_STACKERS = {"LogisticRegression": False, "Ridge": False, "ExtraTrees": True, "LightGBM": True, "KernelRidge": False}


class Offspring:
    def __init__(self, trials: TrialLoop, pool: Pool, seed: int) -> None:
        self.search: Search | None = None
        self._trials, self._engine, self._pool = trials, trials.engine, pool
        self._catalogue = trials.engine.runner.catalogue
        self._random, self._tuning = Random(seed), Tuning(trials.engine, seed)
        self._makers = branches_to_add(self._catalogue)
        self._of_search: list[Pipeline] = []

    def by_origin(self, begun: Collection[Pipeline]) -> dict[str, list[Pipeline]]:
        parents = [member.trial for member in islice(self._pool.weights, _PARENTS)]
        # Every step of the heaviest is tuned, and the last of the others.
        places = [(each, len(each.pipeline.steps) - 1) for each in parents]
        places += [(each, place) for each, last in places[:1] for place in range(last)]
        return {
            "deepening": list(self._deepenings()),
            "tuning": [tuned for each, place in places if (tuned := self._tuning.proposal_for(each, place, begun))],
            "derivation": [each for parent in parents for each in self._derivations(parent.pipeline.with_last())],
            "stack": list(self._stacks()),
            "structure": self._structures(begun) if parents else [],
        }

    def _structures(self, begun: Collection[Pipeline]) -> list[Pipeline]:
        """The search holds up the workers, so it is asked for one more only now and then, and briefly."""
        is_wanted = self._of_search and all(each in begun for each in self._of_search)
        if self.search and (is_wanted or len(self._of_search) < len(begun) // _TRIALS_A_STRUCTURE):
            seconds = min(_SHARE_FOR_A_STRUCTURE * self._trials.deadline.budget, self._trials.seconds_left)
            self._of_search += map(self._filled, filter(None, [self.search.next_structure(seconds)]))
        return self._of_search

    def _deepenings(self) -> Iterator[Pipeline]:
        """Members again: more slowly if they boost, and else with another seed, whose trees or networks add up."""
        for member, weight in self._pool.weights.items():
            last, plain = member.pipeline.steps[-1], member.pipeline.with_last()
            operator, rate = self._catalogue[last.operator], last.own_parameters.get("learning_rate")
            if operator.has_rounds and not operator.is_random and not member.trial.was_cut_short:
                slower = max(float(rate or 0) / _SLOWING, float(operator.ranges["learning_rate"].at(0)))
                if slower != rate:
                    yield plain.with_last(learning_rate=float(f"{slower:.2g}"))
                    continue
            if operator.has_rounds or operator.is_random:
                first = last.count(SEED, 0) + 1
                yield from (plain.with_last(**{SEED: first + n}) for n in range(round(weight * _SEEDS_FOR_ALL_WEIGHT)))

    def _derivations(self, parent: Pipeline) -> Iterator[Pipeline]:
        """With one more maker beside the table, or with another scaler before its estimator."""
        lacked = (maker for maker in self._makers if maker.steps[0].operator not in parent.outline)
        yield from filter(None, (with_maker(parent, maker) for maker in lacked))
        scalers = [each for each in self._catalogue.for_symbol("t") if not each.makes]
        if len(parent.steps) > 1 and self._catalogue[parent.steps[-2].operator] in scalers:
            steps = ((*parent.steps[:-2], Step.of(each.name, each.defaults), parent.steps[-1]) for each in scalers)
            yield from (replace(parent, steps=each) for each in steps)

    def _stacks(self) -> Iterator[Pipeline]:
        """Estimators on top of the heaviest members, one of each family."""
        whole = (each.pipeline for each in self._pool.weights if not each.trial.rows)
        plain = [pipeline.with_last() for pipeline in whole if not pipeline.is_stack]
        by_family = {family_of(pipeline): pipeline for pipeline in reversed(plain)}
        branches = [pipeline for pipeline in plain if pipeline in by_family.values()][:_MOST_STACKED]
        for name, reads_table in _STACKERS.items():
            if branches and name in self._catalogue:
                yield stacked(branches, Step.of(name, self._catalogue[name].defaults), reads_table or len(branches) < 2)

    def _filled(self, structure: Structure) -> Pipeline:
        """With steps that have done well, and where possible with nodes that are fitted already."""
        engine, fold_plan = self._engine, self._engine.largest_fold_plan()
        good = [node for member in self._pool.weights for node in engine.graph(member.pipeline, fold_plan)]
        pipeline = Pipeline.at_defaults(structure, self._catalogue)
        for place, family in enumerate(families_of(structure)):
            nodes = node_of_each_step(pipeline, fold_plan, engine.runner.data_key, self._catalogue)
            allowed = [each for each in good if family in (None, self._catalogue[each.step.operator].family)]
            step = self._step_for(nodes[place], nodes[:place], allowed)
            pipeline = replace(pipeline, steps=(*pipeline.steps[:place], step, *pipeline.steps[place + 1 :]))
        return pipeline

    def _step_for(self, node: Node, earlier: list[Node], good: list[Node]) -> Step:
        taken = {each.step for each in earlier if each.inputs == node.inputs or each.key in node.inputs}
        alike = [each for each in good if each.is_learner == node.is_learner and each.step not in taken]
        fitted = [each for each in alike if each.inputs == node.inputs and node.role != "final"]
        return self._random.choice(fitted or alike or [node]).step
