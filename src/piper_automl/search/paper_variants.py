"""PIPER_X and PIPER_Z, the paper's searches that try several structures. Plain PIPER optimizes the first."""

from collections.abc import Callable, Iterable

from piper_automl.grammar import Structure
from piper_automl.grammar.structure import families_of, names_families
from piper_automl.operators.catalogues import family_of
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import Turn
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import OptimizerFactory, Space
from piper_automl.search.optimizers.warm_start import openings
from piper_automl.search.structure_search import StructureSearch

SpaceFactory = Callable[[Structure], Space]


def sample_each(
    search: StructureSearch, trials: TrialLoop, space_of: SpaceFactory, new_optimizer: OptimizerFactory
) -> Structure:
    """PIPER_X tries one pipeline of each structure, and returns the structure whose pipeline does best.

    With families, the surrogate's first choice is tuned for a while before that. Default parameters do no justice to a
    network, so by those alone a good first choice would often lose to a worse structure.
    """
    share = Turn.SAMPLING
    if names_families(search.first):
        trials.optimize(new_optimizer(space_of(search.first), search.seed), Turn.FIRST_CHOICE)
        share = Turn.OTHER_FAMILIES
    sampler = _OneOfEach(search, space_of)
    turn = trials.budget.begin_turn(share)
    trials.optimize(sampler, share)
    trials.wait(until=lambda: sampler.has_all_results or (turn.remaining <= 0 and bool(trials.engine.journal.best)))
    return _structure_of_best_trial(trials, sampler.structures, search.first)


def optimize_each(
    search: StructureSearch, trials: TrialLoop, space_of: SpaceFactory, new_optimizer: OptimizerFactory
) -> Structure:
    """PIPER_Z optimizes each structure briefly, and returns the best. If the grammar runs out, that one gets the
    remaining time.
    """
    optimizers: dict[Structure, Optimizer] = {}
    structure: Structure | None = search.first
    while structure is not None:
        optimizers[structure] = new_optimizer(space_of(structure), search.seed + len(optimizers))
        trials.optimize(optimizers[structure], Turn.ONE_STRUCTURE)
        structure = search.next_structure() if trials.can_go_on else None
    trials.wait()
    trials.optimize(optimizers[_structure_of_best_trial(trials, optimizers, search.first)])
    trials.wait()
    return _structure_of_best_trial(trials, optimizers, search.first)


def _structure_of_best_trial(trials: TrialLoop, structures: Iterable[Structure], default: Structure) -> Structure:
    trial = trials.engine.journal.best
    return next((each for each in structures if trial and _is_of(trial.pipeline, each)), default)


def _is_of(pipeline: Pipeline, structure: Structure) -> bool:
    pairs = zip(pipeline.steps, families_of(structure), strict=False)
    is_within = all(family in (None, family_of(step.operator)) for step, family in pairs)
    return pipeline.structure == structure.shape and is_within


class _OneOfEach:
    """An optimizer that proposes one pipeline of each structure that the search finds.

    As in the paper it is a random one, unless the structure names families, whose defaults compare more fairly.
    """

    def __init__(self, search: StructureSearch, space_of: SpaceFactory) -> None:
        self.structures: list[Structure] = []
        self._results = 0
        self._search = search
        self._space_of = space_of

    @property
    def has_all_results(self) -> bool:
        return self._results == len(self.structures)

    def ask(self) -> Proposal | None:
        structure = self._search.next_structure() if self.structures else self._search.first
        if structure is None:
            return None
        self.structures.append(structure)
        space = self._space_of(structure)
        points = openings(space) or [space.draw(self._search.seed, len(self.structures))]
        return space.proposal(points[0])

    def tell(self, proposal: Proposal, result: Result) -> None:
        self._results += 1
