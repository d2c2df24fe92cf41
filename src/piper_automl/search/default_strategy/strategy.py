"""The default strategy, which keeps the workers on the most promising pipelines for as long as they may gain."""

import math
from dataclasses import replace
from typing import NamedTuple

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.engine.status import Status
from piper_automl.model.history import SearchRecord
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.search.budget import TimeBudget, TrialKind
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.default_strategy.frontier import Frontier
from piper_automl.search.default_strategy.opening import Opening
from piper_automl.search.default_strategy.origins import Origin
from piper_automl.search.default_strategy.promotions import Promotions
from piper_automl.search.default_strategy.sample_sizes import SampleSizes
from piper_automl.search.default_strategy.variations import Variations
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.search.ensemble.final_fit import FinalFit
from piper_automl.search.ensemble.pool import Pool
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Optimizer, Proposal
from piper_automl.search.optimizers.space import Space
from piper_automl.search.settings import DefaultStrategySettings, SearchSettings
from piper_automl.search.structure_search import StructureSearch
from piper_automl.surrogate.steps import StartedTrial

# The blend counts as a trial, and it takes two others to make one.
_FEWEST_TRIALS_TO_BLEND = 3
# Describing a table cannot be interrupted, so it is left out if less time than this remains.
_SECONDS_TO_DESCRIBE = 2
# The search ends after this many trials without a gain, which is most of the portfolio.
_PATIENCE = 120
# It also ends once validation is perfect, but only after this many trials, so that the ensemble is varied.
_FEWEST_TRIALS = 16
# A gain counts if it is this share of the loss, and this much evidence from all validation rows. Less may be chance.
_LEAST_GAIN = 0.001
_LEAST_EVIDENCE = 1.5
# A trial may wait for a worker only behind one that is shorter than this, where an idle worker would cost the most.
_SECONDS_OF_A_SHORT_TRIAL = 0.2


def find_ensemble(
    engine: Engine, settings: SearchSettings, budget: TimeBudget, strategy: DefaultStrategySettings, opening: Opening
) -> tuple[ChosenModel, SearchRecord | None]:
    search = DefaultStrategy(engine, settings, budget, strategy, opening)
    record = search.run()
    return replace(search.final_fit.model(), choices=tuple(search.reasons.values())), record


class _RunningTrial(NamedTuple):
    expected_seconds: float
    origin: Origin


