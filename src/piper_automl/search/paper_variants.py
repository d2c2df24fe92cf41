"""How PIPER, PIPER_X and PIPER_Z divide a budget between finding structures and optimizing them."""

import math
import time
from collections.abc import Callable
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
from piper_automl.search.plan import Guide
from piper_automl.utils.deadline import Deadline

# The paper's shares of the budget: for the search, and for each structure of PIPER_Z.
_SEARCH_SHARE = 1 / 12
_SHARE_FOR_ONE_STRUCTURE = 1 / 24
# Within a family, tuning gains less than the right family does, so PIPER_X spends longer on comparing them.
_SHARE_TO_COMPARE_FAMILIES = 0.4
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


def sample_each(search: Search, trials: TrialLoop, space_of: SpaceFactory) -> Structure:
    """PIPER_X tries one pipeline of each structure, and returns the structure whose pipeline does best."""
    share = _SHARE_TO_COMPARE_FAMILIES if names_families(search.first) else _SEARCH_SHARE
    sampler, turn = _OneOfEach(search, space_of), Deadline(trials.deadline.budget * share)
    trials.optimize(sampler, share)
    trials.wait(until=lambda: len(sampler.losses) == sampler.asked or (turn.remaining <= 0 and sampler.has_a_score))
    return min(sampler.losses, key=sampler.losses.__getitem__, default=search.first)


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

    def best() -> Structure:
        trial = trials.engine.journal.best
        return next((each for each in optimizers if trial and _is_of(trial.pipeline, each)), search.first)

    trials.wait()
    trials.optimize(optimizers[best()])
    trials.wait()
    return best()


def _is_of(pipeline: Pipeline, structure: Structure) -> bool:
    pairs = zip(pipeline.steps, families_of(structure), strict=False)
    is_within = all(family in (None, family_of(step.operator)) for step, family in pairs)
    return pipeline.structure == structure.shape and is_within


class _OneOfEach:
    """Proposes one pipeline of each structure that the search finds.

    As in the paper it is a random one, unless the structure names families, whose defaults compare more fairly.
    """

    def __init__(self, search: Search, space_of: SpaceFactory) -> None:
        self.asked = 0
        self.losses: dict[Structure, float] = {}
        self._structures: dict[Proposal, Structure] = {}
        self._search = search
        self._space_of = space_of

    @property
    def has_a_score(self) -> bool:
        return min(self.losses.values(), default=math.inf) < math.inf

    def ask(self) -> Proposal | None:
        structure = self._search.next_structure() if self.asked else self._search.first
        if structure is None:
            return None
        space = self._space_of(structure)
        self.asked += 1
        proposal = space.proposal(space.openings[0] if space.openings else space.draw(self._search.seed, self.asked))
        self._structures[proposal] = structure
        return proposal

    def tell(self, proposal: Proposal, result: Result) -> None:
        self.losses[self._structures[proposal]] = result.loss
