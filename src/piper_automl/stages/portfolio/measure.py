"""Run every candidate on every table, unless it has been measured there."""

import time

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import node_of_each_step
from piper_automl.engine.journal import Trial
from piper_automl.operators.migration import up_to_date
from piper_automl.operators.parts import without_maker
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import Size
from piper_automl.stages.datasets import Dataset, load_rows, read_manifest, table_to_measure
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.portfolio.candidates import read_candidates
from piper_automl.stages.portfolio.measurements import Measured, Measurements
from piper_automl.stages.project import MEASUREMENTS, PORTFOLIO_MANIFEST, Params, fingerprint, run_stage, say
from piper_automl.stages.setups import setup_for
from piper_automl.validation.folds import FoldPlan, holdout_plan, plan_folds
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table

_SECONDS_BETWEEN_SAVES = 20


def measure(params: Params) -> None:
    candidates, settings = read_candidates(), params["portfolio"]["measure"]
    datasets = read_manifest(PORTFOLIO_MANIFEST)
    for dataset in sorted(datasets, key=lambda each: each.rows * each.features * each.classes):
        wanted = fingerprint(dataset.sha256, params["seed"], settings)
        old = Measurements.read(dataset.name) if (MEASUREMENTS / f"{dataset.name}.npz").exists() else None
        known = old.by_pipeline if old and old.fingerprint == wanted else {}
        if todo := [candidate for candidate in candidates if candidate not in known]:
            say(f"{dataset.name}: {len(todo)} candidates")
            table, fold_plan = _table_and_folds(dataset, params)
            measurements = Measurements(dataset.name, wanted, Size.of(table, [fold_plan]), known)
            setup = setup_for(MEASURED, "neg_log_loss", params["seed"], params)
            with Engine(table, (fold_plan,), setup) as engine:
                _run(engine, todo, measurements, settings)


def _table_and_folds(dataset: Dataset, params: Params) -> tuple[Table, FoldPlan]:
    (frame, labels), settings, seed = load_rows(dataset, params), params["portfolio"]["measure"], params["seed"]
    is_large = len(labels) >= settings["large_from"]
    rows = stratified_sample(labels, settings["max_rows"] + is_large * settings["max_training_rows"], seed)
    table = table_to_measure(frame.iloc[rows], labels[rows])
    if not is_large:
        return table, plan_folds(table, settings["folds"], seed)[0]
    valid = stratified_sample(table.truth, min(settings["max_rows"], len(rows) // 2), seed + 1)
    return table, holdout_plan(table, np.setdiff1d(np.arange(len(rows)), valid), valid, seed)


def _run(engine: Engine, todo: list[Pipeline], measurements: Measurements, settings: Params) -> None:
    waiting, running, saved = todo[::-1], {}, time.monotonic()
    while waiting or engine.running:
        if waiting and engine.running <= engine.workers.count:
            candidate = waiting.pop()
            engine.hold(pipeline := _to_run(candidate, engine))
            running[engine.submit(pipeline, settings["timeout"], seconds=settings["boosting_seconds"])] = candidate
        elif trial := engine.collect():
            measurements.by_pipeline[running[trial.number]] = _measured(engine, trial, len(running[trial.number].steps))
            engine.release(trial.pipeline)
        if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            measurements.write()
            saved = time.monotonic()
    measurements.write()


def _to_run(candidate: Pipeline, engine: Engine) -> Pipeline:
    pipeline, has_categories = (
        up_to_date(candidate),
        any(each.kind == "category" for each in engine.table.encoder.columns),
    )
    return pipeline if has_categories or len(pipeline.steps) == len(candidate.steps) else without_maker(pipeline)


def _measured(engine: Engine, trial: Trial, stored_steps: int) -> Measured:
    """A maker that the stored candidate has within its last step counts towards that step's seconds."""
    if trial.status != "ok":
        if trial.status != "timeout":
            say(f"  {trial.pipeline}: {trial.reason}")
        return Measured()
    runner, labels = engine.runner, engine.validation.target
    graphs = [
        node_of_each_step(trial.pipeline, plan, runner.data_key, MEASURED)
        for plan in runner.fold_plans_of(trial.pipeline)
    ]
    seconds = np.sum([[runner.store.get(node.cost_key) for node in nodes] for nodes in graphs], axis=0)
    seconds[-1] += seconds[: len(seconds) - stored_steps].sum()
    return Measured(
        engine.predictions(trial.pipeline)[np.arange(len(labels)), labels], tuple(seconds[-stored_steps:].tolist())
    )


if __name__ == "__main__":
    run_stage(measure)
