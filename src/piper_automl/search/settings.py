"""The parameters of an estimator that concern the search, checked and resolved."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from piper_automl.engine.processes.memory import memory_limit_from
from piper_automl.engine.processes.workers import worker_count
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.setup import Setup
from piper_automl.errors import PiperError, quoted, require_integer, require_one_of, warn
from piper_automl.grammar import Structure
from piper_automl.grammar.families import HISTORY
from piper_automl.grammar.history import without_history
from piper_automl.grammar.structure import families_of, names_families
from piper_automl.operators.catalogues import CATALOGUES, catalogue_from
from piper_automl.operators.generators.entries import ENTRIES
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import require_fit_for_trials
from piper_automl.search.best_first import VARIANTS, BestFirst
from piper_automl.search.grammar_choice import grammar_for, grammar_names_families
from piper_automl.search.optimizers.by_name import optimizer_from
from piper_automl.search.optimizers.space import OptimizerFactory
from piper_automl.surrogate.by_name import AnySurrogate, SurrogateOrigin, load_surrogate
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.surrogate.portfolio.portfolio import Portfolio
from piper_automl.tables.features import Kind
from piper_automl.validation.folds import FoldPlan, plan_folds
from piper_automl.validation.table import Table

# A larger holdout would leave fewer rows to learn from than to test on.
_LARGEST_HOLDOUT = 0.5


@dataclass(frozen=True)
class StructureSearchSettings:
    """The settings of a search over structures. `origin` says where the surrogate was loaded from."""

    settings: BestFirst
    surrogate: AnySurrogate
    origin: SurrogateOrigin


@dataclass(frozen=True)
class DefaultStrategySettings:
    """The settings of the default strategy. `has_optimizer` says whether the user has named an optimizer."""

    structure_search: StructureSearchSettings
    portfolio: Portfolio
    problem: str
    catalogue: Catalogue
    max_members: int | None
    has_optimizer: bool

    @cached_property
    def default_operators(self) -> Catalogue:
        """Those of the catalogue's operators that a portfolio can name."""
        default = CATALOGUES[self.problem]["default"]
        namesakes = (each for each in self.catalogue.operators if each.name in default)
        # One may have lost parameters that have no effect on the table.
        return Catalogue(tuple(each for each in namesakes if replace(default[each.name], ranges=each.ranges) == each))

    @cached_property
    def digest(self) -> str | None:
        """The portfolio's digest, or None if the catalogue allows none of its pipelines."""
        is_of_use = any(suited(each, self.default_operators) for each in self.portfolio.order_for(0, ()))
        return self.portfolio.digest if is_of_use else None


