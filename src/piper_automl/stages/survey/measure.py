"""Run the paired trials of every surveyed structure that has none yet, and repeat a part with another seed."""

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.errors import require_integer, require_positive
from piper_automl.grammar import Structure
from piper_automl.problems.classification import log_loss
from piper_automl.stages.datasets import Dataset, Split, read_manifest
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.project import PORTFOLIO_MANIFEST, REPEAT, SURVEY, Params, fingerprint, run_stage, say
from piper_automl.stages.results import Record, Results
from piper_automl.stages.setups import setup_for
from piper_automl.stages.survey.design import derivations_for, folders_of_samples, paired_pipeline, repeated, split_for
from piper_automl.validation.folds import plan_folds

_SEEDS_TO_THE_REPEAT, _SEEDS_BETWEEN_SAMPLES = 1000, 10
_LEAST = {"training_rows": 10, "test_rows": 10, "max_columns": 1, "max_classes": 2, "folds": 2, "trials": 1}

# Where results go, the structures to measure, and the seed.
Job = tuple[Results, Sequence[str], int]


def measure(params: Params) -> None:
    for name, least in _LEAST.items():
        require_integer(f"survey.measure.{name}", params["survey"]["measure"][name], least)
    require_positive("survey.measure.timeout", params["survey"]["measure"]["timeout"])
    for job in everything_to_measure(params):
        measure_dataset(*job, params)


def everything_to_measure(params: Params) -> list[Job]:
    datasets, seed = read_manifest(PORTFOLIO_MANIFEST), params["seed"]
    structures = {each: list(derivations_for(each.name, params)) for each in datasets}
    again = {each: repeated(structures[each]) for each in repeated(datasets)}
    return jobs_for(structures, SURVEY, seed, params) + jobs_for(again, REPEAT, seed + _SEEDS_TO_THE_REPEAT, params)


def jobs_for(structures: Mapping[Dataset, Sequence[str]], folder: Path, seed: int, params: Params) -> list[Job]:
    """Each sample of a dataset has a seed of its own, and so other rows, folds and operators."""
    seeds = {own: seed + nth * _SEEDS_BETWEEN_SAMPLES for nth, own in enumerate(folders_of_samples(folder, params))}
    return [
        (results_for(dataset, own, seeds[own], params), structures[dataset], seeds[own])
        for own in seeds
        for dataset in structures
    ]


def results_for(dataset: Dataset, folder: Path, seed: int, params: Params) -> Results:
    return Results(dataset, fingerprint(dataset.sha256, seed, params["survey"]["measure"]), folder)


def measure_dataset(results: Results, structures: Sequence[str], seed: int, params: Params) -> None:
    if todo := [structure for structure in structures if structure not in results.by_structure]:
        say(f"{results.dataset.name}: {len(todo)} structures with seed {seed}")
        split, settings = split_for(results.dataset, seed, params), params["survey"]["measure"]
        setup = setup_for(MEASURED, "accuracy", seed, params)
        with Engine(split.table, plan_folds(split.table, settings["folds"], seed), setup) as engine:
            _run(engine, split, todo, results, settings)
    results.commit(structures)


def _run(engine: Engine, split: Split, structures: list[str], results: Results, settings: Params) -> None:
    count, seed = settings["trials"], engine.runner.seed
    waiting = deque(paired_pipeline(Structure.parse(each), nth, seed) for each in structures for nth in range(count))
    ended: dict[str, dict[int, Record]] = {structure: {} for structure in structures}
    while waiting or engine.running:
        # Enough trials are out that no worker waits while this process predicts the test rows.
        if waiting and engine.running < 2 * engine.workers.count:
            engine.hold(waiting[0])
            engine.submit(waiting.popleft(), settings["timeout"])
        elif trial := engine.collect():
            own = ended[structure := str(trial.pipeline.structure)]
            own[trial.number] = _tested(engine, trial, split)
            engine.release(trial.pipeline)
            if len(own) == count:
                results.add_result({"structure": structure, "trials": [own[number] for number in sorted(own)]})


def _tested(engine: Engine, trial: Trial, split: Split) -> Record:
    """The engine is never given the test rows."""
    record = {"operators": [step.operator for step in trial.pipeline.steps], "status": trial.status}
    if trial.score is None or trial.loss is None or trial.cost is None:
        return record | {"reason": trial.reason}
    with threadpool_limits(1):
        scores = engine.fitted(trial.pipeline, engine.largest_fold_plan()).predict(split.test_features)
    return record | {
        "log_loss": round(trial.loss, 6),
        "test_log_loss": round(log_loss(scores, split.test_labels), 6),
        "test_accuracy": round(float((scores.argmax(axis=1) == split.test_labels).mean()), 4),
        "cost": round(trial.cost, 3),
    }


if __name__ == "__main__":
    run_stage(measure)
