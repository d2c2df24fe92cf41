"""The surrogate of structures that name families, and the baseline that rates them at random."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from random import Random
from typing import ClassVar

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.grammar import Structure
from piper_automl.problems.regression import Regression
from piper_automl.surrogate import probes
from piper_automl.surrogate.archive import Archived, Header, forest_in
from piper_automl.surrogate.family_features import (
    MATCHED_PROBES,
    STRUCTURE_FEATURES,
    matched_probes,
    structure_features,
)
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import SIZES, MetaFeatures
from piper_automl.surrogate.paper_surrogate import Estimate
from piper_automl.validation.table import Table

FAMILY_FORMAT = 4
# Every feature of a table that is in none of these groups is a measure of pymfe.
FEATURE_GROUPS = {
    "structure": STRUCTURE_FEATURES,
    "sizes": (*SIZES, "is_regression"),
    "probes": (*MATCHED_PROBES, *probes.PROBES),
}
PYMFE = "pymfe"


def group_of(feature: str) -> str:
    return next((group for group, names in FEATURE_GROUPS.items() if feature in names), PYMFE)


def feature_rows(structures: Sequence[Structure], described: Mapping[str, float]) -> pd.DataFrame:
    """Return a row for each structure on the described table. The stages and a search both make their features here."""
    own = [(*structure_features(each), *matched_probes(each, described)) for each in structures]
    values = np.hstack([np.array(own, float), np.tile(list(described.values()), (len(own), 1))])
    return pd.DataFrame(values, columns=pd.Index([*STRUCTURE_FEATURES, *MATCHED_PROBES, *described], object))


def with_problem(described: Mapping[str, float], problem: str) -> dict[str, float]:
    return {**described, "is_regression": float(problem == Regression.name)}


@dataclass(frozen=True)
class FamilySurrogate(Archived):
    """A forest that predicts a structure's quality: the test loss of the table's best structure over its own.

    It has learned from each structure's rank within its table. So it tells how the structures of a table rank, and its
    values are as far apart as qualities usually are.
    """

    forest: Forest
    features: list[str]
    meta_features: MetaFeatures
    datasets: list[str]

    label: ClassVar[str] = "quality"

    def describe(self, table: Table) -> dict[str, float]:
        """Compute those features of the table that the forest reads."""
        groups = set(map(group_of, self.features))
        recipe = self.meta_features if PYMFE in groups else replace(self.meta_features, measures={})
        recipe.check_measures()
        described = recipe.describe(table) | (probes.probe(table) if "probes" in groups else {})
        return with_problem(described, table.problem.name)

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        if unknown := [name for name in self.features if name not in rows.columns]:
            raise PiperError(f"The surrogate was trained on features that the frame lacks: {quoted(unknown)}")
        return self.forest.predict(rows[self.features].to_numpy(float))

    def given(self, described: Mapping[str, float]) -> Estimate:
        """Return a function that estimates complete structures on one table. Each `t` and `e` has to name a family."""
        known: dict[Structure, float] = {}

        def estimate(structures: Sequence[Structure]) -> list[float]:
            if new := [each for each in dict.fromkeys(structures) if each not in known]:
                known.update(zip(new, self.predict(feature_rows(new, described)).tolist(), strict=True))
            return [known[each] for each in structures]

        return estimate

    def contents(self) -> tuple[Header, dict[str, np.ndarray]]:
        header = {
            "format": FAMILY_FORMAT,
            "features": self.features,
            "meta_features": asdict(self.meta_features),
            "probes": probes.VERSION,
            "datasets": self.datasets,
        }
        return header, vars(self.forest)

    @classmethod
    def from_contents(cls, header: Header, arrays: Mapping[str, np.ndarray]) -> "FamilySurrogate":
        probes.require_version(header["probes"])
        features = header["features"]
        return cls(forest_in(arrays, features), features, MetaFeatures(**header["meta_features"]), header["datasets"])


class RandomRatings:
    """The baseline that a surrogate has to beat. It gives every structure a random rating."""

    label = "rating"
    digest = "none"

    def given(self, table: Table, seed: int) -> Estimate:
        """A structure keeps its rating throughout a fit. With the seed alone, every table would get one structure."""
        return lambda structures: [Random(f"{table.digest} {seed} {each}").random() for each in structures]
