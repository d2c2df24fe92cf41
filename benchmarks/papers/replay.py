"""Running an optimizer against a recording, on a simulated clock that only trials advance."""

import heapq
import math
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.papers.command import Experiment
from benchmarks.papers.poster_space import poster_space
from benchmarks.papers.recording import Record, Recording
from benchmarks.papers.runs import Ledger, Run, rounded, system_seed
from benchmarks.papers.splits import load_split
from piper_automl import PiperError
from piper_automl.search.optimizers.proposal_cache import ProposalCache
from piper_automl.search.optimizers.protocol import Optimizer, Result
from piper_automl.search.optimizers.space import OptimizerFactory, Selection, Space

# An optimizer, and the number of workers to simulate.
System = tuple[OptimizerFactory, int]


def replay(
    optimizer: Optimizer, space: Space, recorded: Callable[[Selection, int], Record], budget: float, workers: int = 1
) -> dict:
    """The answer at each moment is the best pipeline at the largest size reached, as in a real fit."""
    memory, running, answers = ProposalCache(), [], []
    clock, trials, best = 0.0, 0, (0, math.inf)
    while True:
        while len(running) < workers and (proposal := memory.next_from(optimizer)):
            size = proposal.rows or space.sizes[-1]
            record = recorded(space.selection_of(proposal), size)
            heapq.heappush(running, (clock + record.cost, trials + len(running), size, proposal, record))
        if not running or running[0][0] > budget:
            break
        clock, _, size, proposal, record = heapq.heappop(running)
        trials += 1
        memory.deliver(proposal, Result(record.validation, record.training))
        if record.validation < math.inf and (-size, record.validation) < best:
            best = -size, record.validation
            answers.append((clock, record))
    return {
        "trials": trials,
        "validation": rounded((time, record.validation) for time, record in answers),
        "test": rounded((time, record.test) for time, record in answers),
        "notes": {"largest_size": -best[0], "all_rows": space.sizes[-1], "ended_early": not running},
    }


def replay_dataset(folder: Path, dataset: int, systems: dict[str, System], seed: int, budget: float) -> list[Run]:
    """Every seed has the same split, since that is what lets them share a recording."""
    split = load_split(dataset, 0)
    if split.y.max() != 1:
        raise PiperError(f"The poster's experiment needs two classes, and {split.name} has {split.y.max() + 1}")
    recording, space = Recording(folder / f"{dataset}.csv", split), poster_space(len(split.train))
    runs = []
    with threadpool_limits(1):
        for name, (new_optimizer, workers) in systems.items():
            optimizer = new_optimizer(space, system_seed(dataset, seed))
            measured = replay(optimizer, space, recording.get, budget, workers)
            runs.append(Run(dataset, split.name, name, seed, budget, **measured))
    return runs


def replay_all(experiment: Experiment, systems: dict[str, System]) -> list[Run]:
    """One process for each dataset at a time, seed after seed, so that a command that is stopped leaves whole seeds."""
    folder, scale = experiment.folder, experiment.scale
    ledger = Ledger(folder / "runs.jsonl")
    for seed in () if experiment.only_reports else range(scale.runs):
        jobs = []
        for dataset in scale.datasets:
            if missing := {
                name: systems[name] for name in systems if not ledger.has(dataset, name, seed, scale.budget)
            }:
                jobs.append(delayed(replay_dataset)(folder, dataset, missing, seed, scale.budget))
        for run in chain.from_iterable(Parallel(-1, return_as="generator_unordered")(jobs)):
            ledger.add(run)
    return ledger.matching(scale.datasets, systems, scale.runs, scale.budget)
