"""How a model was found."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from piper_automl.engine.journal import Journal, Trial, TrialReason
from piper_automl.operators.catalogues import structure_in_families
from piper_automl.problems.by_name import assessment_from
from piper_automl.problems.problem import Problem
from piper_automl.problems.scoring import Assessment
from piper_automl.validation.splitting import Splitting


@dataclass(frozen=True)
class Weighed:
    """A structure that the search estimated. A `d` in it is a place that was still open."""

    structure: str
    estimate: float
    expanded: bool


@dataclass(frozen=True)
class SurrogateInUse:
    """Only one from a registry has a `version`."""

    address: str
    version: int | None
    digest: str


@dataclass(frozen=True)
class SearchRecord:
    """Nothing was `found` if the default strategy ended before it wanted a new structure."""

    surrogate: str
    surrogate_digest: str
    estimate_of: str
    settings: dict[str, Any]
    found: str | None
    cut_short: bool
    seconds: float
    weighed: tuple[Weighed, ...]

    @property
    def guide(self) -> SurrogateInUse:
        """`surrogate` is the address, and then in brackets its version or where it came from."""
        if not (parts := re.fullmatch(r"(?s)(.*) \((?:version (\d+)|[^()]*)\)", self.surrogate)):
            return SurrogateInUse(self.surrogate, None, self.surrogate_digest)
        return SurrogateInUse(parts[1], int(parts[2]) if parts[2] else None, self.surrogate_digest)


@dataclass(frozen=True)
class ForwardCheck:
    """How pipelines that were validated on shuffled rows did on the latest rows by a `column` of dates.

    They were fitted on `trained_on` earlier rows for that. `assessment` is None if they could not be, as time ran out.
    """

    column: str
    assessment: Assessment | None = None
    trained_on: int = 0
    is_clearly_worse: bool = False


@dataclass(frozen=True)
class History:
    """`search` is None if the structure was given, or if there was no time to search.

    Under the default strategy, `members` has the number and weight of each trial in the model, the heaviest first, and
    `portfolio` is the digest of the portfolio. `validation` is how the chosen trial did on the rows that chose it.
    `splitting` says how those were found, in so many `folds`. A file of format 5 or earlier does not have it.
    """

    rows: int
    seed: int
    seconds: float
    search: SearchRecord | None
    trials: tuple[Trial, ...]
    best_trial: int
    members: tuple[tuple[int, float], ...] = ()
    portfolio: str | None = None
    validation: Assessment | None = None
    choices: tuple[TrialReason, ...] = ()
    splitting: Splitting | None = None
    folds: int = 0
    forward_check: ForwardCheck | None = None
    names_families: bool = False

    @property
    def best(self) -> Trial:
        return next(trial for trial in self.trials if trial.number == self.best_trial)

    @property
    def searched(self) -> list[Trial]:
        """Without those that only stand for a refitted or compact model and its members."""
        return [trial for trial in self.trials if trial.status != "outdated" or trial.seconds]

    @property
    def weighted_members(self) -> list[tuple[Trial, float]]:
        by_number = {trial.number: trial for trial in self.trials}
        return [(by_number[number], weight) for number, weight in self.members] or [(self.best, 1.0)]

    @property
    def chosen(self) -> list[tuple[TrialReason, Trial]]:
        by_number = {trial.number: trial for trial in self.trials}
        return [(choice, by_number[choice.trial]) for choice in self.choices if choice.trial in by_number]

    def structure_of(self, trial: Trial) -> str:
        """In the notation that the fit was given or searched in: with families, or else in the paper's."""
        return str(structure_in_families(trial.pipeline) if self.names_families else trial.pipeline.structure)

    def best_so_far(self) -> Iterator[tuple[int, Trial, Trial]]:
        """From the first score on: how many trials had ended, the last of them, and the best."""
        journal = Journal()
        for count, trial in enumerate(sorted(self.trials, key=lambda trial: trial.elapsed), start=1):
            journal.record(trial)
            if journal.best:
                yield count, trial, journal.best

    def leaderboard(self, problem: Problem) -> pd.DataFrame:
        weights = {trial.number: weight for trial, weight in self.weighted_members}
        choices = {each.trial: vars(each) for each in self.choices}
        rows = [
            {
                "trial": trial.number,
                "score": trial.score,
                problem.loss_name: None if trial.loss is None else problem.in_users_unit(trial.loss),
                "structure": self.structure_of(trial),
                "pipeline": str(trial.pipeline),
                "status": trial.status,
                "reason": trial.reason,
                "seconds": trial.seconds,
                "elapsed": trial.elapsed,
                "sample_rows": trial.rows,
                "weight": weights.get(trial.number, 0.0),
                **{key: choices.get(trial.number, {}).get(key) for key in ("origin", "expected_gain", "gain")},
            }
            for trial in sorted(self.trials, key=lambda trial: (trial.number != self.best_trial, trial.rank))
        ]
        return pd.DataFrame(rows)

    def as_data(self) -> dict[str, Any]:
        search = asdict(self.search) if self.search else None
        trials, validation = [trial.as_data() for trial in self.trials], self.validation and vars(self.validation)
        choices = list(map(vars, self.choices))
        parts = {"search": search, "trials": trials, "validation": validation, "choices": choices}
        records = {name: (record := getattr(self, name)) and asdict(record) for name in ("splitting", "forward_check")}
        return vars(self) | parts | records

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "History":
        search = data["search"]
        if search:
            search = SearchRecord(**search | {"weighed": tuple(Weighed(**each) for each in search["weighed"])})
        trials = tuple(map(Trial.from_data, data["trials"]))
        members = tuple((number, weight) for number, weight in data.get("members", ()))
        validation = assessment_from(data.get("validation"))
        choices = tuple(TrialReason(**each) for each in data.get("choices", ()))
        parts = {"search": search, "trials": trials, "members": members, "validation": validation, "choices": choices}
        if splitting := data.get("splitting"):
            parts["splitting"] = Splitting(**splitting | {"series": tuple(splitting["series"])})
        if check := data.get("forward_check"):
            parts["forward_check"] = ForwardCheck(**check | {"assessment": assessment_from(check["assessment"])})
        return cls(**data | parts)
