"""Finding the surrogate that `surrogate=` names."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from piper_automl.errors import PiperError, quoted
from piper_automl.surrogate.archive import Header, read_archive
from piper_automl.surrogate.family_surrogate import FAMILY_FORMAT, FamilySurrogate, RandomRatings
from piper_automl.surrogate.heuristic import STEP_FORMAT, Heuristic
from piper_automl.surrogate.paper_surrogate import PaperSurrogate
from piper_automl.utils.mlflow_store import is_registered, read_registered

PACKAGED = ("champion", "paper")
FIXED_ORDER, RANDOM = "fixed-order", "random"
FILE_NAME = "surrogate.npz"

StoredSurrogate = PaperSurrogate | Heuristic | FamilySurrogate
AnySurrogate = StoredSurrogate | RandomRatings


@dataclass(frozen=True)
class SurrogateOrigin:
    """Where a surrogate came from. This goes into model files, so the `address` holds no folder or host.

    Only a surrogate from MLflow's registry has a `version`.
    """

    address: str
    version: int | None = None
    is_file: bool = False

    def __str__(self) -> str:
        if self.version is not None:
            return f"{self.address} (version {self.version})"
        return f"{self.address} ({'file' if self.is_file else 'packaged'})"


def read_surrogate(path: Path, trusted: Collection[str] = ()) -> StoredSurrogate:
    def build(header: Header, arrays: Mapping[str, np.ndarray]) -> StoredSurrogate:
        if header["format"] == STEP_FORMAT:
            return Heuristic.from_contents(header, arrays, trusted)
        return (FamilySurrogate if header["format"] == FAMILY_FORMAT else PaperSurrogate).from_contents(header, arrays)

    return read_archive(path, build)


def load_surrogate(
    name: str | os.PathLike[str] | None, seconds_left: float = math.inf, trusted: Collection[str] = ()
) -> tuple[AnySurrogate, SurrogateOrigin]:
    """Return the surrogate, and where it came from."""
    name = "champion" if name is None else name
    if not isinstance(name, str | os.PathLike):
        raise PiperError(f"surrogate must be a name, a path or a models:/ address; got {name!r}")
    if name == RANDOM:
        return RandomRatings(), SurrogateOrigin(str(name))
    if name == FIXED_ORDER:
        return Heuristic.of_fixed_order([]), SurrogateOrigin(str(name))
    if isinstance(name, str) and name in PACKAGED:
        return read_surrogate(Path(__file__).with_name("packaged") / f"{name}.npz"), SurrogateOrigin(str(name))
    if is_registered(name):
        surrogate, version = read_registered(
            str(name), FILE_NAME, partial(read_surrogate, trusted=trusted), seconds_left
        )
        return surrogate, SurrogateOrigin(str(name), int(version))
    path = Path(name).expanduser()
    if not path.exists():
        raise PiperError(
            f"There is no surrogate {str(name)!r}. Give one of {quoted([*PACKAGED, FIXED_ORDER, RANDOM])}, the path "
            "of a surrogate file, or an address such as models:/piper-surrogate@champion"
        )
    path = path / FILE_NAME if path.is_dir() else path
    return read_surrogate(path, trusted), SurrogateOrigin(path.name, is_file=True)
