"""What a surrogate says on one table: of whole structures, and of the default strategy's next steps."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import cycle

import numpy as np
import pandas as pd

from piper_automl.engine.engine import Engine
from piper_automl.errors import PiperError, warn
from piper_automl.grammar.structure import Structure, slots
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.portfolio.costs import CostModel, Size, work_by_node
from piper_automl.runtime.deadline import Deadline
from piper_automl.search.affordable import LONE_ESTIMATOR, affordable_cost
from piper_automl.surrogate.flow import flow_features
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.probes import probe
from piper_automl.surrogate.steps import Steps
from piper_automl.surrogate.surrogate import Estimate, Surrogate, shape_features

_FILLINGS, _FARTHEST = 3, 1e30
# A structure has no place in the portfolio, so all get one from its middle.
_PLACE_OF_A_STRUCTURE = 30


class Guidance:
    def __init__(self, surrogate: Surrogate | Heuristic, engine: Engine, costs: CostModel, deadline: Deadline) -> None:
        self.surrogate = surrogate
        self._table, self._catalogue, self._costs = engine.table, engine.runner.catalogue, costs
        self._size = Size.of(engine.table, engine.validation.plans)
        self._affordable = affordable_cost(engine, engine.table, costs, deadline)
        self._seconds = cache(self._predicted_seconds)
        self._by_shape: dict[tuple[int, ...], float] = {}

    def steps(self, usual_seconds: float) -> Steps:
        return Steps(self._table.problem, self._table.encoder.blocks, self._described, usual_seconds)

    def of_structures(self) -> Estimate:
        if isinstance(self.surrogate, Surrogate):
            return self.surrogate.given(self._described, self._affordable)
        return self._by_fillings

    @cached_property
    def _described(self) -> dict[str, float]:
        surrogate = self.surrogate
        probed = probe(self._table) if isinstance(surrogate, Heuristic) and surrogate.reads_probes else {}
        if not surrogate.reads_the_table:
            return probed
        surrogate.meta_features.check_measures()
        return probed | surrogate.meta_features.describe(self._table)

    def _by_fillings(self, structures: Sequence[Structure]) -> list[float]:
        """The mean rating of a few pipelines of each, as first steps. All that the budget bears are equally dear."""
        shapes = list(map(shape_features, structures))
        if new := {shape: each for shape, each in zip(shapes, structures, strict=True) if shape not in self._by_shape}:
            lasts = self._catalogue.for_symbol("e")[::2][:_FILLINGS]
            alone = [self._seconds(self._filled(LONE_ESTIMATOR, last)) for last in lasts]
            pipelines = [self._filled(structure, last) for structure in new.values() for last in lasts]
            relative = np.array(list(map(self._seconds, pipelines))) / np.tile(alone, len(new))
            seconds = (usual := float(np.median(alone))) * np.maximum(relative / self._affordable, 1)
            frame = self.steps(usual).frame(pipelines, [_PLACE_OF_A_STRUCTURE] * len(pipelines), seconds, ())
            ratings = self._ratings(frame).reshape(len(new), -1)
            self._by_shape.update(zip(new, ratings.mean(axis=1).tolist(), strict=True))
        return [self._by_shape[shape] for shape in shapes]

    def _ratings(self, steps: pd.DataFrame) -> np.ndarray:
        """A heuristic of the user's own may know only the portfolio's pipelines. Estimates have to be finite."""
        try:
            return np.nan_to_num(self.surrogate.predict(steps), nan=-_FARTHEST).clip(-_FARTHEST, _FARTHEST)
        except PiperError as error:
            if not self._by_shape:
                warn(f"The surrogate cannot rate structures, so the smallest come first: {error}")
            return np.zeros(len(steps))

    def _filled(self, structure: Structure, last: Operator) -> Pipeline:
        """Transformers beside the table are makers, and others are scalers."""
        transformers, is_beside_table = self._catalogue.for_symbol("t"), bool(flow_features(structure)[0])
        upcoming = {
            "t": cycle([each for each in transformers if each.makes == is_beside_table] or transformers),
            "e": cycle([each for each in self._catalogue.for_symbol("e") if each is not last] or [last]),
        }
        operators = [*(next(upcoming[symbol]) for symbol in slots(structure)[:-1]), last]
        return Pipeline(structure, tuple(Step.of(each.name, each.defaults) for each in operators))

    def _predicted_seconds(self, pipeline: Pipeline) -> float:
        return sum(map(self._costs.seconds, dict(work_by_node(pipeline, self._size, self._catalogue)).values()))
