"""Measuring how well structures do on one dataset. These measurements are the surrogate's labels."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.runner import Request
from piper_automl.errors import require_one_of
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.protocol import Proposal, Result
from piper_automl.optimizers.space import Space
from piper_automl.optimizers.tpe import Hyperopt
from piper_automl.problems.classification import log_loss
from piper_automl.stages.datasets import Split
from piper_automl.stages.measured import AS_LABELLED, MEASURED
from piper_automl.stages.project import Params
from piper_automl.stages.results import Record, Results
from piper_automl.stages.setups import setup_for
from piper_automl.validation.folds import plan_folds

_CATALOGUES = {"default": MEASURED, "paper": AS_LABELLED}
# How a trial is chosen on the validation folds, for each of the two labels. The least is best.
_CHOICES: dict[str, Callable[[Record], tuple[float, ...]]] = {
    "accuracy": lambda trial: (-trial["accuracy"], trial["log_loss"]),
    "log_loss": lambda trial: (trial["log_loss"],),
}


def engine_for(split: Split, params: Params) -> Engine:
    settings, seed = params["labels"], params["seed"]
    require_one_of("labels.operators", settings["operators"], _CATALOGUES)
    setup = setup_for(_CATALOGUES[settings["operators"]], "accuracy", seed, params)
    return Engine(split.table, plan_folds(split.table, settings["folds"], seed), setup)


@dataclass
class _Lane:
    """One structure in progress. It has one trial out at a time, so its trials do not depend on timing."""

    structure: str
    optimizer: Hyperopt
    trials: list[Record] = field(default_factory=list)

    def tell(self, pipeline: Pipeline, trial: Record) -> None:
        self.trials.append(trial)
        self.optimizer.tell(Proposal(pipeline), Result(1 - trial["accuracy"] if trial["status"] == "ok" else math.inf))


class Labelling:
    """Optimizes several structures at once, all on the same folds and with the same seed."""

    def __init__(self, engine: Engine, split: Split, results: Results, params: Params) -> None:
        self._engine = engine
        self._split = split
        self._results = results
        self._settings = params["labels"]
        self._seed = params["seed"]
        self._lanes: dict[int, _Lane] = {}
        self._done_before = {
            Pipeline.from_data(line["structure"], line["trial"]["steps"]): line["trial"]
            for line in results.loose_trials
        }

    def run(self, structures: list[str], on_trial: Callable[[], None]) -> None:
        waiting = deque(structures)
        while waiting or self._lanes:
            # One trial more than there are workers, so that none waits while this process proposes or scores.
            if waiting and len(self._lanes) <= self._engine.workers.count:
                self._advance(self._open(waiting.popleft()))
            elif trial := self._engine.collect():
                lane, record = self._lanes.pop(trial.number), _as_record(trial)
                self._results.add_trial(lane.structure, record)
                lane.tell(trial.pipeline, record)
                on_trial()
                self._advance(lane)

    def _open(self, structure: str) -> _Lane:
        space = Space(Structure.parse(structure), self._engine.runner.catalogue)
        return _Lane(structure, Hyperopt(space, self._seed, self._settings["random_trials"]))

    def _advance(self, lane: _Lane) -> None:
        """Start the lane's next trial, or finish it. After a kill it asks the same again, and is told from memory."""
        while len(lane.trials) < self._settings["trials"] and (proposal := lane.optimizer.ask()):
            pipeline = proposal.pipeline
            if pipeline not in self._done_before:
                self._lanes[self._engine.submit(pipeline, self._settings["trial_timeout"])] = lane
                return
            lane.tell(pipeline, self._done_before[pipeline])
        scored = [trial for trial in lane.trials if trial["status"] == "ok"]
        chosen = {name: self._test(lane, min(scored, key=key)) for name, key in _CHOICES.items() if scored}
        self._results.add_result({"structure": lane.structure, "chosen_by": chosen, "trials": lane.trials})

    def _test(self, lane: _Lane, trial: Record) -> Record:
        """Score a chosen trial on the test rows, which the engine has never been given."""
        engine, labels = self._engine, self._split.test_labels
        pipeline = Pipeline.from_data(lane.structure, trial["steps"])
        with threadpool_limits(1):
            engine.hold(pipeline)
            engine.runner.run(Request(pipeline))  # Fits nothing, unless its nodes were evicted or lost to a kill.
            scores = engine.fitted(pipeline, engine.largest_fold_plan()).predict(self._split.test_features)
            engine.release(pipeline)
        return {
            "trial": lane.trials.index(trial),
            "test_accuracy": round(float((scores.argmax(axis=1) == labels).mean()), 6),
            "test_log_loss": round(log_loss(scores, labels), 6),
        }


def _as_record(trial: Trial) -> Record:
    record = {"steps": trial.pipeline.steps_as_data(), "status": trial.status}
    if trial.score is None or trial.loss is None or trial.cost is None:
        return record | {"reason": trial.reason, "cost": round(trial.seconds, 3)}
    return record | {
        "accuracy": round(trial.score, 6),
        "log_loss": round(trial.loss, 6),
        "cost": round(trial.cost, 3),
    }
