"""How PIPER, PIPER_X and PIPER_Z divide a budget between finding structures and optimizing them."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict

from piper_automl.grammar import Structure
from piper_automl.grammar.structure import families_of, names_families
from piper_automl.model.history import SearchRecord, Weighed
from piper_automl.operators.catalogues import family_of
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.best_first import OpenList
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import OptimizerFactory, Space
from piper_automl.search.optimizers.tpe import Hyperopt
from piper_automl.search.optimizers.warm_start import openings
from piper_automl.search.plan import Guide
from piper_automl.utils.deadline import Deadline

# The paper's shares of the budget: for the search, and for each structure of PIPER_Z.
_SEARCH_SHARE = 1 / 12
_SHARE_FOR_ONE_STRUCTURE = 1 / 24
# With families, PIPER_X has fewer and longer trials. These shares allow about three of the first choice and two others
# on a large table, and leave almost half of the budget for the winner.
_SHARE_FOR_THE_FIRST_CHOICE = 0.3
_SHARE_FOR_OTHER_FAMILIES = 0.25
# On a short budget, the share would cut a search of milliseconds.
_LEAST_SEARCH_SECONDS = 0.5

SpaceFactory = Callable[[Structure], Space]


class Search:
    """A best-first search on one table, within the clock."""

    def __init__(self, guide: Guide, guidance: Guidance, seed: int, deadline: Deadline) -> None:
        started = time.monotonic()
        self.seed = seed
        self._guide = guide
        self._deadline = deadline
        self._open_list = OpenList(guide.settings, guidance.of_structures(), seed, guidance.catalogue.families)
        self._seconds = time.monotonic() - started
        self.found_first: Structure | None = None

    @property
    def first(self) -> Structure:
        found = self.found_first or self.next_structure()
        assert found is not None
        return found

    def next_structure(self, seconds: float = math.inf) -> Structure | None:
        budget, remaining = self._deadline.budget, self._deadline.remaining
        share = Deadline(min(max(budget * _SEARCH_SHARE, _LEAST_SEARCH_SECONDS), remaining / 2, seconds))
        structure = self._open_list.next_structure(lambda: share.remaining > 0)
        self._seconds += share.elapsed
        self.found_first = self.found_first or structure
        return structure

    def record(self, found: Structure | None) -> SearchRecord:
        open_list, surrogate = self._open_list, self._guide.surrogate
        expanded = set(open_list.expanded)
        return SearchRecord(
            surrogate=self._guide.origin,
            surrogate_digest=surrogate.digest,
            estimate_of=surrogate.label,
            settings=asdict(open_list.settings),
            found=str(found) if found else None,
            cut_short=open_list.was_cut_short,
            seconds=self._seconds,
            weighed=tuple(Weighed(str(each), value, each in expanded) for each, value in open_list.weighed.items()),
        )


def sample_each(
    search: Search, trials: TrialLoop, space_of: SpaceFactory, new_optimizer: OptimizerFactory = Hyperopt
) -> Structure:
    """PIPER_X tries one pipeline of each structure, and returns the structure whose pipeline does best.

    With families, the surrogate's first choice is tuned for a while before that. Default parameters do no justice to a
    network, so by those alone a good first choice would often lose to a worse structure.
    """
    share = _SEARCH_SHARE
    if names_families(search.first):
        trials.optimize(new_optimizer(space_of(search.first), search.seed), _SHARE_FOR_THE_FIRST_CHOICE)
        share = _SHARE_FOR_OTHER_FAMILIES
    sampler = _OneOfEach(search, space_of)
    turn = Deadline(trials.deadline.budget * share)
    trials.optimize(sampler, share)
    trials.wait(until=lambda: sampler.has_all_results or (turn.remaining <= 0 and bool(trials.engine.journal.best)))
    return _structure_of_best_trial(trials, sampler.structures, search.first)


def optimize_each(
    search: Search, trials: TrialLoop, space_of: SpaceFactory, new_optimizer: OptimizerFactory
) -> Structure:
    """PIPER_Z optimizes each structure briefly, and returns the best. If the grammar runs out, that one gets the
    remaining time.
    """
    optimizers: dict[Structure, Optimizer] = {}
    structure: Structure | None = search.first
    while structure is not None:
        optimizers[structure] = new_optimizer(space_of(structure), search.seed + len(optimizers))
        trials.optimize(optimizers[structure], _SHARE_FOR_ONE_STRUCTURE)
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
    """Proposes one pipeline of each structure that the search finds.

    As in the paper it is a random one, unless the structure names families, whose defaults compare more fairly.
    """

    def __init__(self, search: Search, space_of: SpaceFactory) -> None:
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
