"""The default strategy, which keeps the workers on the frontier's best steps for as long as they may gain."""

import math

from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.model.history import SearchRecord
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.search.default_strategy.allowance import Allowance
from piper_automl.search.default_strategy.frontier import Frontier
from piper_automl.search.default_strategy.offspring import Offspring
from piper_automl.search.default_strategy.prices import Prices
from piper_automl.search.default_strategy.promotions import Promotions
from piper_automl.search.ensemble.assembly import Assembly
from piper_automl.search.ensemble.pool import Pool
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Optimizer, Proposal
from piper_automl.search.optimizers.space import Space
from piper_automl.search.paper_variants import Search
from piper_automl.search.plan import Auto, Plan
from piper_automl.surrogate.steps import Tried

# So many trials go to the portfolio before the table is described, and so before any optimizer that the user names.
_UNGUIDED, _SHARE_FOR_AN_OPTIMIZER = 2, 0.7
_SHARE_TO_KILL_AT = 0.5
# A trial stops its rounds so early that the final fit can repeat them on all rows.
_SHARE_FOR_ROUNDS, _SHARE_FOR_ROUNDS_OF_A_LONE_TRIAL = 0.19, 0.25
# Describing a table cannot be interrupted.
_SECONDS_TO_SEARCH = 2
_FEWEST_TRIALS, _PATIENCE = 16, 120
_SECONDS_OF_A_SHORT_TRIAL = 0.2
# A gain counts if it is this share of the loss, and this much evidence from all validation rows.
_LEAST_GAIN, _LEAST_EVIDENCE = 0.001, 1.5


