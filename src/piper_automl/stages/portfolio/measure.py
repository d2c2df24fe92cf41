"""Run every candidate on every table, unless it has been measured there."""

import time

import numpy as np

from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.graph import node_of_each_step
from piper_automl.evaluation.journal import Trial
from piper_automl.operators.default import DEFAULT
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import Size
from piper_automl.stages.datasets import Dataset, load_rows, read_manifest
from piper_automl.stages.portfolio.candidates import read_candidates
from piper_automl.stages.portfolio.measurements import Measured, Measurements
from piper_automl.stages.project import MEASUREMENTS, PORTFOLIO_MANIFEST, Params, fingerprint, run_stage, say
from piper_automl.stages.setups import setup_for
from piper_automl.tables.folds import Layout, holdout_layout, plan_layouts
from piper_automl.tables.inputs import table_to_measure
from piper_automl.tables.samples import stratified_sample
from piper_automl.tables.table import Table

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
            table, layout = _table_and_layout(dataset, params)
            measurements = Measurements(dataset.name, wanted, Size.of(table, [layout]), known)
            setup = setup_for(DEFAULT, "neg_log_loss", params["seed"], params)
            with Engine(table, (layout,), setup) as engine:
                _run(engine, todo, measurements, settings)


def _table_and_layout(dataset: Dataset, params: Params) -> tuple[Table, Layout]:
    (frame, labels), settings, seed = load_rows(dataset, params), params["portfolio"]["measure"], params["seed"]
    is_large = len(labels) >= settings["large_from"]
    rows = stratified_sample(labels, settings["max_rows"] + is_large * settings["max_training_rows"], seed)
    table = table_to_measure(frame.iloc[rows], labels[rows])
    if not is_large:
        return table, plan_layouts(table, settings["folds"], seed)[0]
    valid = stratified_sample(table.labels, min(settings["max_rows"], len(rows) // 2), seed + 1)
    return table, holdout_layout(table, np.setdiff1d(np.arange(len(rows)), valid), valid, seed)


def _run(engine: Engine, todo: list[Pipeline], measurements: Measurements, settings: Params) -> None:
    waiting, saved = todo[::-1], time.monotonic()
    while waiting or engine.running:
        if waiting and engine.running <= engine.workers.count:
            engine.hold(waiting[-1])
            engine.submit(waiting.pop(), settings["timeout"], seconds=settings["boosting_seconds"])
        elif trial := engine.collect():
            measurements.by_pipeline[trial.pipeline] = _measured(engine, trial)
            engine.release(trial.pipeline)
        if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            measurements.write()
            saved = time.monotonic()
    measurements.write()


def _measured(engine: Engine, trial: Trial) -> Measured:
    if trial.status != "ok":
        if trial.status != "timeout":
            say(f"  {trial.pipeline}: {trial.reason}")
        return Measured()
    task = engine.task
    nodes = node_of_each_step(trial.pipeline, task.layouts[0], task.data_key)
    scores, labels = engine.validation_scores(trial.pipeline), task.labels[task.validation_rows]
    return Measured(scores[np.arange(len(labels)), labels], tuple(task.store.get(node.cost_key) for node in nodes))


if __name__ == "__main__":
    run_stage(measure)
