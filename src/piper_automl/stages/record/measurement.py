"""Measuring the candidates that one dataset's recording lacks."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import node_of_each_step
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import TrialLimits
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.stages.project import Params, say
from piper_automl.stages.record.recording import PipelineRecording, Recording
from piper_automl.stages.record.tables import SCORING, SplitTable
from piper_automl.stages.trials import run_to_the_end, setup_for
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.costs import Size
from piper_automl.surrogate.probes import probe
from piper_automl.tables.features import Features


def empty_recording(name: str, content: str, fingerprint: str, rows: SplitTable, seed: int) -> Recording:
    table = rows.table
    plans = rows.fold_plans(seed)
    size = Size.of(table, plans)
    size = replace(size, blocks=tuple(replace(block, name="") for block in size.blocks))
    validated = sum(len(plan.scored) for plan in plans)
    split = rows.split_digest(seed)
    return Recording(name, content, fingerprint, table.problem.name, len(table), validated, size, {}, "", {}, split)


def described(rows: SplitTable, params: Params) -> dict[str, float | None]:
    """Return the table's meta-features and probes, with None for those that it has no value for."""
    recipe = MetaFeatures(**params["meta_features"])
    recipe.check_measures()
    values = recipe.describe(rows.table) | probe(rows.table)
    return {name: None if math.isnan(value) else value for name, value in values.items()}


def lacking(recording: Recording, candidates: Sequence[Pipeline]) -> list[Pipeline]:
    """Return the candidates, suited to the table's columns, that the recording does not have yet."""
    pipelines = dict.fromkeys(suited(candidate, recording.catalogue) for candidate in candidates)
    return [each for each in pipelines if each and each not in recording.by_pipeline]


def measured(
    recording: Recording, pipelines: Sequence[Pipeline], rows: SplitTable, checkpoint: Path, params: Params
) -> Recording:
    """Return the recording with those pipelines added. Each is saved in the `checkpoint` as soon as it is measured."""
    settings = params["record"]["measure"]
    done = checkpointed(checkpoint)
    setup = setup_for(recording.catalogue, SCORING[recording.problem_name], params)
    test = rows.table.encoder.features_of(rows.X_test)
    with Engine(rows.table, rows.fold_plans(params["seed"]), setup) as engine:

        def save(trial: Trial) -> None:
            done[trial.pipeline] = _measurement(engine, trial, test, rows.test_target)
            engine.release(trial.pipeline)
            replace(recording, by_pipeline=done).write(checkpoint)

        queue = _Queue(engine, [each for each in pipelines if each not in done])
        run_to_the_end(engine, [queue], TrialLimits(settings["timeout"], settings["rounds_seconds"]), save)
    return replace(recording, by_pipeline=recording.by_pipeline | {each: done[each] for each in pipelines})


def checkpointed(checkpoint: Path) -> dict[Pipeline, PipelineRecording]:
    """Return what an interrupted run has measured."""
    return Recording.read(checkpoint).by_pipeline if checkpoint.exists() else {}


class _Queue:
    """An optimizer that proposes given pipelines in order, and holds the nodes of each until it has been measured."""

    def __init__(self, engine: Engine, pipelines: Sequence[Pipeline]) -> None:
        self._engine = engine
        self._waiting = deque(pipelines)

    def ask(self) -> Proposal | None:
        if not self._waiting:
            return None
        self._engine.hold(self._waiting[0])
        return Proposal(self._waiting.popleft())

    def tell(self, proposal: Proposal, result: Result) -> None:
        """No result changes what comes next."""


def _measurement(engine: Engine, trial: Trial, test: Features, test_target: np.ndarray) -> PipelineRecording:
    pipeline = trial.pipeline
    if not trial.succeeded:
        say(f"  {pipeline.outline}: {trial.reason}")
        return PipelineRecording.failed(pipeline, round(trial.seconds, 4))
    plans = engine.runner.fold_plans_of(pipeline)
    nodes_by_plan = [node_of_each_step(pipeline, plan, engine.runner.data_key, engine.catalogue) for plan in plans]
    seconds = tuple(round(engine.cost_of(nodes), 4) for nodes in zip(*nodes_by_plan, strict=True))
    problem = engine.table.problem
    of_validation_rows = problem.loss_inputs(engine.predictions(pipeline), engine.validation.target)
    of_test_rows = problem.loss_inputs(problem.bounded(engine.predict(pipeline, test)), test_target)
    return PipelineRecording.of(
        seconds, np.concatenate([of_validation_rows, of_test_rows]), problem.name, trial.was_cut_short
    )
