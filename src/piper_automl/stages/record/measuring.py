"""Measuring the candidates that one dataset's recording lacks."""

import math
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import node_of_each_step
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.stages.project import Params, say
from piper_automl.stages.record.recording import Measured, Recording
from piper_automl.stages.record.tables import SCORING, Rows
from piper_automl.stages.trials import Checkpoint, Entry, Lane, run_lanes, setup_for
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.costs import Size
from piper_automl.surrogate.probes import probe
from piper_automl.tables.features import Features


def empty_recording(name: str, content: str, fingerprint: str, rows: Rows, seed: int) -> Recording:
    table, plans = rows.table, rows.fold_plans(seed)
    size = Size.of(table, plans)
    size = replace(size, blocks=tuple(replace(block, name="") for block in size.blocks))
    validated = sum(len(plan.scored) for plan in plans)
    return Recording(name, content, fingerprint, table.problem.name, len(table), validated, size, {}, "", {})


def described(rows: Rows, params: Params) -> dict[str, float | None]:
    recipe = MetaFeatures(**params["meta_features"])
    recipe.check_measures()
    values = recipe.describe(rows.table) | probe(rows.table)
    return {name: None if math.isnan(value) else value for name, value in values.items()}


def lacking(recording: Recording, candidates: Sequence[Pipeline]) -> list[Pipeline]:
    pipelines = dict.fromkeys(suited(candidate, recording.catalogue) for candidate in candidates)
    return [each for each in pipelines if each and each not in recording.by_pipeline]


def measured(
    recording: Recording, pipelines: Sequence[Pipeline], rows: Rows, checkpoint: Checkpoint, params: Params
) -> Recording:
    settings, entries = params["record"]["measure"], dict[Pipeline, Entry]()

    def lane(pipeline: Pipeline) -> Lane:
        entries[pipeline] = yield pipeline

    setup = setup_for(recording.catalogue, SCORING[recording.problem_name], params)
    test = rows.table.encoder.features_of(rows.X_test)
    with Engine(rows.table, rows.fold_plans(params["seed"]), setup) as engine:
        entry_of = partial(_entry, engine, test, rows.test_target)
        run_lanes(engine, map(lane, pipelines), checkpoint, entry_of, settings["timeout"], settings["rounds_seconds"])
    return replace(recording, by_pipeline=recording.by_pipeline | {each: _from(entries[each]) for each in pipelines})


def _entry(engine: Engine, test: Features, test_target: np.ndarray, trial: Trial) -> Entry:
    """The test rows, which the engine has never been given, get the mean of the fold models."""
    pipeline, runner, problem = trial.pipeline, engine.runner, engine.table.problem
    if trial.status != "ok":
        say(f"  {pipeline.outline}: {trial.reason}")
        return {"seconds": Measured.failed(pipeline, round(trial.seconds, 4)).seconds}
    plans = runner.fold_plans_of(pipeline)
    graphs = [node_of_each_step(pipeline, plan, runner.data_key, runner.catalogue) for plan in plans]
    seconds = np.sum([[engine.cost_of([node]) for node in nodes] for nodes in graphs], axis=0)
    predicted = problem.bounded(np.mean([engine.fitted(pipeline, plan).predict(test) for plan in plans], axis=0))
    loss_inputs = np.r_[
        problem.loss_inputs(engine.predictions(pipeline), engine.validation.target),
        problem.loss_inputs(predicted, test_target),
    ]
    result = Measured.of(tuple(seconds.round(4).tolist()), loss_inputs, problem.name, trial.was_cut_short)
    return vars(result) | {"codes": b64encode(np.asarray(result.codes).tobytes()).decode()}


def _from(entry: Entry) -> Measured:
    if "codes" not in entry:
        return Measured(tuple(entry["seconds"]))
    codes = np.frombuffer(b64decode(entry["codes"]), np.int8)
    return Measured(tuple(entry["seconds"]), codes, entry["scale"], entry["was_cut_short"])
