"""Measuring how well a structure does on one table: hyperopt chooses a pipeline, and test rows score it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.runner import Request
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.optimizers.protocol import Result
from piper_automl.search.optimizers.space import Space
from piper_automl.search.optimizers.tpe import Hyperopt
from piper_automl.stages.family_labels import FamilyLabels
from piper_automl.stages.paper_labels import PaperLabels
from piper_automl.stages.results import Results
from piper_automl.stages.trials import Entry, Lane, run_lanes
from piper_automl.tables.features import Features


def label(
    structures: Sequence[str], labels: PaperLabels | FamilyLabels, results: Results, on_trial: Callable[[], object]
) -> None:
    """Optimizes several structures at once, all on the same folds and with the same seed."""
    settings, seed, setup = labels.params["labels"], labels.params["seed"], labels.setup()

    def lane(text: str) -> Lane:
        structure = Structure.parse(text)
        optimizer = Hyperopt(Space(structure, setup.catalogue), seed, settings["random_trials"])
        trials: list[Entry] = []
        while len(trials) < settings["trials"] and (proposal := optimizer.ask()):
            trials.append(trial := (yield proposal.pipeline))
            optimizer.tell(proposal, Result(labels.loss(trial) if trial["status"] == "ok" else math.inf))
        scored, chosen = [trial for trial in trials if trial["status"] == "ok"], {}
        for name, trial in labels.chosen(scored).items() if scored else ():
            pipeline = Pipeline.from_data(str(structure.shape), trial["steps"])
            predictions = _predictions(pipeline, engine, labels.split.test_features)
            chosen[name] = {"trial": trials.index(trial), **labels.tested(predictions)}
        results.add({"structure": text, "chosen_by": chosen, "trials": trials})

    def entry_of(trial: Trial) -> Entry:
        on_trial()
        if trial.score is None or trial.loss is None or trial.cost is None:
            return {"reason": trial.reason, "cost": round(trial.seconds, 3)}
        return {**labels.validated(trial), "cost": round(trial.cost, 3)}

    with Engine(labels.split.table, labels.fold_plans(), setup) as engine:
        run_lanes(engine, map(lane, structures), results.checkpoint, entry_of, settings["trial_timeout"])


def _predictions(pipeline: Pipeline, engine: Engine, test: Features) -> np.ndarray:
    """The mean of the fold models on the test rows, which the engine has never been given."""
    with threadpool_limits(1):
        engine.hold(pipeline)
        engine.runner.run(Request(pipeline))  # Fits nothing, unless its nodes were evicted or lost to a kill.
        by_plan = [engine.fitted(pipeline, plan).predict(test) for plan in engine.runner.fold_plans_of(pipeline)]
        engine.release(pipeline)
    return np.mean(by_plan, axis=0)
