"""The default strategy, which divides the time among the sources of pipelines."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from random import Random

from piper_automl.engine.journal import Trial
from piper_automl.model.history import SearchRecord
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.optimizers.protocol import Optimizer, Proposal
from piper_automl.optimizers.space import Space
from piper_automl.search.auto import sources
from piper_automl.search.auto.allowance import Allowance
from piper_automl.search.auto.assembly import Assembly
from piper_automl.search.auto.order import Order
from piper_automl.search.auto.pool import Pool
from piper_automl.search.auto.prices import Prices
from piper_automl.search.auto.sources import Source
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.plan import Auto, Plan
from piper_automl.search.variants import Search
from piper_automl.surrogate.steps import Tried

# So many trials come from the portfolio before any other source has a turn.
_OPENING, _OPENING_BEFORE_AN_OPTIMIZER = 16, 2
_SHARE_TO_KILL_AT = 0.5
# A trial stops its rounds so early that the final fit can repeat them on all rows.
_SHARE_FOR_ROUNDS = 0.19
# Describing a table cannot be interrupted.
_SECONDS_TO_SEARCH = 2
_PATIENCE = 120
_SECONDS_OF_A_SHORT_TRIAL = 0.2
# A gain counts if it is this share of the loss, and this much evidence from all validation rows.
_LEAST_GAIN, _LEAST_EVIDENCE = 0.001, 1.5


class Strategy:
    def __init__(
        self, plan: Plan, auto: Auto, trials: TrialLoop, pool: Pool, prices: Prices, assembly: Assembly
    ) -> None:
        self._table, self._plan, self._auto = trials.engine.table, plan, auto
        self._trials, self._pool, self._prices = trials, pool, prices
        self._allowance = Allowance(trials, pool, prices)
        self._promotions = sources.Promotions(self._allowance, pool, plan.setup.catalogue, assembly.planned_refits)
        self._started, self._since_gain = len(trials.earlier), 0
        self._random = Random(plan.setup.seed + self._started)
        self._spent = dict.fromkeys(auto.shares, 0.0)
        self._loss_at_gain = math.inf
        self._running: dict[tuple[Pipeline, int | None], float] = {}
        self._search: Search | None = None
        for member in pool.members if trials.deadline.is_set else ():
            prices.learn(member.trial)
        self._has_optimizer = "optimizer" in auto.shares
        self._pipelines = auto.pipelines_for(self._table)
        self._order = Order(self._pipelines, len(auto.first_for(self._table)), prices, self._tried)
        catalogue = plan.setup.catalogue
        ideas: dict[str, Callable[[], Iterator[Pipeline]]] = {
            "portfolio": self._order,
            "tuning": partial(sources.variations, pool, catalogue, self._random),
            "deepening": partial(sources.deepenings, pool, catalogue),
            "stacking": partial(sources.stacks, pool, catalogue),
        }
        self._sources: dict[str, Optimizer] = {name: Source(self._allowance, each) for name, each in ideas.items()}

    def run(self) -> SearchRecord | None:
        for proposal in self._trials.repeat_inherited():
            self._note(proposal)
        # While the table is being described, the workers follow the portfolio.
        unguided = self._trials.engine.workers.count if self._trials.deadline.is_set else 1
        unguided = _OPENING_BEFORE_AN_OPTIMIZER if self._has_optimizer else unguided
        self._trials.fill(lambda: self._started < unguided and self._start_one())
        self._begin_search()
        self._trials.drive(self._start_one, self._absorb)
        return self._search.record(self._search.first) if self._search else None

    @property
    def _has_room(self) -> bool:
        """A trial that waits behind long ones was chosen without their results, and may find its time gone."""
        trials = self._trials
        must_wait = trials.engine.running >= trials.engine.workers.count and trials.deadline.is_set
        # A lone worker's first result says whether its second trial should be for rows.
        has_reason = self._pool.members or trials.engine.workers.count == 1
        return not (must_wait and has_reason and min(self._running.values()) > _SECONDS_OF_A_SHORT_TRIAL)

    def _tried(self) -> list[Tried]:
        weights = {member.trial.number: weight for member, weight in self._pool.weights.items()}
        ended = (each for each in self._trials.engine.journal.trials if each.status not in ("outdated", "timeout"))
        tried = [Tried(each.pipeline, each.loss, weights.get(each.number, 0)) for each in ended]
        return [*tried, *(Tried(pipeline) for pipeline, _ in self._running)]

    @property
    def _may_gain(self) -> bool:
        """A named optimizer is never cut short, since it may begin with hundreds of trials on small samples."""
        is_perfect = self._pool.loss <= _LEAST_EVIDENCE * self._pool.unit_of_evidence and self._started >= _OPENING
        return self._has_optimizer or (self._since_gain < _PATIENCE and not is_perfect)

    def _start_one(self) -> bool:
        if not self._has_room or not self._may_gain:
            return False
        if proposal := self._trials.start_next(self._promotions, math.inf):
            self._note(proposal)
            return True
        shares, timeout = self._auto.shares, _SHARE_TO_KILL_AT * self._trials.deadline.budget
        seconds = _SHARE_FOR_ROUNDS * self._trials.deadline.budget
        is_opening = self._started < (_OPENING_BEFORE_AN_OPTIMIZER if self._has_optimizer else _OPENING)
        most_owed_first = sorted(shares, key=lambda name: self._spent[name] / shares[name])
        for name in ["portfolio"] * is_opening + most_owed_first:
            if name in self._sources and (
                proposal := self._trials.start_next(self._sources[name], timeout, seconds=seconds)
            ):
                self._spent[name] += self._note(proposal) * (not is_opening)
                return True
        if self._started:
            return False
        least = self._allowance.least(list(self._pipelines))
        if has_started := self._trials.open_with(least.pipeline, least.rows):
            self._note(least)
        return has_started

    def _note(self, proposal: Proposal) -> float:
        self._started += 1
        self._trials.engine.hold(proposal.pipeline, proposal.rows)
        self._running[proposal.pipeline, proposal.rows] = price = self._prices.pay(proposal.pipeline, proposal.rows)
        return price

    def _absorb(self, trial: Trial) -> None:
        self._running.pop((trial.pipeline, trial.rows), None)
        if self._trials.deadline.is_set:
            self._prices.learn(trial)
        if trial.status == "ok":
            self._pool.add(trial)
        self._trials.engine.release(trial.pipeline, trial.rows)
        self._since_gain += 1
        loss = self._pool.loss
        if self._loss_at_gain - loss > max(_LEAST_GAIN * loss, _LEAST_EVIDENCE * self._pool.unit_of_evidence):
            self._loss_at_gain, self._since_gain = loss, 0

    def _begin_search(self) -> None:
        """In a process's first fit this costs nothing, since the workers are still importing their libraries."""
        setup, engine = self._plan.setup, self._trials.engine
        if self._trials.seconds_left >= _SECONDS_TO_SEARCH:
            guide, deadline = self._auto.guide, self._trials.deadline
            guidance = Guidance(guide.surrogate, engine, self._auto.portfolio.costs, deadline)
            self._search = search = Search(guide, guidance, setup.seed, deadline)
            self._order.follow(guidance)
            structures = chain([search.first], iter(search.next_structure, None))
            ideas = partial(sources.filled, structures, self._pool, engine, self._random)
            self._sources["search"] = Source(self._allowance, ideas)
        if self._has_optimizer:
            structure = self._search.first if self._search else simplest_structure(setup.catalogue)
            space = Space(structure, setup.catalogue, len(engine.largest_fold_plan().fitted), self._pipelines)
            self._sources["optimizer"] = self._plan.optimizer(space, setup.seed)
