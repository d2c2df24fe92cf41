"""Measuring how well a structure does on one table: hyperopt chooses a pipeline, and test rows score it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from piper_automl.engine.engine import Engine
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.runner import Request
from piper_automl.engine.status import Status
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import TrialLimits
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.optimizers.space import Space
from piper_automl.search.optimizers.tpe import Hyperopt
from piper_automl.stages.family_labels import FamilyLabels
from piper_automl.stages.paper_labels import PaperLabels
from piper_automl.stages.results import Results
from piper_automl.stages.trials import Entry, run_to_the_end

Labels = PaperLabels | FamilyLabels


def label(structures: Sequence[str], labels: Labels, results: Results, on_trial: Callable[[], object]) -> None:
    """Optimize several structures at once, all on the same folds and with the same seed, and add them to the results.

    The trials go into a run folder. After a kill, the optimizers make the same proposals again, and the folder answers.
    """
    table = labels.split.table
    setup = labels.setup()
    limits = TrialLimits(kill_after=labels.params["labels"]["trial_timeout"])
    with RunFolder.opened(results.run_folder, settings={}) as folder:
        fold_plans = folder.fold_plans(table, setup.seed, labels.fold_plans)
        with Engine(table, fold_plans, setup, folder=folder) as engine:
            optimizers = [_StructureOptimizer(each, labels, engine, results) for each in structures]
            run_to_the_end(engine, optimizers, limits, lambda _: on_trial())


class _StructureOptimizer:
    """Runs hyperopt on one structure, and adds its result when the trials are done.

    It has one trial out at a time, so that its proposals do not depend on which trial ends first.
    """

    def __init__(self, structure: str, labels: Labels, engine: Engine, results: Results) -> None:
        self._structure = structure
        self._labels = labels
        self._engine = engine
        self._results = results
        self._trials: list[Entry] = []
        self._pipelines: list[Pipeline] = []
        self._is_waiting = False
        self._is_done = False

    def ask(self) -> Proposal | None:
        if self._is_waiting or self._is_done:
            return None
        has_trials_left = len(self._trials) < self._labels.params["labels"]["trials"]
        proposal = self._hyperopt.ask() if has_trials_left else None
        if proposal:
            self._is_waiting = True
        else:
            self._is_done = True
            self._results.add({"structure": self._structure, "chosen_by": self._tested(), "trials": self._trials})
        return proposal

    def tell(self, proposal: Proposal, result: Result) -> None:
        """Hyperopt is told the label's own loss, rounded as it is stored, in place of the fit's usual result."""
        trial = next(each for each in reversed(self._engine.journal.trials) if each.pipeline == proposal.pipeline)
        entry: Entry = {"steps": proposal.pipeline.steps_as_data(), "status": trial.status.value}
        if trial.succeeded:
            entry |= {**self._labels.validated(trial), "cost": round(trial.cost or 0, 3)}
        else:
            entry |= {"reason": trial.reason, "cost": round(trial.seconds, 3)}
        self._trials.append(entry)
        self._pipelines.append(proposal.pipeline)
        self._hyperopt.tell(proposal, Result(self._labels.loss(entry) if trial.succeeded else math.inf))
        self._is_waiting = False

    @cached_property
    def _hyperopt(self) -> Hyperopt:
        params = self._labels.params
        space = Space(Structure.parse(self._structure), self._engine.catalogue)
        return Hyperopt(space, params["seed"], params["labels"]["random_trials"])

    def _tested(self) -> dict[str, Entry]:
        """Return, for each way to choose a trial, which trial that is and how it does on the test rows."""
        scored = [trial for trial in self._trials if trial["status"] == Status.OK]
        if not scored:
            return {}
        places = {name: self._trials.index(trial) for name, trial in self._labels.chosen(scored).items()}
        return {
            name: {"trial": place, **self._labels.tested(self._test_predictions(self._pipelines[place]))}
            for name, place in places.items()
        }

    def _test_predictions(self, pipeline: Pipeline) -> np.ndarray:
        engine = self._engine
        with threadpool_limits(1):
            engine.hold(pipeline)
            engine.runner.run(Request(pipeline))  # This fits nothing, unless the nodes were evicted or lost to a kill.
            predictions = engine.predict(pipeline, self._labels.split.test_features)
            engine.release(pipeline)
        return predictions
