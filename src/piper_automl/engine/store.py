"""Where workers leave what they computed."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import cloudpickle
import numpy as np

from piper_automl.engine.processes.launcher_handle import writing_temporary_files
from piper_automl.errors import Halted, PiperError
from piper_automl.utils.atomic_writes import replacing

_PARTS = ("fitted", "output", "cut", "cost")


def output_key(node_key: str) -> str:
    return f"{node_key}-output"


def cut_key(node_key: str) -> str:
    """Only a node that the deadline cut short has this part."""
    return f"{node_key}-cut"


def keys_of_node(node_key: str) -> list[str]:
    """In the order of writing. The cost comes last, so it also says that the node is whole."""
    return [f"{node_key}-{part}" for part in _PARTS]


class FolderStore:
    """Values by key, one file each. Writes are atomic, and arrays are memory-mapped, so processes share them."""

    def __init__(self, folder: Path, is_temporary: bool = False) -> None:
        self._folder = folder
        self._is_temporary = is_temporary

    def put(self, key: str, value: Any) -> None:
        array, other = self._paths(key)
        is_array = isinstance(value, np.ndarray)
        with self._writing(array if is_array else other) as file:
            if is_array:
                np.save(file, value)
            else:
                cloudpickle.dump(value, file, protocol=5)

    def get(self, key: str) -> Any:
        array, other = self._paths(key)
        try:
            if array.exists():
                return np.asarray(np.load(array, mmap_mode="r"))
            with other.open("rb") as file:
                return pickle.load(file)
        except MemoryError:
            raise
        except Exception as error:  # Unpickling a damaged file can raise anything.
            raise PiperError(f"{self._folder} is damaged: {key}: {type(error).__name__}: {error}") from error

    def size(self, key: str) -> int:
        """The bytes that a value takes, or 0 if there is none."""
        return sum(path.stat().st_size for path in self._paths(key) if path.exists())

    def discard(self, key: str) -> None:
        for path in self._paths(key):
            path.unlink(missing_ok=True)

    def node_keys(self) -> set[str]:
        """Of every node that has a part here."""
        named = (path.stem.rpartition("-") for path in self._folder.iterdir())
        return {node_key for node_key, _, part in named if part in _PARTS}

    def packed(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Those that are here, for another store's `unpack`."""
        return {path.name: path.read_bytes() for key in keys for path in self._paths(key) if path.exists()}

    def unpack(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            if not (path := self._folder / Path(name).name).exists():
                with self._writing(path) as file:
                    file.write(content)

    @contextmanager
    def _writing(self, path: Path) -> Iterator[IO[bytes]]:
        try:
            with (
                writing_temporary_files() if self._is_temporary else nullcontext(),
                replacing(path) as partial,
                partial.open("wb") as file,
            ):
                yield file
        except OSError as error:
            raise Halted.by_disk(self._folder, error) from error

    def _paths(self, key: str) -> tuple[Path, Path]:
        return self._folder / f"{key}.npy", self._folder / f"{key}.pickle"
