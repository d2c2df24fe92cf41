"""A best-first search over structures on one table, within the time budget."""

import math
from dataclasses import asdict

from piper_automl.grammar import Structure
from piper_automl.model.history import RatedStructure, SearchRecord
from piper_automl.search.best_first import OpenList
from piper_automl.search.budget import TimeBudget
from piper_automl.search.guidance import Guidance
from piper_automl.search.settings import StructureSearchSettings


class StructureSearch:
    """It hands out structures, the most promising first, and keeps a record of how it found them."""

    def __init__(self, settings: StructureSearchSettings, guidance: Guidance, seed: int, budget: TimeBudget) -> None:
        started = budget.deadline.elapsed
        self.seed = seed
        self.found_first: Structure | None = None
        self._settings = settings
        self._budget = budget
        self._open_list = OpenList(settings.settings, guidance.of_structures(), seed, guidance.catalogue.families)
        self._seconds = budget.deadline.elapsed - started

    @property
    def first(self) -> Structure:
        found = self.found_first or self.next_structure()
        assert found is not None
        return found

    def next_structure(self, seconds: float = math.inf, expansions: float = math.inf) -> Structure | None:
        """Search for at most so many seconds, and until so many structures have been expanded in all.

        If either limit stops it, it returns the best completion that it has rated. It returns None once the grammar has
        no more structures.
        """
        limit = self._budget.deadline.within(min(self._budget.seconds_for_structure_search, seconds))
        expanded = self._open_list.expanded
        structure = self._open_list.next_structure(lambda: limit.remaining > 0 and len(expanded) < expansions)
        self._seconds += limit.elapsed
        self.found_first = self.found_first or structure
        return structure

    def record(self, found: Structure | None) -> SearchRecord:
        open_list = self._open_list
        surrogate = self._settings.surrogate
        origin = self._settings.origin
        expanded = set(open_list.expanded)
        return SearchRecord(
            surrogate=str(origin),
            surrogate_address=origin.address,
            surrogate_version=origin.version,
            surrogate_digest=surrogate.digest,
            estimate_of=surrogate.label,
            settings=asdict(open_list.settings),
            found=str(found) if found else None,
            cut_short=open_list.was_cut_short,
            seconds=self._seconds,
            weighed=tuple(
                RatedStructure(str(each), value, each in expanded) for each, value in open_list.weighed.items()
            ),
        )
