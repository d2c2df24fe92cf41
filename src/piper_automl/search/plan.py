"""The estimator's parameters, checked and resolved."""

import math
from collections.abc import Callable, Sequence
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
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.rules import FAMILY_RULES, RULES
from piper_automl.grammar.structure import families_of, names_families
from piper_automl.operators.catalogues import CATALOGUES, built_in, catalogue_from
from piper_automl.operators.generators.entries import ENTRIES
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Pipeline, Step, require_fit_for_trials, simplest_structure
from piper_automl.search.best_first import VARIANTS, BestFirst
from piper_automl.search.optimizers.by_name import optimizer_from
from piper_automl.search.optimizers.space import OptimizerFactory
from piper_automl.surrogate.family_surrogate import FamilySurrogate, RandomRatings
from piper_automl.surrogate.loading import AnySurrogate, load_surrogate
from piper_automl.surrogate.portfolio.additions import opening_for
from piper_automl.surrogate.portfolio.loading import portfolio_for
from piper_automl.surrogate.portfolio.portfolio import Portfolio
from piper_automl.validation.folds import FoldPlan, plan_folds
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class Guide:
    """What a search for a structure needs."""

    settings: BestFirst
    surrogate: AnySurrogate
    origin: str


@dataclass(frozen=True)
class Auto:
    """What the default strategy needs."""

    guide: Guide
    portfolio: Portfolio
    problem: str
    catalogue: Catalogue
    max_members: int | None
    has_optimizer: bool

    @cached_property
    def digest(self) -> str | None:
        return self.portfolio.digest if self.portfolio.pipelines_for(0, self._ours) else None

    def first_for(self, table: Table) -> list[Pipeline]:
        """What no heuristic may put off: the user's own operators, and the opening on a huge table.

        If the catalogue allows nothing of the portfolio, each of its estimators stands in for that.
        """
        own = [each for each in self.catalogue.operators if each.name not in built_in(self.problem)]
        own += [] if self.digest else self.catalogue.for_symbol("e")
        return list(dict.fromkeys([*map(self._trying, own), *opening_for(len(table), self._ours)]))

    def pipelines_for(self, table: Table) -> tuple[Pipeline, ...]:
        """Those, what the catalogue allows of the portfolio, and the estimators that the user chose and this lacks."""
        learned = self.portfolio.pipelines_for(len(table), self._ours, table.encoder.blocks)
        pipelines = [*self.first_for(table), *learned]
        if self.catalogue.for_symbol("e") == self._default.for_symbol("e"):
            return tuple(dict.fromkeys(pipelines))
        known = {pipeline.steps[-1].operator for pipeline in pipelines}
        others = [each for each in self.catalogue.for_symbol("e") if each.name not in known]
        return tuple(dict.fromkeys([*pipelines, *map(self._trying, others)]))

    @property
    def _default(self) -> Catalogue:
        return CATALOGUES[self.problem]["default"]

    @cached_property
    def _ours(self) -> Catalogue:
        return Catalogue(tuple(each for each in self.catalogue.operators if each in self._default.operators))

    def _trying(self, operator: Operator) -> Pipeline:
        plain = Pipeline.at_defaults(simplest_structure(self.catalogue), self.catalogue)
        step = Step.of(operator.name, operator.defaults)
        return replace(plain, steps=(*plain.steps[:-1], step) if operator.symbol == "e" else (step, plain.steps[-1]))


