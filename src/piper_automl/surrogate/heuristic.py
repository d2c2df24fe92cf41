"""A heuristic is a surrogate that rates the steps which the default strategy could take next.

A step is a pipeline that has not been tried yet. Its gain is the share by which it would lower the ensemble's loss.
"""

import io
import sys
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted
from piper_automl.surrogate import probes
from piper_automl.surrogate.archive import Archived, Header, forest_in, read_archive
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import VERSION, MetaFeatures
from piper_automl.surrogate.steps import OWN_FEATURES, PROBE_FEATURES, SEARCH_FEATURES
from piper_automl.utils import limits
from piper_automl.utils.trust import needing_trust, require_trust

STEP_FORMAT = 3
# This is added to a step's relative cost, because even a free trial is one more chance to overfit, and one more model
# to predict with.
COST_OF_A_PLACE = 0.4
# The probes and pymfe both read a sample of bounded size, so each takes about this long on any table.
_SECONDS_TO_PROBE = 0.15
_SECONDS_FOR_META_FEATURES = 0.15


@dataclass(frozen=True)
class GainForest:
    """A forest that predicts each step's gain, and corrects the portfolio's order by that.

    At a `caution` of 1, a step has to promise twice as much for its cost in order to come before a step that stands
    half as far down the portfolio.
    """

    forest: Forest
    caution: float

    def predict(self, steps: pd.DataFrame) -> np.ndarray:
        return self.forest.predict(steps.to_numpy())

    def worth(self, gains: np.ndarray, steps: pd.DataFrame) -> np.ndarray:
        place, dearness = steps["place"].to_numpy(), steps["dearness"].to_numpy()
        return gains / (dearness + COST_OF_A_PLACE) / (place + 2) ** self.caution


class FixedOrder:
    """The heuristic that rates all steps alike, which leaves the portfolio's order as it is."""

    def predict(self, steps: pd.DataFrame) -> np.ndarray:
        return np.zeros(len(steps))


@dataclass(frozen=True)
class OwnClass:
    """A fitted class of the user's own. `stored` is that object in skops' format, which names the class and holds none
    of its code.
    """

    fitted: Any
    stored: bytes

    @classmethod
    def of(cls, fitted: Any) -> "OwnClass":
        """Store the object and read it back, so that it behaves as it will in a later fit."""
        import skops.io

        stored = skops.io.dumps(fitted)
        return cls.read(stored, skops.io.get_untrusted_types(data=stored))

    @classmethod
    def read(cls, stored: bytes, trusted: Collection[str]) -> "OwnClass":
        import skops.io

        with zipfile.ZipFile(io.BytesIO(stored)) as inner:
            limits.require_small_archive(inner, limits.OTHER_FILE_BYTES, "It")
        require_trust(foreign := skops.io.get_untrusted_types(data=stored), trusted, "It", "trusted=[...]")
        try:
            with importing_from(Path.cwd()):
                return cls(skops.io.loads(stored, trusted=foreign), stored)
        except (ImportError, AttributeError) as error:
            raise PiperError(f"{error}. Its file has to be in the current folder, or on PYTHONPATH") from error

    def predict(self, steps: pd.DataFrame) -> np.ndarray:
        name = type(self.fitted).__name__
        try:
            ratings = np.asarray(self.fitted.predict(steps), float)
        except Exception as error:
            raise PiperError(f"{name}.predict failed. {type(error).__name__}: {error}") from error
        if ratings.shape != (len(steps),):
            raise PiperError(f"{name}.predict must give a number for each of {len(steps)} steps; got {ratings.shape}")
        return ratings


@dataclass(frozen=True)
class Heuristic(Archived):
    """A `model` together with the `features` of a step that it reads. The step with the greatest rating is
    tried first.
    """

    model: GainForest | OwnClass | FixedOrder
    features: Sequence[str]
    meta_features: MetaFeatures
    datasets: list[str]

    label: ClassVar[str] = "gain"

    @classmethod
    def of_fixed_order(cls, datasets: list[str]) -> "Heuristic":
        return cls(FixedOrder(), SEARCH_FEATURES, MetaFeatures(VERSION, 20, 1, 2, measures={}), datasets)

    @property
    def reads_the_table(self) -> bool:
        return not set(self.features) <= set(OWN_FEATURES)

    @property
    def reads_probes(self) -> bool:
        return not set(self.features).isdisjoint(PROBE_FEATURES)

    @property
    def seconds_to_describe(self) -> float:
        """Roughly how long a fit spends on computing the features of a table, before it can rate any step."""
        return _SECONDS_TO_PROBE * self.reads_probes + _SECONDS_FOR_META_FEATURES * self.reads_the_table

    @property
    def is_fixed_order(self) -> bool:
        return isinstance(self.model, FixedOrder)

    def predict(self, steps: pd.DataFrame) -> np.ndarray:
        return self.rate(steps)[0]

    def rate(self, steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each step's rating, and its expected gain if the model predicts one."""
        if ((positions := steps.columns.get_indexer(pd.Index(self.features, object))) < 0).any():
            unknown = [name for name in self.features if name not in steps.columns]
            raise PiperError(f"The surrogate was trained on features that the steps lack: {quoted(unknown)}")
        predicted = self.model.predict(steps.iloc[:, positions])
        if isinstance(self.model, GainForest):
            return self.model.worth(predicted, steps), predicted
        return predicted, None

    def contents(self) -> tuple[Header, dict[str, np.ndarray]]:
        recipe, model = asdict(self.meta_features), self.model
        header = {"format": STEP_FORMAT, "features": self.features, "meta_features": recipe, "datasets": self.datasets}
        header["probes"] = probes.VERSION
        if isinstance(model, OwnClass):
            return header, {"own": np.frombuffer(model.stored, np.uint8)}
        if isinstance(model, GainForest):
            return header | {"caution": model.caution}, vars(model.forest)
        return header | {"is_fixed_order": True}, {}

    @classmethod
    def from_contents(cls, header: Header, arrays: Mapping[str, np.ndarray], trusted: Collection[str]) -> "Heuristic":
        if not set(SEARCH_FEATURES) <= set(features := header["features"]):
            raise ValueError("broken names of features")
        probes.require_version(header["probes"])
        model: GainForest | OwnClass | FixedOrder = FixedOrder()
        if "own" in arrays:
            model = OwnClass.read(arrays["own"].tobytes(), trusted)
        elif not header.get("is_fixed_order"):
            model = GainForest(forest_in(arrays, features), float(header["caution"]))
        return cls(model, features, MetaFeatures(**header["meta_features"]), header["datasets"])


def names_to_trust(path: Path) -> list[str]:
    """List the classes that a fit has to trust in order to use the surrogate in a file."""
    import skops.io

    stored = read_archive(path, lambda header, arrays: arrays["own"].tobytes() if "own" in arrays else None)
    return needing_trust(skops.io.get_untrusted_types(data=stored)) if stored else []


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Make the modules in a folder importable. The folder comes last, so that none of its files hides a library."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
