"""The folder in which workers leave what they computed, for each other and for the process that runs the fit."""

import io
import mmap
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import cloudpickle
import numpy as np

from piper_automl.engine.node_parts import Part
from piper_automl.engine.processes.launcher_handle import writing_temporary_files
from piper_automl.errors import Halted, PiperError
from piper_automl.utils.atomic_writes import replacing
from piper_automl.utils.stored_types import TAGS_BY_TYPE, TYPES_BY_TAG

_ARRAY = ".npy"
_PICKLE = ".pickle"
_SHARED = ".shared"
_SUFFIXES = _PICKLE, _ARRAY, _SHARED
# Arrays in a shared file begin at multiples of this many bytes, as NumPy's own do.
_ALIGNMENT = 64


class FolderStore:
    """Values by key, one file each. Writes are atomic, and arrays are memory-mapped, so that processes share them."""

    def __init__(self, folder: Path, is_temporary: bool = False) -> None:
        self._folder = folder
        self._is_temporary = is_temporary

    def __contains__(self, key: str) -> bool:
        return bool(self.size(key))

    def __setitem__(self, key: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            with self._writing(key + _ARRAY) as file:
                np.save(file, value)
        else:
            with self._writing(key + _PICKLE) as file:
                _Pickler(file, protocol=5).dump(value)

    def __getitem__(self, key: str) -> Any:
        try:
            if (array := self._folder / (key + _ARRAY)).exists():
                return np.asarray(np.load(array, mmap_mode="r"))
            with (self._folder / (key + _PICKLE)).open("rb") as file:
                return _Unpickler(file).load()
        except MemoryError:
            raise
        except Exception as error:  # Unpickling a damaged file can raise anything.
            raise PiperError(f"{self._folder} is damaged: {key}: {type(error).__name__}: {error}") from error

    def __delitem__(self, key: str) -> None:
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                os.unlink(f"{self._folder}/{key}{suffix}")  # noqa: PTH108

    def share(self, key: str, value: Any) -> None:
        """Store an object with large arrays in it, for `shared` to read."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = io.BytesIO()
        _Pickler(pickled, protocol=5, buffer_callback=buffers.append).dump(value)
        with self._writing(key + _SHARED) as file:
            pickle.dump((pickled.getvalue(), [buffer.raw().nbytes for buffer in buffers]), file)
            for buffer in buffers:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(buffer.raw())

    def shared(self, key: str) -> Any:
        """Read what `share` stored. Its arrays are read-only, and all processes have them in the same memory."""
        with (self._folder / (key + _SHARED)).open("rb") as file:
            pickled, sizes = pickle.load(file)
            end = file.tell()
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        buffers = []
        for size in sizes:
            start = end + -end % _ALIGNMENT
            end = start + size
            buffers.append(content[start:end])
        return _Unpickler(io.BytesIO(pickled), buffers=buffers).load()

    def size(self, key: str) -> int:
        """Return the bytes that a value takes, or 0 if there is none."""
        # A search asks this many times for each trial, and a Path takes longer to make than the system takes to answer.
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                return os.stat(f"{self._folder}/{key}{suffix}").st_size  # noqa: PTH116
        return 0

    def node_keys(self) -> set[str]:
        """Return the key of every node that has a part here."""
        names = (path.stem.rpartition("-") for path in self._folder.iterdir())
        return {node_key for node_key, _, part in names if part in list(Part)}

    def discard_node(self, node_key: str) -> None:
        """Delete a node's parts, beginning with the one that shows it to be whole."""
        for part in reversed(Part):
            del self[part.of(node_key)]

    def discard_all_but_nodes(self) -> None:
        for path in list(self._folder.iterdir()):
            if path.stem.rpartition("-")[2] not in list(Part):
                path.unlink(missing_ok=True)

    def packed(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the files of those keys that are here, for another store to `unpack`."""
        paths = (self._folder / (key + suffix) for key in keys for suffix in _SUFFIXES)
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    def unpack(self, files: Mapping[str, bytes]) -> None:
        for given_name, content in files.items():
            name = Path(given_name).name
            if not (self._folder / name).exists():
                with self._writing(name) as file:
                    file.write(content)

    @contextmanager
    def _writing(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (
                writing_temporary_files() if self._is_temporary else nullcontext(),
                replacing(self._folder / name) as partial,
                partial.open("wb") as file,
            ):
                yield file
        except OSError as error:
            raise Halted.by_disk(self._folder, error) from error


class _Pickler(cloudpickle.Pickler):
    """Names PIPER's types by their tags, so that a run folder still opens after their modules have moved."""

    def persistent_id(self, value: Any) -> str | None:
        return TAGS_BY_TYPE.get(value) if isinstance(value, type) else None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, tag: str) -> type:
        return TYPES_BY_TAG[tag]

    def find_class(self, module: str, name: str) -> Any:
        # A Dask worker only passes files on, and should not wait for the libraries that this module imports.
        from piper_automl.engine.migration import tag_of_released_type

        tag = tag_of_released_type(module, name)
        return TYPES_BY_TAG[tag] if tag else super().find_class(module, name)
