"""One dataset's measurements: what each candidate said of the validation rows, and what its steps cost.

The log loss of a weighted mean of candidates needs only the probability that each gave to the true class. That is
kept in one byte a row, so that all measurements fit in git.
"""

import json
from dataclasses import astuple, dataclass
from zipfile import BadZipFile

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.files import replacing
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import Size
from piper_automl.stages.project import MEASUREMENTS

FORMAT = 1
# A byte holds this many times the root of the loss, which is finest where the losses are small.
_SCALE = 24
_STORED_SIZE = ("rows", "fits", "inner_rows", "inner_fits", "columns", "width", "classes")


@dataclass(frozen=True)
class Measured:
    """`seconds` has the CPU time of each step. A candidate that failed or took too long has neither part."""

    of_true_class: np.ndarray | None = None
    seconds: tuple[float, ...] = ()


@dataclass
class Measurements:
    dataset: str
    fingerprint: str
    size: Size
    by_pipeline: dict[Pipeline, Measured]

    def write(self) -> None:
        header = {
            "format": FORMAT,
            "fingerprint": self.fingerprint,
            "size": dict(zip(_STORED_SIZE, astuple(self.size), strict=False)),
        }
        header["candidates"] = [
            [str(pipeline.structure), pipeline.steps_as_data(), [round(seconds, 4) for seconds in measured.seconds]]
            for pipeline, measured in self.by_pipeline.items()
        ]
        of_true_class = np.array(
            [each.of_true_class for each in self.by_pipeline.values() if each.of_true_class is not None]
        )
        codes = np.rint(_SCALE * np.sqrt(-np.log(of_true_class.clip(1e-16, 1)))).astype(np.uint8)
        MEASUREMENTS.mkdir(parents=True, exist_ok=True)
        with replacing(MEASUREMENTS / f"{self.dataset}.npz") as partial, partial.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), codes=codes.T.copy())

    @classmethod
    def read(cls, dataset: str) -> "Measurements":
        path = MEASUREMENTS / f"{dataset}.npz"
        try:
            with np.load(path) as arrays:
                header, codes = json.loads(arrays["header"].tobytes()), arrays["codes"].T
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise PiperError(f"{path} is damaged. Restore it with git, or delete it to compute it again") from error
        if header["format"] != FORMAT:
            raise PiperError(f"{path} has format {header['format']}, and this PIPER reads format {FORMAT}")
        rows = iter(np.exp(-((codes / _SCALE) ** 2)))
        by_pipeline = {
            Pipeline.from_data(structure, steps): Measured(next(rows), tuple(seconds)) if seconds else Measured()
            for structure, steps, seconds in header["candidates"]
        }
        return cls(dataset, header["fingerprint"], Size(*(header["size"][name] for name in _STORED_SIZE)), by_pipeline)
