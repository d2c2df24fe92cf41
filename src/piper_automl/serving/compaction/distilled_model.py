"""A compact model of plain learners, the students, which learn to predict what the original does.

It serves where none of the original's own members can be kept.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node, Role
from piper_automl.engine.node_inputs import input_of
from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.distillation_targets import distillation_targets
from piper_automl.problems.problem import Problem
from piper_automl.serving.compaction.comparison_rows import ROWS_TO_COMPARE_ON, features_for
from piper_automl.serving.compaction.draft import Draft
from piper_automl.serving.compaction.member_choice import chosen
from piper_automl.serving.compaction.members import EnsembleMember, made_of
from piper_automl.surrogate.portfolio.additions import pipelines_under
from piper_automl.tables.features import Features

# A model of few rows has little detail to teach, so the students get this many rows for each of its training rows.
_ROWS_PER_TRAINING_ROW = 20
# These bound the time and the memory of distilling. With less than the fewest rows, a student would be of no use.
_MOST_ROWS = 20_000
_MOST_CELLS = 4_000_000
_FEWEST_ROWS = 2000
_ROWS_PER_SECOND = 1500
# In a copy of a given row, this share of the cells comes from other rows. It stays near the data, and is still new.
_SHARE_OF_SWAPS = 0.25
# A student that trains in rounds gets so many for all outputs together, which keeps it quick to predict. Each output
# has trees of its own, so with many outputs too few would be left for each.
_ROUNDS = 300
_MOST_OUTPUTS_FOR_ROUNDS = 6


def distilled(model: Model, frame: pd.DataFrame | None, obstacles: list[str], seconds: float = math.inf) -> Draft:
    """`obstacles` name what the students have to do without."""
    if frame is None and model.summary is None:
        raise PiperError(
            f"To do without {'; '.join(obstacles)}, this model has to be distilled, and its file is too old to say "
            "what its rows were like. Give compact some rows, which need no target"
        )
    problem = model.pipeline.problem
    count = _rows_to_learn_from(model, seconds) + ROWS_TO_COMPARE_ON
    features = features_for(model, None if frame is None else _multiplied(frame, count), count)
    training, held_out = slice(-ROWS_TO_COMPARE_ON), slice(-ROWS_TO_COMPARE_ON, None)
    predictions = model.pipeline.of_rates.predict(features.take(training))
    operators = CATALOGUES[problem.name]["default"].for_blocks(features.blocks)
    students = [
        _trained(pipeline, problem, features.take(training), predictions)
        for pipeline in pipelines_under("students", operators)
        if problem.outputs <= _MOST_OUTPUTS_FOR_ROUNDS or not operators[pipeline.steps[-1].operator].has_rounds
    ]
    kept = list(chosen(students, model, features.take(held_out)).values())

    source = "synthetic rows" if frame is None else f"{len(frame)} given rows"
    learners = " and ".join(student.operators[-1] for student in kept)
    sentence = f"Distilled into {learners} on {source}, to do without {'; '.join(obstacles)}"
    # The original's errors and importance are not the students'.
    small = model.with_info(intervals=None, importance=None)
    return Draft(made_of(small, kept, keeps_calibration=False), [sentence])


def _rows_to_learn_from(model: Model, seconds: float) -> int:
    wanted = _ROWS_PER_TRAINING_ROW * model.info.training.rows
    affordable = min(_MOST_CELLS // model.info.encoder.width, seconds * _ROWS_PER_SECOND)
    return int(np.clip(min(wanted, affordable), _FEWEST_ROWS, _MOST_ROWS))


def _multiplied(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the rows, and then copies of them in which some cells are those of other rows."""
    random = np.random.default_rng(0)
    rows = np.resize(random.permutation(len(frame)), count)
    is_copy = np.arange(count) >= len(frame)

    def mixed(column: pd.Series) -> pd.Series:
        swaps = is_copy & (random.random(count) < _SHARE_OF_SWAPS)
        return column.iloc[np.where(swaps, random.integers(len(frame), size=count), rows)].reset_index(drop=True)

    return pd.DataFrame({name: mixed(column) for name, column in frame.items()})


def _trained(pipeline: Pipeline, problem: Problem, features: Features, predictions: np.ndarray) -> EnsembleMember:
    """Fit a chain of steps to the original's predictions."""
    lessons = distillation_targets(problem.for_operators, predictions)
    fidelity = Fidelity(rounds=_ROUNDS // max(problem.outputs - 1, 1))
    nodes: list[Node] = []
    fitted: dict[str, list[Any]] = {}
    outputs = {SOURCE: features}
    for step in pipeline.steps:
        operator = CATALOGUES[problem.name]["default"][step.operator]
        key = f"{step.operator} of {pipeline.outline}"
        nodes.append(Node(key, Role.of(operator, is_final=True), step, (nodes[-1].key if nodes else SOURCE,)))
        read = input_of(nodes[-1], nodes, outputs.__getitem__)
        train = Examples(read.take(lessons.rows), lessons.target, lessons.weights)
        job = Job(step.arguments, [(train, train.take(lessons.rows[:0]))], lessons.problem, 0, fidelity)
        fitted[key] = operator.fit(job).models
        if operator.symbol == "t":
            outputs[key] = Features.of_numbers(step.operator, fitted[key][0].output(read))
    return EnsembleMember(pipeline, FittedPipeline(tuple(nodes), fitted, problem), 0)
