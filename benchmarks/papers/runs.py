"""What one run of one system leaves behind, and the file that keeps an experiment's runs."""

import json
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from piper_automl.utils.atomic_writes import write_text

RESULTS = Path(__file__).parent.parent / "results"

# The times at which a system's answer changed, each with the new answer's loss.
Curve = list[tuple[float, float]]


@dataclass(frozen=True)
class Run:
    """`validation` is the loss that the system selected on, and `test` the same answers' loss on untouched rows."""

    dataset: int
    name: str
    system: str
    seed: int
    budget: float
    trials: int
    validation: Curve
    test: Curve
    notes: dict[str, Any] = field(default_factory=dict)


class Ledger:
    """Finished runs, one on a line. A command that is stopped loses only the run in progress."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.runs = [Run(**json.loads(line)) for line in path.read_bytes().splitlines()] if path.exists() else []

    def has(self, dataset: int, system: str, seed: int, budget: float) -> bool:
        return any((r.dataset, r.system, r.seed, r.budget) == (dataset, system, seed, budget) for r in self.runs)

    def matching(self, datasets: Collection[int], systems: Collection[str], seeds: int, budget: float) -> list[Run]:
        chosen = (r for r in self.runs if r.dataset in datasets and r.system in systems and r.seed < seeds)
        return sorted((r for r in chosen if r.budget == budget), key=lambda run: list(systems).index(run.system))

    def add(self, run: Run) -> None:
        self.runs.append(run)
        write_text(self._path, "".join(json.dumps(asdict(each), separators=(",", ":")) + "\n" for each in self.runs))
        print(f"{run.name}, seed {run.seed}, {run.system}: {run.trials} trials, {loss_at(run.test, run.budget):.4f}")


def system_seed(dataset: int, seed: int) -> int:
    """With one seed for all datasets, a lucky draw of pipelines would be lucky on each, and intervals too narrow."""
    return Random(f"{dataset} {seed}").getrandbits(31)


def loss_at(curve: Curve, seconds: float) -> float:
    """Infinite until there is an answer."""
    return next((loss for time, loss in reversed(curve) if time <= seconds), math.inf)


def time_to_reach(curve: Curve, loss: float) -> float:
    return next((time for time, reached in curve if reached <= loss), math.inf)


def checkpoints(budget: float) -> list[float]:
    return [budget / 2**halvings for halvings in reversed(range(7))]


def curves_of(answers: list[tuple[float, float, Any]], budget: float, test_loss: Callable[[Any], float]) -> dict:
    """From each answer's time, validation loss and pipeline. Only those that stand at a checkpoint are refitted."""
    answers = [answer for answer in answers if answer[0] <= budget]
    standing = {sum(time <= checkpoint for time, _, _ in answers) for checkpoint in checkpoints(budget)} - {0}
    tested = [answers[count - 1] for count in sorted(standing)]
    return {
        "validation": rounded((time, loss) for time, loss, _ in answers),
        "test": rounded((time, test_loss(pipeline)) for time, _, pipeline in tested),
    }


def rounded(curve: Iterable[tuple[float, float]]) -> Curve:
    return [(round(time, 3), round(loss, 6)) for time, loss in curve]
