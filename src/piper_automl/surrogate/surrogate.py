"""A trained surrogate and its file, a NumPy archive of plain arrays with a JSON header."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl import limits
from piper_automl.errors import DAMAGE, PiperError, quoted
from piper_automl.files import replacing
from piper_automl.grammar import Structure
from piper_automl.surrogate.flow import FLOW_FEATURES, flow_features
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.structural import STRUCTURAL_FEATURES, structural_features
from piper_automl.validation.table import Table

FORMAT = 2
_KIND = "piper-surrogate"
SHAPE_FEATURES = (*STRUCTURAL_FEATURES, *FLOW_FEATURES)

Estimate = Callable[[Sequence[Structure]], list[float]]


def shape_features(structure: Structure) -> tuple[int, ...]:
    return structural_features(structure) + flow_features(structure)


@dataclass(frozen=True)
class Surrogate:
    """A forest that predicts `label` from `features`, and what it was trained on.

    `cost` predicts from `cost_features` how often a structure doubles the seconds of a lone estimator's trial.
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

    def for_table(self, table: Table, affordable_cost: float = math.inf) -> Estimate:
        """Describe the table once, and return a function that estimates a batch of complete structures on it."""
        return self.given(self.meta_features.describe(table) if self.reads_the_table else {}, affordable_cost)

    def given(self, described: Mapping[str, float], affordable_cost: float = math.inf) -> Estimate:
        """The same from a table's meta-features. An estimate loses 1 for each doubling of an affordable cost."""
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

    @property
    def digest(self) -> str:
        """Equal for equal surrogates, however their files were compressed."""
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **self._arrays())  # type: ignore[arg-type]

    @classmethod
    def read(cls, path: Path) -> "Surrogate":
        try:
            limits.require_within(path.stat().st_size, limits.OTHER_FILE_BYTES, path, "bytes")
            content = io.BytesIO(path.read_bytes())
        except OSError as error:
            raise PiperError(f"Cannot read the surrogate {path}: {error.strerror}") from error
        try:
            with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
                return cls._from_archive(archive)
        except PiperError as error:
            raise PiperError(f"Cannot use the surrogate {path}. {error}") from error
        except (zipfile.BadZipFile, zlib.error, OSError, *DAMAGE) as error:
            raise PiperError(f"{path} is not a PIPER surrogate, or is damaged") from error

    @classmethod
    def _from_archive(cls, archive: np.lib.npyio.NpzFile) -> "Surrogate":
        limits.require_small_archive(archive.zip, limits.OTHER_FILE_BYTES, "It")
        header = json.loads(archive["header"].tobytes())
        if header["kind"] != _KIND:
            raise ValueError("another kind of archive")
        if header["format"] > FORMAT:
            raise PiperError(f"It has format {header['format']}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
        forest, meta_features = _forest(archive, "", header["features"]), MetaFeatures(**header["meta_features"])
        surrogate = cls(forest, header["features"], meta_features, header["label"], header["datasets"])
        if header["format"] == 1:
            return surrogate
        cost_features = tuple(header["cost_features"])
        if unknown := [name for name in cost_features if name not in SHAPE_FEATURES]:
            raise PiperError(f"Its costs were trained on features that this PIPER lacks: {quoted(unknown)}")
        return replace(surrogate, cost=_forest(archive, "cost_", cost_features), cost_features=cost_features)

    def _arrays(self) -> dict[str, np.ndarray]:
        header = {
            "kind": _KIND,
            "format": FORMAT if self.cost else 1,
            "label": self.label,
            "features": self.features,
            "meta_features": asdict(self.meta_features),
            "datasets": self.datasets,
        }
        header |= {"cost_features": self.cost_features} if self.cost else {}
        cost = {f"cost_{name}": array for name, array in vars(self.cost).items()} if self.cost else {}
        return {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **vars(self.forest), **cost}


def _forest(archive: np.lib.npyio.NpzFile, prefix: str, features: Sequence[str]) -> Forest:
    if not isinstance(features, list | tuple) or not all(isinstance(name, str) for name in features):
        raise ValueError("broken names of features")
    forest = Forest(**{field.name: archive[prefix + field.name] for field in fields(Forest)})
    if not forest.is_sound(len(features)):
        raise ValueError("broken trees")
    return forest
