"""Run the same trials with the node cache and without it, and report how many times faster the cache makes them."""

import time
from pathlib import Path
from random import Random

import pandas as pd

from benchmarks.datasets import load
from piper_automl import Structure
from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Journal
from piper_automl.engine.setup import Setup
from piper_automl.grammar import Grammar
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.protocol import Proposal, Result
from piper_automl.optimizers.space import Space
from piper_automl.optimizers.tpe import Hyperopt
from piper_automl.runtime.cache import SPARE_BYTES
from piper_automl.stages.datasets import table_to_measure
from piper_automl.validation.folds import plan_folds
from piper_automl.validation.table import Table

PAPER = CATALOGUES["classification"]["paper"]

RESULTS = Path(__file__).with_name("results") / "node_cache.csv"
DATASETS = (23, 31, 1067)
STACK = Space(Structure.parse("(t>((N&e)&e))>e"), PAPER)
TRIALS = 40


def engine_for(table: Table, cache_bytes: int) -> Engine:
    return Engine(table, plan_folds(table, 3, 0), Setup(PAPER, "accuracy", 0, 1, cache_bytes))


def hyperopt_on_one_structure(table: Table) -> list[Pipeline]:
    optimizer = Hyperopt(STACK, 0)
    with engine_for(table, SPARE_BYTES) as engine:
        for _ in range(TRIALS):
            engine.submit(optimizer.ask().pipeline)
            trial = engine.collect()
            optimizer.tell(Proposal(trial.pipeline), Result(1 - trial.score))
        return [trial.pipeline for trial in engine.journal.trials]


def paired_across_structures(table: Table) -> list[Pipeline]:
    """The random trials of the optimize stage."""
    spaces = [Space(structure, PAPER) for structure in Grammar().sample(TRIALS // 2, Random(0))]
    return [space.proposal(space.draw(0, number)).pipeline for space in spaces for number in range(4)]


def one_node_at_a_time(table: Table) -> list[Pipeline]:
    """Each trial changes one node of the one before, as a local search does."""
    point, pipelines = list(STACK.draw(0, 0)), []
    for number in range(1, TRIALS + 1):
        node = number % len(point)
        point[node] = STACK.draw(0, number)[node]
        pipelines.append(STACK.proposal(tuple(point)).pipeline)
    return list(dict.fromkeys(pipelines))


def replay(table: Table, pipelines: list[Pipeline], cached: bool) -> tuple[float, list[float], int]:
    """The wall time on one worker, the scores, and the number of nodes reused."""
    scores, reused = [], 0
    with engine_for(table, SPARE_BYTES if cached else 0) as engine:
        started = time.perf_counter()
        for pipeline in pipelines:
            engine.submit(pipeline)
            trial = engine.collect()
            scores.append(trial.loss)
            reused += trial.reused_nodes
            if not cached:  # Even an empty cache keeps the best trial's nodes.
                engine.release(pipeline)
                engine.journal = Journal()
        return time.perf_counter() - started, scores, reused


def main() -> None:
    rows = []
    for dataset_id in DATASETS:
        name, X, y = load(dataset_id)
        table = table_to_measure(X, y)
        for workload in (hyperopt_on_one_structure, paired_across_structures, one_node_at_a_time):
            pipelines = workload(table)
            without, scores, none_reused = replay(table, pipelines, cached=False)
            with_cache, cached_scores, reused = replay(table, pipelines, cached=True)
            assert none_reused == 0 and scores == cached_scores
            rows.append(
                {
                    "dataset": name,
                    "workload": workload.__name__,
                    "trials": len(pipelines),
                    "nodes_reused": reused,
                    "without_s": without,
                    "with_s": with_cache,
                    "speed_up": without / with_cache,
                }
            )
    results = pd.DataFrame(rows).round(2)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))


if __name__ == "__main__":
    main()
