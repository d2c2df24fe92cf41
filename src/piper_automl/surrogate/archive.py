"""The file of a surrogate: a NumPy archive of plain arrays with a JSON header."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from piper_automl.errors import DAMAGE, PiperError
from piper_automl.surrogate.forest import Forest
from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import replacing

# Formats 1 and 2 estimate the paper's structures, 3 rates a search's steps, and 4 estimates structures of families.
FORMAT = 4
_KIND = "piper-surrogate"

Header = dict[str, Any]
_Content = TypeVar("_Content")


class Archived:
    """A surrogate that can be saved. A subclass says what its `contents` are."""

    def contents(self) -> tuple[Header, dict[str, np.ndarray]]:
        raise NotImplementedError

    @property
    def digest(self) -> str:
        """A hash that is equal for equal surrogates, however their files were compressed."""
        return _digest(self._arrays())

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **self._arrays())  # type: ignore[arg-type]

    def _arrays(self) -> dict[str, np.ndarray]:
        header, arrays = self.contents()
        return {"header": np.frombuffer(json.dumps({"kind": _KIND, **header}).encode(), np.uint8), **arrays}


def read_archive(path: Path, build: Callable[[Header, Mapping[str, np.ndarray]], _Content]) -> _Content:
    try:
        limits.require_within(path.stat().st_size, limits.OTHER_FILE_BYTES, path, "bytes")
        content = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise PiperError(f"Cannot read the surrogate {path}: {error.strerror}") from error
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
            limits.require_small_archive(archive.zip, limits.OTHER_FILE_BYTES, "It")
            header = json.loads(archive["header"].tobytes())
            if header["kind"] != _KIND:
                raise ValueError("another kind of archive")
            if (version := header["format"]) > FORMAT:
                raise PiperError(f"It has format {version}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
            return build(header, archive)
    except PiperError as error:
        raise PiperError(f"Cannot use the surrogate {path}. {error}") from error
    except (zipfile.BadZipFile, zlib.error, OSError, *DAMAGE) as error:
        raise PiperError(f"{path} is not a PIPER surrogate, or is damaged") from error


def summary_of(path: Path) -> tuple[str, list[str]]:
    """Return a surrogate's digest and the tables that it learned from. Reading those builds no class of the user's."""
    return read_archive(path, lambda header, arrays: (_digest(arrays), header["datasets"]))


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()[:16]


def forest_in(arrays: Mapping[str, np.ndarray], features: Sequence[str], prefix: str = "") -> Forest:
    if not isinstance(features, list | tuple) or not all(isinstance(name, str) for name in features):
        raise ValueError("broken names of features")
    forest = Forest(**{field.name: arrays[prefix + field.name] for field in fields(Forest)})
    if not forest.is_sound(len(features)):
        raise ValueError("broken trees")
    return forest
