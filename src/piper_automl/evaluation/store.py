"""Where workers leave what they computed."""

import pickle
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from piper_automl.files import replacing


class FolderStore:
    """Values by key, one file each. Writes are atomic, and arrays are memory-mapped, so processes share them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, key: str, value: Any) -> None:
        array, other = self._paths(key)
        is_array = isinstance(value, np.ndarray)
        with replacing(array if is_array else other) as partial, partial.open("wb") as file:
            if is_array:
                np.save(file, value)
            else:
                cloudpickle.dump(value, file, protocol=5)

    def get(self, key: str) -> Any:
        array, other = self._paths(key)
        if array.exists():
            return np.asarray(np.load(array, mmap_mode="r"))
        with other.open("rb") as file:
            return pickle.load(file)

    def size(self, key: str) -> int:
        """The bytes that a value takes, or 0 if there is none."""
        return sum(path.stat().st_size for path in self._paths(key) if path.exists())

    def discard(self, key: str) -> None:
        for path in self._paths(key):
            path.unlink(missing_ok=True)

    def _paths(self, key: str) -> tuple[Path, Path]:
        return self._folder / f"{key}.npy", self._folder / f"{key}.pickle"