@dataclass(frozen=True)
class Plan:
    """`strategy` is the structure to optimize, the means to find one, or the default strategy."""

    strategy: Structure | Guide | Auto
    optimizer: OptimizerFactory
    max_trials: int | None
    cv: Any
    setup: Setup
    time: Any
    holdout: float
    holdout_seed: int
    folder: RunFolder | None = None

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any], problem: str, seconds_left: float = math.inf) -> "Plan":
        search, structure, max_trials = parameters["search"], parameters["structure"], parameters["max_trials"]
        if max_trials is not None:
            require_integer("max_trials", max_trials, 1)
        elif parameters["time_budget"] is None:
            raise PiperError("With no time_budget, give max_trials, or the search would never end")
        if not isinstance(search, BestFirst):
            require_one_of("search", search, ("auto", *VARIANTS))
        catalogue = catalogue_from(parameters["operators"], problem)
        seed, workers = _seed(parameters["random_state"]), worker_count(parameters["n_jobs"])
        memory = memory_limit_from(parameters["memory_limit"])
        setup = Setup(catalogue, parameters["scoring"], seed, workers, memory_limit=memory)
        if parameters["max_members"] is not None:
            require_integer("max_members", parameters["max_members"], 1)
        strategy: Structure | Guide | Auto
        strategy = (
            _guide(search, parameters, catalogue, seconds_left) if structure is None else _fixed(structure, catalogue)
        )
        # The labels of structures with families are hyperopt's, and the paper's searches use ADMM.
        optimizer = optimizer_from(
            parameters["optimizer"], "hyperopt" if search == "auto" or _names_families(strategy) else "admm"
        )
        if search == "auto" and isinstance(strategy, Guide):
            has_optimizer = parameters["optimizer"] != "auto"
            portfolio = portfolio_for(problem, parameters["portfolio"], seconds_left)
            strategy = Auto(strategy, portfolio, problem, catalogue, parameters["max_members"], has_optimizer)
        # Every call in a run folder has to hold out the same rows.
        holdout_seed = 0 if parameters["run_dir"] and not isinstance(parameters["random_state"], Integral) else seed
        holdout = _checked_share(parameters["holdout"])
        return cls(strategy, optimizer, max_trials, parameters["cv"], setup, parameters["time"], holdout, holdout_seed)

    def for_table(self, table: Table) -> "Plan":
        """Without the operators that need a kind of column which it lacks."""
        catalogue = self.setup.catalogue.for_blocks(table.encoder.blocks)
        if any(each.kind == "entries" for each in table.encoder.blocks) and ENTRIES.name not in catalogue:
            warn(f"Only the sparse matrix's fullest columns are used. The operator {ENTRIES.name} would read them all")
        if isinstance(self.strategy, Structure) and (lacking := _families_lacking(self.strategy, catalogue)):
            usable = dict.fromkeys(each.family for each in catalogue.for_symbol("t"))
            raise PiperError(
                f"The structure {self.strategy} names {quoted(lacking)}, and the table has no column for that to read. "
                f"The transformers that apply to it are {quoted(usable)}"
            )
        strategy = replace(self.strategy, catalogue=catalogue) if isinstance(self.strategy, Auto) else self.strategy
        return replace(self, strategy=strategy, setup=replace(self.setup, catalogue=catalogue))

    def fold_plans(self, table: Table, suited: Callable[[], tuple[FoldPlan, ...]]) -> tuple[FoldPlan, ...]:
        """The run folder's, or else the user's, or else those that suit the table and the time."""
        planned = suited if self.cv is None else partial(plan_folds, table, self.cv, self.setup.seed)
        return self.folder.fold_plans(table, self.setup.seed, planned) if self.folder else planned()

    @property
    def guide(self) -> Guide | None:
        strategy = self.strategy.guide if isinstance(self.strategy, Auto) else self.strategy
        return strategy if isinstance(strategy, Guide) else None

    @property
    def names_families(self) -> bool:
        """Whether its one pipeline is optimized within a structure that names families."""
        return _names_families(self.strategy)

    @property
    def starts_on_samples(self) -> bool:
        return getattr(self.optimizer, "starts_on_samples", False)


def _names_families(strategy: Structure | Guide | Auto) -> bool:
    if not isinstance(strategy, Guide):
        return isinstance(strategy, Structure) and names_families(strategy)
    if isinstance(grammar := strategy.settings.grammar or (), str):
        return grammar == FAMILY_RULES
    return any(parse_term(rule, "Ndte").names_families for rule in grammar)


def _guide(search: BestFirst | str, parameters: dict[str, Any], catalogue: Catalogue, seconds_left: float) -> Guide:
    settings = search if isinstance(search, BestFirst) else BestFirst("piper" if search == "auto" else search)
    trusted = parameters["trusted"] or ()
    if not isinstance(trusted, list | tuple | set) or not all(isinstance(name, str) for name in trusted):
        raise PiperError(f"trusted must be a list of names such as 'my_heuristics.Cheapest'; got {trusted!r}")
    surrogate, origin = load_surrogate(parameters["surrogate"], seconds_left, trusted)
    return Guide(replace(settings, grammar=_grammar_for(settings, surrogate, catalogue)), surrogate, origin)


def _grammar_for(settings: BestFirst, surrogate: AnySurrogate, catalogue: Catalogue) -> str | Sequence[str]:
    # No surrogate knows the family of a user's own operator, so a search over families would never choose it.
    knows_families = (
        isinstance(surrogate, FamilySurrogate | RandomRatings) and catalogue.families.keys() <= FAMILIES.keys()
    )
    grammar = settings.grammar or (FAMILY_RULES if knows_families else "paper")
    if grammar == FAMILY_RULES or catalogue.for_symbol("t"):
        return grammar
    # With no `t` to close them, rules that open more places than they fill make a rollout all but endless.
    rules = RULES[grammar] if isinstance(grammar, str) else grammar
    shapes = {rule: parse_term(rule, "Ndte").text for rule in rules}
    kept = (rule for rule, shape in shapes.items() if "t" not in shape and shape.count("d") < 2)
    return tuple(dict.fromkeys(["N", *kept]))


def _fixed(structure: Structure | str, catalogue: Catalogue) -> Structure:
    fixed = structure if isinstance(structure, Structure) else Structure.parse(structure, catalogue.families)
    require_fit_for_trials(fixed)
    if fixed.count("t") and not catalogue.for_symbol("t"):
        raise PiperError(f"The structure {fixed} needs a transformer, and operators lists none")
    if lacking := _families_lacking(fixed, catalogue):
        raise PiperError(f"The structure {fixed} names {quoted(lacking)}, and operators lists none of that family")
    return fixed


def _families_lacking(structure: Structure, catalogue: Catalogue) -> list[str]:
    return [family for family in families_of(structure) if family and family not in catalogue.families]


def _checked_share(holdout: Any) -> float:
    if isinstance(holdout, bool) or not isinstance(holdout, Real) or not 0 <= float(holdout) <= 0.5:
        raise PiperError(f"holdout must be a share of the rows from 0 to 0.5; got {holdout!r}")
    return float(holdout)


def _seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**32:
        raise PiperError(f"random_state must be None, a RandomState or from 0 to 2**32 - 1; got {random_state!r}")
    return int(random_state)