class DefaultStrategy:
    """`reasons` says, by the number of each trial that has ended, why it was tried and what it gained."""

    def __init__(
        self,
        engine: Engine,
        settings: SearchSettings,
        budget: TimeBudget,
        strategy: DefaultStrategySettings,
        opening: Opening,
    ) -> None:
        self._engine = engine
        self._settings = settings
        self._budget = budget
        self._strategy = strategy
        self._opening = opening

        earlier = engine.journal.standing
        stored = engine.folder.choices if engine.folder else {}
        self.reasons = {each.number: stored[each.number] for each in earlier if each.number in stored}
        self._started = len(earlier)
        self._running: dict[tuple[Pipeline, int | None], _RunningTrial] = {}
        self._trials_since_gain = 0
        self._loss_at_gain = math.inf
        self._optimizer: Optimizer | None = None

        has_trials_to_blend = settings.max_trials is None or settings.max_trials >= _FEWEST_TRIALS_TO_BLEND
        may_blend = has_trials_to_blend and strategy.max_members != 1
        self.pool = Pool(engine, strategy.max_members if may_blend else 1)
        self._estimator = CostEstimator(engine, strategy.portfolio.costs)
        for trial in self.pool.trials:
            self._learn_costs(trial)
        budget.begin_search(self._estimator.least_seconds, len(earlier) + may_blend)
        self.final_fit = FinalFit(engine, self._estimator, budget, self.pool)
        self._trials = TrialLoop(engine, budget, self.final_fit.costs)
        self._sample_sizes = SampleSizes(engine, budget, self.pool, self._estimator, opening.for_huge_table)
        self._promotions = Promotions(engine, budget, self.pool, self._sample_sizes, self.final_fit.planned_refits)
        # Only boosting is tried on a huge table at first, so it has no rivals to wait for.
        self._promotions.waits_for_rivals = not opening.for_huge_table
        self._variations = Variations(engine, budget, self.pool, settings.setup.seed + len(earlier))
        self._frontier = Frontier(opening, self._variations, self._sample_sizes, self._estimator, budget, self._tried)

    def run(self) -> SearchRecord | None:
        """Run trials until the search has to end, and return what the search over structures did."""
        for proposal in self._trials.repeat_inherited():
            self._note_start(proposal, Origin.EARLIER_CALL)
        unguided = self._unguided_trials()
        self._trials.fill(lambda: self._started < unguided and self._start_one())
        search = self._begin_search()
        self._trials.drive(self._start_one, self._absorb)
        return search.record(search.found_first) if search else None

    def _unguided_trials(self) -> int:
        """Count the trials that follow the portfolio while the table is described, which takes a core of its own."""
        # Without a time budget, the number of workers must not change which trials are run.
        if not self._budget.is_set:
            return 1
        others = self._engine.workers.count - 1
        first = self._opening.pipelines[0]
        # A costly trial may be one of very few, so the surrogate chooses it unless that would leave many workers idle.
        is_costly = self._estimator.seconds(first) > self._budget.seconds_to_start(TrialKind.ORDINARY)
        return 0 if is_costly and others <= 1 and not self._opening.first else max(others, 1)

    def _begin_search(self) -> StructureSearch | None:
        """Describe the table. In a process's first fit this costs nothing, since the workers are still starting."""
        setup = self._settings.setup
        search = None
        if self._budget.seconds_left >= _SECONDS_TO_DESCRIBE:
            guidance = Guidance(
                self._strategy.structure_search.surrogate, self._engine, self._strategy.portfolio.costs, self._budget
            )
            search = self._variations.search = StructureSearch(
                self._strategy.structure_search, guidance, setup.seed, self._budget
            )
            self._frontier.follow(guidance)
        if self._strategy.has_optimizer:
            structure = search.first if search else simplest_structure(setup.catalogue)
            rows = len(self._engine.largest_fold_plan().fitted)
            space = Space(structure, setup.catalogue, rows, self._opening.pipelines)
            self._optimizer = self._settings.optimizer(space, setup.seed)
        return search

    def _start_one(self) -> bool:
        if self._should_wait or self._is_done:
            return False
        if self._start_promotion() or self._start_ordinary_trial():
            return True
        self._promotions.waits_for_rivals = False
        return self._start_promotion() or self._start_cheapest()

    @property
    def _should_wait(self) -> bool:
        """A trial that waits behind long ones was chosen without their results, and may find its time gone."""
        workers = self._engine.workers.count
        if not self._budget.is_set or self._engine.running < workers:
            return False
        # A lone worker's first result says whether its second trial should be a promotion.
        has_reason = bool(self.pool.weights) or workers == 1
        return has_reason and min(each.expected_seconds for each in self._running.values()) > _SECONDS_OF_A_SHORT_TRIAL

    @property
    def _is_done(self) -> bool:
        """A named optimizer is never cut short, since it may begin with hundreds of trials on small samples."""
        if self._strategy.has_optimizer:
            return False
        is_perfect = self.pool.loss <= _LEAST_EVIDENCE * self.pool.unit_of_evidence
        return self._trials_since_gain >= _PATIENCE or (is_perfect and self._started >= _FEWEST_TRIALS)

    def _start_promotion(self) -> bool:
        proposal = self._trials.start_next(self._promotions, TrialKind.PROMOTION)
        if proposal:
            self._note_start(proposal, Origin.PROMOTION)
            self._budget.freeze_refits()
        return proposal is not None

    def _start_ordinary_trial(self) -> bool:
        """Ask the user's optimizer and the frontier, beginning with the one whose turn it is."""
        sources: list[Optimizer] = [self._frontier]
        if self._optimizer:
            sources.insert(0 if self._budget.is_optimizers_turn else 1, self._optimizer)
        for source in sources:
            if proposal := self._trials.start_next(source, TrialKind.ORDINARY):
                is_optimizers = source is self._optimizer
                origin = Origin.OPTIMIZER if is_optimizers else self._frontier.taken[proposal.pipeline].origin
                self._budget.charge(self._note_start(proposal, origin), is_optimizers)
                return True
        return False

    def _start_cheapest(self) -> bool:
        """As long as there is no model, try something even though nothing seems affordable."""
        if self.pool.weights or self._engine.running:
            return False
        tried = {each.pipeline for each in self._engine.journal.standing}
        untried = [each for each in self._opening.pipelines if each not in tried]
        if not untried:
            return False
        proposal = self._sample_sizes.cheapest(untried)
        has_started = self._trials.start(proposal.pipeline, proposal.rows)
        if has_started:
            self._note_start(proposal, Origin.OPENING)
        return has_started

    def _note_start(self, proposal: Proposal, origin: Origin) -> float:
        """Keep the trial's nodes until the pool has seen them, and return the seconds that it is expected to take."""
        self._started += 1
        self._engine.hold(proposal.pipeline, proposal.rows)
        seconds = self._estimator.seconds(proposal.pipeline, proposal.rows)
        self._estimator.note_start(proposal.pipeline, proposal.rows)
        self._running[proposal.pipeline, proposal.rows] = _RunningTrial(seconds, origin)
        return seconds

    def _absorb(self, trial: Trial) -> None:
        origin = self._running.pop((trial.pipeline, trial.rows)).origin
        if all(each.origin is not Origin.PROMOTION for each in self._running.values()):
            self._budget.unfreeze_refits()
        self._learn_costs(trial)
        gain = self.pool.add(trial) if trial.succeeded else 0
        self._engine.release(trial.pipeline, trial.rows)

        taken = self._frontier.taken.get(trial.pipeline)
        expected = taken.expected_gain if taken and taken.origin is origin else None
        reason = self.reasons.setdefault(trial.number, TrialReason(trial.number, origin.value, expected, gain))
        if self._engine.folder:
            self._engine.folder.explain(reason)

        self._trials_since_gain += 1
        loss = self.pool.loss
        if self._loss_at_gain - loss > max(_LEAST_GAIN * loss, _LEAST_EVIDENCE * self.pool.unit_of_evidence):
            self._loss_at_gain = loss
            self._trials_since_gain = 0

    def _learn_costs(self, trial: Trial) -> None:
        """Without a time budget, no measured time may steer the search, or a seed would not repeat."""
        if self._budget.is_set:
            self._estimator.learn(trial)

    def _tried(self) -> list[StartedTrial]:
        weights = {member.number: weight for member, weight in self.pool.weights.items()}
        ended = (each for each in self._engine.journal.standing if each.status is not Status.TIMEOUT)
        tried = [StartedTrial(each.pipeline, each.loss, weights.get(each.number, 0)) for each in ended]
        return [*tried, *(StartedTrial(pipeline) for pipeline, _ in self._running)]
