"""A trained surrogate and its file, a NumPy archive of plain arrays with a JSON header."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from piper_automl.errors import PiperError, quoted
from piper_automl.files import replacing
from piper_automl.grammar import Structure
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.structural import STRUCTURAL_FEATURES, structural_features
from piper_automl.tables.table import Table

FORMAT = 1
_KIND = "piper-surrogate"

Estimate = Callable[[Sequence[Structure]], list[float]]


@dataclass(frozen=True)
class Surrogate:
    """A forest that predicts `label` from `features`, and what it was trained on."""

    forest: Forest
    features: list[str]
    meta_features: MetaFeatures
    label: str
    datasets: list[str]

    def for_table(self, table: Table) -> Estimate:
        """Describe the table once, and return a function that estimates a batch of complete structures on it."""
        described = self.meta_features.describe(table)
        names = [*described, *STRUCTURAL_FEATURES]
        if unknown := [name for name in self.features if name not in names]:
            raise PiperError(f"The surrogate was trained on features that this PIPER lacks: {quoted(unknown)}")
        order = [names.index(name) for name in self.features]
        known: dict[tuple[int, ...], float] = {}

        def estimate(structures: Sequence[Structure]) -> list[float]:
            shapes = list(map(structural_features, structures))
            if new := [shape for shape in dict.fromkeys(shapes) if shape not in known]:
                rows = np.array([[*described.values(), *shape] for shape in new])
                known.update(zip(new, self.forest.predict(rows[:, order]).tolist(), strict=True))
            return [known[shape] for shape in shapes]

        return estimate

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
            content = io.BytesIO(path.read_bytes())
        except OSError as error:
            raise PiperError(f"Cannot read the surrogate {path}: {error.strerror}") from error
        try:
            with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
                return cls._from_archive(archive)
        except PiperError as error:
            raise PiperError(f"Cannot use the surrogate {path}. {error}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise PiperError(f"{path} is not a PIPER surrogate, or is damaged") from error

    @classmethod
    def _from_archive(cls, archive: np.lib.npyio.NpzFile) -> "Surrogate":
        header = json.loads(archive["header"].tobytes())
        if header["kind"] != _KIND:
            raise ValueError("another kind of archive")
        if header["format"] > FORMAT:
            raise PiperError(f"It has format {header['format']}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
        forest = Forest(**{field.name: archive[field.name] for field in fields(Forest)})
        if not forest.is_sound(len(header["features"])):
            raise ValueError("broken trees")
        meta_features = MetaFeatures(**header["meta_features"])
        return cls(forest, header["features"], meta_features, header["label"], header["datasets"])

    def _arrays(self) -> dict[str, np.ndarray]:
        header = {
            "kind": _KIND,
            "format": FORMAT,
            "label": self.label,
            "features": self.features,
            "meta_features": asdict(self.meta_features),
            "datasets": self.datasets,
        }
        return {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **vars(self.forest)}
