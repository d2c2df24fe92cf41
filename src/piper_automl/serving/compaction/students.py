"""Plain learners that are taught to predict what a model does, and the rows to teach them on."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import built_in
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.operators.parts import alone, chained
from piper_automl.operators.pipeline import Step
from piper_automl.operators.ranges import Value
from piper_automl.problems.imitation import lessons_from
from piper_automl.problems.problem import Problem
from piper_automl.serving.compaction.members import EnsembleMember
from piper_automl.tables.features import Features

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS, _ROWS_FOR_A_ROW = 20_000, 2000, 4_000_000, 20
_ROWS_TAUGHT_IN_A_SECOND = 1500
_SHARE_OF_SWAPS = 0.25
_TREES, _MOST_OUTPUTS_FOR_TREES = 300, 6


def rows_to_teach_on(model: Model, seconds: float = math.inf) -> int:
    """A model of few rows has little detail to teach."""
    in_time = seconds * _ROWS_TAUGHT_IN_A_SECOND
    wanted = min(_ROWS_FOR_A_ROW * model.info.training.rows, _MOST_CELLS // model.info.encoder.width, in_time)
    return int(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS))


def multiplied(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """The rows, and then copies of them in which some cells are those of other rows."""
    random = np.random.default_rng(0)
    rows, is_copy = np.resize(random.permutation(len(frame)), count), np.arange(count) >= len(frame)

    def mixed(column: pd.Series) -> pd.Series:
        swaps = is_copy & (random.random(count) < _SHARE_OF_SWAPS)
        return column.iloc[np.where(swaps, random.integers(len(frame), size=count), rows)].reset_index(drop=True)

    return pd.DataFrame({name: mixed(column) for name, column in frame.items()})


def students(problem: Problem, features: Features, predictions: np.ndarray) -> Iterator[EnsembleMember]:
    """A network, and boosted trees unless they would need a set for each of many outputs."""
    lessons, operators = lessons_from(problem, predictions), built_in(problem.name)

    def taught(name: str, given: Features, rounds: int | None = None, **changes: Value) -> tuple[Step, list[object]]:
        step, train = (
            Step.of(name, operators[name].defaults | changes),
            Examples(given.take(lessons.rows), lessons.target, lessons.weights),
        )
        job = Job(
            step.own_parameters, [(train, train.take(lessons.rows[:0]))], lessons.problem, 0, Fidelity(rounds=rounds)
        )
        return step, operators[name].fit(job).models

    scaler, scalers = taught("SquashingScaler", features)
    scaled = Features.of_numbers(scaler.operator, scalers[0].output(features))  # type: ignore[attr-defined]
    network, networks = taught("Network", scaled, units=128, epochs=60, dropout=0.0, weight_decay=0.01)
    nodes = Node("scaler", "transformer", scaler, (SOURCE,)), Node("network", "final", network, ("scaler",))
    fitted = FittedPipeline(nodes, {"scaler": scalers, "network": networks}, problem)
    yield EnsembleMember(chained(alone(scaler), alone(network, "e")), fitted, 0)
    if problem.outputs <= _MOST_OUTPUTS_FOR_TREES:
        step, trees = taught(
            "LightGBM", features, _TREES // max(problem.outputs - 1, 1), num_leaves=31, categories="one-hot"
        )
        yield EnsembleMember(
            alone(step, "e"), FittedPipeline((Node("trees", "final", step, (SOURCE,)),), {"trees": trees}, problem), 0
        )