@dataclass(frozen=True)
class SearchSettings:
    """`strategy` is the structure to optimize, the means to find one, or the default strategy."""

    strategy: Structure | StructureSearchSettings | DefaultStrategySettings
    optimizer: OptimizerFactory
    max_trials: int | None
    cv: Any
    setup: Setup
    time: Any
    holdout: float
    holdout_seed: int
    gap: Any = None
    folder: RunFolder | None = None

    @classmethod
    def from_parameters(
        cls, parameters: dict[str, Any], problem: str, seconds_left: float = math.inf, has_related_tables: bool = False
    ) -> "SearchSettings":
        """Check an estimator's parameters. Loading from a registry may take up to `seconds_left`."""
        search = parameters["search"]
        max_trials = parameters["max_trials"]
        if max_trials is not None:
            require_integer("max_trials", max_trials, 1)
        elif parameters["time_budget"] is None:
            raise PiperError("With no time_budget, give max_trials, or the search would never end")
        if not isinstance(search, BestFirst):
            require_one_of("search", search, ("auto", *VARIANTS))
        catalogue = catalogue_from(parameters["operators"], problem)
        seed = seed_from(parameters["random_state"])
        workers = worker_count(parameters["n_jobs"])
        memory = memory_limit_from(parameters["memory_limit"])
        setup = Setup(catalogue, parameters["scoring"], seed, workers, memory_limit=memory)
        if parameters["max_members"] is not None:
            require_integer("max_members", parameters["max_members"], 1)
        strategy: Structure | StructureSearchSettings | DefaultStrategySettings
        if parameters["structure"] is None:
            strategy = _structure_search(search, parameters, catalogue, seconds_left)
        else:
            strategy = _fixed(parameters["structure"], catalogue, has_related_tables)
        # The labels of structures with families are hyperopt's, and the paper's searches use ADMM.
        usual_optimizer = "hyperopt" if search == "auto" or _names_families(strategy) else "admm"
        optimizer = optimizer_from(parameters["optimizer"], usual_optimizer)
        if search == "auto" and isinstance(strategy, StructureSearchSettings):
            has_optimizer = parameters["optimizer"] != "auto"
            portfolio = portfolio_for(problem, parameters["portfolio"], seconds_left)
            strategy = DefaultStrategySettings(
                strategy, portfolio, problem, catalogue, parameters["max_members"], has_optimizer
            )
        # Every call in a run folder has to hold out the same rows.
        holdout_seed = 0 if parameters["run_dir"] and not isinstance(parameters["random_state"], Integral) else seed
        holdout = _checked_share(parameters["holdout"])
        return cls(
            strategy,
            optimizer,
            max_trials,
            parameters["cv"],
            setup,
            parameters["time"],
            holdout,
            holdout_seed,
            parameters["gap"],
        )

    def for_table(self, table: Table) -> "SearchSettings":
        """Leave out the operators that need a kind of column which the table lacks, or that cannot obey it."""
        catalogue = self.setup.catalogue.for_blocks(table.encoder.blocks)
        self._tell_of_unfit_learners(table, catalogue)
        if any(each.kind == Kind.ENTRIES for each in table.encoder.blocks) and ENTRIES.name not in catalogue:
            warn(f"Only the sparse matrix's fullest columns are used. The operator {ENTRIES.name} would read them all")
        if isinstance(self.strategy, Structure) and (lacking := _families_lacking(self.strategy, catalogue)):
            usable = dict.fromkeys(each.family for each in catalogue.for_symbol("t"))
            raise PiperError(
                f"The structure {self.strategy} names {quoted(lacking)}, and the table has no column for that to read. "
                f"The transformers that apply to it are {quoted(usable)}"
            )
        strategy = (
            replace(self.strategy, catalogue=catalogue)
            if isinstance(self.strategy, DefaultStrategySettings)
            else self.strategy
        )
        return replace(self, strategy=strategy, setup=replace(self.setup, catalogue=catalogue))

    def _tell_of_unfit_learners(self, table: Table, left: Catalogue) -> None:
        """Raise an error if the search cannot do without those that the constraints rule out."""
        given = self.setup.catalogue
        blocks = table.encoder.blocks
        unfit = [each for each in given.for_symbol("e") if each.why_unfit_for(blocks)]
        if not unfit:
            return
        ours = CATALOGUES[table.problem.name]["default"]
        able = quoted(each.name for each in ours.for_blocks(blocks).for_symbol("e"))
        lacking = _families_lacking(self.strategy, left) if isinstance(self.strategy, Structure) else []
        named = [each for each in unfit if each.family in lacking or not left.for_symbol("e")]
        if named:
            names = quoted(each.name for each in named)
            raise PiperError(f"{names} {named[0].why_unfit_for(blocks)}. Of the default operators, these can: {able}")
        chose_all_ours = all(each in given.operators for each in ours.for_symbol("e"))
        if chosen := [each for each in unfit if not (chose_all_ours and each in ours.operators)]:
            names = quoted(each.name for each in chosen)
            warn(f"These learners are left out, since each {chosen[0].why_unfit_for(blocks)}: {names}")

    def fold_plans(self, table: Table, choose: Callable[[], tuple[FoldPlan, ...]]) -> tuple[FoldPlan, ...]:
        """Return the run folder's folds, or else the user's, or else those that suit the table and the time."""
        planned = choose if self.cv is None else partial(plan_folds, table, self.cv, self.setup.seed)
        return self.folder.fold_plans(table, self.setup.seed, planned) if self.folder else planned()

    @property
    def structure_search(self) -> StructureSearchSettings | None:
        strategy = (
            self.strategy.structure_search if isinstance(self.strategy, DefaultStrategySettings) else self.strategy
        )
        return strategy if isinstance(strategy, StructureSearchSettings) else None

    @property
    def names_families(self) -> bool:
        """Whether one pipeline is optimized, within a structure that names families."""
        return _names_families(self.strategy)

    @property
    def starts_on_samples(self) -> bool:
        return getattr(self.optimizer, "starts_on_samples", False)


def _names_families(strategy: Structure | StructureSearchSettings | DefaultStrategySettings) -> bool:
    if isinstance(strategy, StructureSearchSettings):
        return grammar_names_families(strategy.settings.grammar)
    return isinstance(strategy, Structure) and names_families(strategy)


def _structure_search(
    search: BestFirst | str, parameters: dict[str, Any], catalogue: Catalogue, seconds_left: float
) -> StructureSearchSettings:
    settings = search if isinstance(search, BestFirst) else BestFirst("piper" if search == "auto" else search)
    trusted = parameters["trusted"] or ()
    if not isinstance(trusted, list | tuple | set) or not all(isinstance(name, str) for name in trusted):
        raise PiperError(f"trusted must be a list of names such as 'my_heuristics.Cheapest'; got {trusted!r}")
    surrogate, origin = load_surrogate(parameters["surrogate"], seconds_left, trusted)
    return StructureSearchSettings(
        replace(settings, grammar=grammar_for(settings.grammar, surrogate, catalogue)), surrogate, origin
    )


def _fixed(structure: Structure | str, catalogue: Catalogue, has_related_tables: bool) -> Structure:
    fixed = structure if isinstance(structure, Structure) else Structure.parse(structure, catalogue.families)
    if fixed.count(HISTORY) and not has_related_tables:
        raise PiperError(f"The structure {fixed} names 'history', which needs related tables. Give them as related")
    fixed = without_history(fixed)
    require_fit_for_trials(fixed)
    if fixed.count("t") and not catalogue.for_symbol("t"):
        raise PiperError(f"The structure {fixed} needs a transformer, and operators lists none")
    if lacking := _families_lacking(fixed, catalogue):
        raise PiperError(f"The structure {fixed} names {quoted(lacking)}, and operators lists none of that family")
    return fixed


def _families_lacking(structure: Structure, catalogue: Catalogue) -> list[str]:
    return [family for family in families_of(structure) if family and family not in catalogue.families]


def _checked_share(holdout: Any) -> float:
    if isinstance(holdout, bool) or not isinstance(holdout, Real) or not 0 <= float(holdout) <= _LARGEST_HOLDOUT:
        raise PiperError(f"holdout must be a share of the rows from 0 to {_LARGEST_HOLDOUT}; got {holdout!r}")
    return float(holdout)


def seed_from(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise PiperError(f"random_state must be None, a RandomState or from 0 to 2**32 - 1; got {random_state!r}")
    return int(random_state)