class Strategy:
    """`choices` says why each trial that has ended was tried, and what it gained."""

    def __init__(
        self, plan: Plan, auto: Auto, trials: TrialLoop, pool: Pool, prices: Prices, assembly: Assembly
    ) -> None:
        earlier = trials.engine.folder.choices if trials.engine.folder else {}
        self.choices = {each.number: earlier[each.number] for each in trials.earlier if each.number in earlier}
        self._table, self._plan, self._auto = trials.engine.table, plan, auto
        self._trials, self._pool, self._prices, self._assembly = trials, pool, prices, assembly
        self._allowance = Allowance(trials, pool, prices)
        self._promotions = Promotions(self._allowance, pool, trials.engine, assembly.planned_refits)
        self._started, self._since_gain, self._loss_at_gain = len(trials.earlier), 0, math.inf
        self._running: dict[tuple[Pipeline, int | None], tuple[float, str]] = {}
        self._optimizer: Optimizer | None = None
        self._owed_to_optimizer = 0.0
        for member in pool.members if trials.deadline.is_set else ():
            prices.learn(member.trial)
        self._pipelines, first = auto.pipelines_for(self._table), auto.first_for(self._table)
        self._offspring = Offspring(trials, pool, plan.setup.seed + self._started)
        rest = self._pipelines[len(first) :]
        self._frontier = Frontier(first, rest, self._offspring, self._allowance, prices, self._tried)

    def run(self) -> SearchRecord | None:
        for proposal in self._trials.repeat_inherited():
            self._note(proposal, "earlier call")
        # While the table is being described, the workers follow the portfolio.
        unguided = max(_UNGUIDED, self._trials.engine.workers.count if self._trials.deadline.is_set else 0)
        self._trials.fill(lambda: self._started < unguided and self._start_one())
        search = self._begin_search()
        self._trials.drive(self._start_one, self._absorb)
        return search.record(search.found_first) if search else None

    @property
    def _has_room(self) -> bool:
        """A trial that waits behind long ones was chosen without their results, and may find its time gone."""
        trials = self._trials
        must_wait = trials.engine.running >= trials.engine.workers.count and trials.deadline.is_set
        # A lone worker's first result says whether its second trial should be for rows.
        has_reason = self._pool.members or trials.engine.workers.count == 1
        return not (must_wait and has_reason and min(self._running.values())[0] > _SECONDS_OF_A_SHORT_TRIAL)

    def _tried(self) -> list[Tried]:
        weights = {member.trial.number: weight for member, weight in self._pool.weights.items()}
        ended = (each for each in self._trials.engine.journal.trials if each.status not in ("outdated", "timeout"))
        tried = [Tried(each.pipeline, each.loss, weights.get(each.number, 0)) for each in ended]
        return [*tried, *(Tried(pipeline) for pipeline, _ in self._running)]

    @property
    def _may_gain(self) -> bool:
        """A named optimizer is never cut short, since it may begin with hundreds of trials on small samples."""
        is_perfect = self._pool.loss <= _LEAST_EVIDENCE * self._pool.unit_of_evidence
        is_done = self._since_gain >= _PATIENCE or (is_perfect and self._started >= _FEWEST_TRIALS)
        return self._auto.has_optimizer or not is_done

    def _start_one(self) -> bool:
        trials = self._trials
        if not self._has_room or not self._may_gain:
            return False
        if proposal := trials.start_next(self._promotions, math.inf):
            self._note(proposal, "promotion")
            self._assembly.make_way(is_promoting=True)
            return True
        timeout = trials.share_of_time(_SHARE_TO_KILL_AT, 1) * trials.deadline.budget
        seconds = trials.share_of_time(_SHARE_FOR_ROUNDS, _SHARE_FOR_ROUNDS_OF_A_LONE_TRIAL) * trials.deadline.budget
        sources = [self._optimizer, self._frontier][:: 1 if self._owed_to_optimizer >= 0 else -1]
        for source in filter(None, sources):
            if proposal := trials.start_next(source, timeout, seconds=seconds):
                is_own = source is self._optimizer
                price = self._note(proposal, "optimizer" if is_own else self._frontier.taken[proposal.pipeline].origin)
                self._owed_to_optimizer += price * (_SHARE_FOR_AN_OPTIMIZER - is_own)
                return True
        if self._pool.members or trials.engine.running:
            return False
        tried = {each.pipeline for each in trials.engine.journal.trials if each.status != "outdated"}
        if not (untried := [each for each in self._pipelines if each not in tried]):
            return False
        least = self._allowance.least(untried)
        if has_started := trials.open_with(least.pipeline, least.rows):
            self._note(least, "opening")
        return has_started

    def _note(self, proposal: Proposal, origin: str) -> float:
        self._started += 1
        self._trials.engine.hold(proposal.pipeline, proposal.rows)
        price = self._prices.pay(proposal.pipeline, proposal.rows)
        self._running[proposal.pipeline, proposal.rows] = price, origin
        return price

    def _absorb(self, trial: Trial) -> None:
        _, origin = self._running.pop((trial.pipeline, trial.rows))
        if all(each != "promotion" for _, each in self._running.values()):
            self._assembly.make_way(is_promoting=False)
        if self._trials.deadline.is_set:
            self._prices.learn(trial)
        gain = self._pool.add(trial) if trial.status == "ok" else 0
        taken = self._frontier.taken.get(trial.pipeline)
        expected = taken.expected_gain if taken and taken.origin == origin else None
        choice = self.choices.setdefault(trial.number, TrialReason(trial.number, origin, expected, gain))
        if self._trials.engine.folder:
            self._trials.engine.folder.explain(choice)
        self._trials.engine.release(trial.pipeline, trial.rows)
        self._since_gain += 1
        loss = self._pool.loss
        if self._loss_at_gain - loss > max(_LEAST_GAIN * loss, _LEAST_EVIDENCE * self._pool.unit_of_evidence):
            self._loss_at_gain, self._since_gain = loss, 0

    def _begin_search(self) -> Search | None:
        """In a process's first fit this costs nothing, since the workers are still importing their libraries."""
        setup, engine, search = self._plan.setup, self._trials.engine, None
        if self._trials.seconds_left >= _SECONDS_TO_SEARCH:
            guide, deadline = self._auto.guide, self._trials.deadline
            guidance = Guidance(guide.surrogate, engine, self._auto.portfolio.costs, deadline)
            self._offspring.search = search = Search(guide, guidance, setup.seed, deadline)
            self._frontier.follow(guidance)
        if self._auto.has_optimizer:
            structure = search.first if search else simplest_structure(setup.catalogue)
            space = Space(structure, setup.catalogue, len(engine.largest_fold_plan().fitted), self._pipelines)
            self._optimizer = self._plan.optimizer(space, setup.seed)
        return search
