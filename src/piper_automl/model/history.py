"""How a model was found: the search for its structure, and the trials."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from piper_automl.engine.journal import Journal, Trial, TrialReason
from piper_automl.grammar.history import with_history
from piper_automl.grammar.structure import Structure
from piper_automl.operators.catalogues import structure_in_families
from piper_automl.operators.pipeline import Pipeline


@dataclass(frozen=True)
class RatedStructure:
    """A structure whose score the search estimated. A `d` in it is a place that was still open."""

    structure: str
    estimate: float
    expanded: bool


@dataclass(frozen=True)
class SurrogateInUse:
    """The surrogate that guided a search. Only one from a registry has a `version`."""

    address: str
    version: int | None
    digest: str


@dataclass(frozen=True)
class SearchRecord:
    """The search for a structure. The fields' names are the keys of `search` in `piper show --json`.

    `surrogate` describes the surrogate for people. `found` is None if the default strategy ended before it wanted a
    new structure.
    """

    surrogate: str
    surrogate_digest: str
    estimate_of: str
    settings: dict[str, Any]
    found: str | None
    cut_short: bool
    seconds: float
    weighed: tuple[RatedStructure, ...]
    surrogate_address: str
    surrogate_version: int | None

    @property
    def surrogate_in_use(self) -> SurrogateInUse:
        return SurrogateInUse(self.surrogate_address, self.surrogate_version, self.surrogate_digest)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "SearchRecord":
        return replace(cls(**data), weighed=tuple(RatedStructure(**each) for each in data["weighed"]))


@dataclass(frozen=True)
class History:
    """The trials of a fit. It stays as it is when the model is refitted or compacted.

    `search` is None if the structure was given, or if there was no time to search. Under the default strategy,
    `portfolio` is the digest of the portfolio, and `choices` say why each trial was run.
    """

    seed: int
    seconds: float
    search: SearchRecord | None
    trials: tuple[Trial, ...]
    best_trial: int
    portfolio: str | None = None
    choices: tuple[TrialReason, ...] = ()
    names_families: bool = False
    has_related_tables: bool = False

    def trial(self, number: int) -> Trial:
        return {trial.number: trial for trial in self.trials}[number]

    @property
    def best(self) -> Trial:
        """The trial that the search chose."""
        return self.trial(self.best_trial)

    @property
    def best_first(self) -> list[Trial]:
        return sorted(self.trials, key=lambda trial: (trial.number != self.best_trial, trial.rank))

    @property
    def trials_with_reasons(self) -> list[tuple[TrialReason, Trial]]:
        by_number = {trial.number: trial for trial in self.trials}
        return [(choice, by_number[choice.trial]) for choice in self.choices if choice.trial in by_number]

    def structure_of(self, pipeline: Pipeline) -> str:
        """Write it in the notation that the fit was given or searched in: with families, or else in the paper's."""
        return self.families_of(pipeline) if self.names_families else self._written(pipeline.structure)

    def families_of(self, pipeline: Pipeline) -> str:
        return self._written(structure_in_families(pipeline))

    def _written(self, structure: Structure) -> str:
        return str(with_history(structure) if self.has_related_tables else structure)

    def best_so_far(self) -> Iterator[tuple[int, Trial, Trial]]:
        """From the first score on, yield how many trials had ended, the last of them, and the best."""
        journal = Journal()
        for count, trial in enumerate(sorted(self.trials, key=lambda trial: trial.elapsed), start=1):
            journal.record(trial)
            if journal.best:
                yield count, trial, journal.best

    def as_data(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "seconds": self.seconds,
            "search": self.search and asdict(self.search),
            "trials": [trial.as_data() for trial in self.trials],
            "best_trial": self.best_trial,
            "portfolio": self.portfolio,
            "choices": [asdict(choice) for choice in self.choices],
            "names_families": self.names_families,
            "has_related_tables": self.has_related_tables,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "History":
        return replace(
            cls(**data),
            search=data["search"] and SearchRecord.from_data(data["search"]),
            trials=tuple(map(Trial.from_data, data["trials"])),
            choices=tuple(TrialReason(**each) for each in data["choices"]),
        )
