"""The paper's kind of surrogate, which estimates a structure from its shape and the table's meta-features."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.grammar import Structure
from piper_automl.surrogate.archive import Archived, Header, forest_in
from piper_automl.surrogate.flow import FLOW_FEATURES, flow_features
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.paper_features import STRUCTURAL_FEATURES, structural_features

SHAPE_FEATURES = (*STRUCTURAL_FEATURES, *FLOW_FEATURES)

Estimate = Callable[[Sequence[Structure]], list[float]]


def shape_features(structure: Structure) -> tuple[int, ...]:
    return structural_features(structure) + flow_features(structure)


@dataclass(frozen=True)
class PaperSurrogate(Archived):
    """A forest that predicts `label` from `features`, and the `datasets` that it was trained on.

    A file of format 2 also has a `cost` forest. It predicts the logarithm to base 2 of a structure's seconds over those
    of a lone estimator.
    """

    forest: Forest
    features: list[str]
    meta_features: MetaFeatures
    label: str
    datasets: list[str]
    cost: Forest | None = None
    cost_features: Sequence[str] = SHAPE_FEATURES

    @property
    def reads_the_table(self) -> bool:
        return not set(self.features) <= set(SHAPE_FEATURES)

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        self._require_features(rows.columns, "the frame")
        return self.forest.predict(rows[self.features].to_numpy(float))

    def given(self, described: Mapping[str, float], affordable_cost: float = math.inf) -> Estimate:
        """Return a function that estimates complete structures on one table. An estimate loses 1 for each doubling of
        the affordable cost.
        """
        described = {name: described[name] for name in self.features if name in described.keys() - SHAPE_FEATURES}
        names = [*described, *SHAPE_FEATURES]
        self._require_features(names, "this PIPER")
        known: dict[tuple[int, ...], float] = {}
        shape_of = cache(shape_features)

        def values(rows: np.ndarray) -> np.ndarray:
            predicted = self.forest.predict(rows[:, list(map(names.index, self.features))])
            if self.cost is None or affordable_cost == math.inf:
                return predicted
            doublings = self.cost.predict(rows[:, list(map(names.index, self.cost_features))])
            return predicted - np.maximum(doublings - math.log2(affordable_cost), 0)

        def estimate(structures: Sequence[Structure]) -> list[float]:
            shapes = list(map(shape_of, structures))
            if new := [shape for shape in dict.fromkeys(shapes) if shape not in known]:
                rows = np.array([[*described.values(), *shape] for shape in new])
                known.update(zip(new, values(rows).tolist(), strict=True))
            return [known[shape] for shape in shapes]

        return estimate

    def _require_features(self, names: Collection[str], source: str) -> None:
        if unknown := [name for name in self.features if name not in names]:
            raise PiperError(f"The surrogate was trained on features that {source} lacks: {quoted(unknown)}")

    def contents(self) -> tuple[Header, dict[str, np.ndarray]]:
        header: Header = {
            "format": 2 if self.cost else 1,
            "label": self.label,
            "features": self.features,
            "meta_features": asdict(self.meta_features),
            "datasets": self.datasets,
        }
        header |= {"cost_features": self.cost_features} if self.cost else {}
        cost = {f"cost_{name}": array for name, array in vars(self.cost).items()} if self.cost else {}
        return header, vars(self.forest) | cost

    @classmethod
    def from_contents(cls, header: Header, arrays: Mapping[str, np.ndarray]) -> "PaperSurrogate":
        forest, meta_features = forest_in(arrays, header["features"]), MetaFeatures(**header["meta_features"])
        surrogate = cls(forest, header["features"], meta_features, header["label"], header["datasets"])
        if header["format"] == 1:
            return surrogate
        cost_features = tuple(header["cost_features"])
        if unknown := [name for name in cost_features if name not in SHAPE_FEATURES]:
            raise PiperError(f"Its costs were trained on features that this PIPER lacks: {quoted(unknown)}")
        return replace(surrogate, cost=forest_in(arrays, cost_features, "cost_"), cost_features=cost_features)
