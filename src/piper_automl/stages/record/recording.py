"""One dataset's part of the record, and its file: a NumPy archive with a JSON header.

The loss of any weighted mean of pipelines needs one number a row from each: the probability that it gave to the true
class, or its error. That is kept in one byte, so that the record fits in git and holds no row and no label.
"""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.migration import up_to_date
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.classification import LEAST_PROBABILITY, Classification
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.surrogate.portfolio.costs import Size
from piper_automl.tables.features import Block, Kind
from piper_automl.utils.atomic_writes import replacing

FORMAT = 3
# A signed byte counts steps in the fourth root of a row's loss, up to the pipeline's greatest. They are finest near 0.
_STEPS = 127
_STEPS_OF_FORMAT_1 = 24
_SIZE_OF_FORMAT_1 = ("rows", "fits", "inner_rows", "inner_fits", "columns", "width", "classes")
_TIMEOUT_OF_FORMAT_1 = 8.0


@dataclass(frozen=True)
class PipelineRecording:
    """One pipeline on one table. `seconds` has the CPU time of each step.

    `codes` has a byte for each validation row and then for each test row, from which `loss_inputs` are restored.

    A pipeline that failed or took too long has no codes and no scale, and all its seconds in its last step.
    """

    seconds: tuple[float, ...]
    codes: np.ndarray | None = None
    scale: float = 0
    was_cut_short: bool = False

    @classmethod
    def of(
        cls, seconds: tuple[float, ...], loss_inputs: np.ndarray, problem: str, was_cut_short: bool
    ) -> "PipelineRecording":
        roots = np.sqrt(-np.log(loss_inputs.clip(max=1))) if problem == Classification.name else loss_inputs
        scale = float(f"{np.abs(roots).max():.4g}") or 1
        codes = np.rint(_STEPS * np.sign(roots) * np.sqrt(np.abs(roots) / scale)).astype(np.int8)
        return cls(seconds, codes, scale, was_cut_short)

    @classmethod
    def failed(cls, pipeline: Pipeline, seconds: float) -> "PipelineRecording":
        return cls((*[0.0] * (len(pipeline.steps) - 1), seconds))

    def loss_inputs(self, problem: str) -> np.ndarray | None:
        if self.codes is None:
            return None
        shares = self.codes.astype(np.float32) / _STEPS
        roots = self.scale * shares * np.abs(shares)
        return np.exp(-(roots**2)).clip(LEAST_PROBABILITY) if problem == Classification.name else roots


@dataclass(frozen=True, eq=False)
class Recording:
    """Every pipeline that was measured on one table.

    `content` is the hash of the table's file, or its address. `rows` counts the rows to train and validate on, and
    `described` has their meta-features. `size` holds no column's name. `split_digest` tells which rows were tested and
    validated on, and is empty in a recording from before format 3.
    """

    dataset: str
    content: str
    fingerprint: str
    problem_name: str
    rows: int
    validation_rows: int
    size: Size
    described: dict[str, float | None]
    description_fingerprint: str
    by_pipeline: dict[Pipeline, PipelineRecording]
    split_digest: str = ""

    @property
    def problem(self) -> Problem:
        """A problem that knows the loss, and nothing of the target."""
        if self.problem_name == Classification.name:
            return Classification(np.arange(self.size.outputs))
        return Regression()

    @cached_property
    def catalogue(self) -> Catalogue:
        return CATALOGUES[self.problem_name]["default"].for_blocks(self.size.blocks)

    def write(self, path: Path) -> None:
        header = {"format": FORMAT, **vars(replace(self)), "size": asdict(self.size)}
        header["by_pipeline"] = [
            [str(pipeline.structure), pipeline.steps_as_data(), each.seconds, each.scale, each.was_cut_short]
            for pipeline, each in self.by_pipeline.items()
        ]
        codes = np.array([each.codes for each in self.by_pipeline.values() if each.codes is not None], np.int8)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            # Pipelines mostly agree on a row, so it compresses better with a row's codes side by side.
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), codes=codes.T.copy())

    @classmethod
    def read(cls, path: Path) -> "Recording":
        try:
            with np.load(path) as arrays:
                header = json.loads(arrays["header"].tobytes())
                codes = arrays["codes"].T
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise PiperError(f"{path} is damaged. Restore it with git, or delete it to measure it again") from error
        if (version := header.pop("format")) > FORMAT:
            raise PiperError(f"{path} has format {version}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
        if version == 1:
            return _of_format_1(path.stem, header, codes)
        rows = iter(codes)
        blocks = tuple(Block(**each | {"kind": Kind(each["kind"])}) for each in header["size"]["blocks"])
        by_pipeline = {
            Pipeline.from_data(structure, steps): PipelineRecording(
                tuple(seconds), next(rows) if scale else None, scale, is_cut
            )
            for structure, steps, seconds, scale, is_cut in header["by_pipeline"]
        }
        return cls(**header | {"size": Size(**header["size"] | {"blocks": blocks}), "by_pipeline": by_pipeline})


def _of_format_1(dataset: str, header: dict[str, Any], codes: np.ndarray) -> Recording:
    """Format 1 is of classification, and has no meta-features or test rows. Every other row becomes a test row."""
    size = Size(*(header["size"][name] for name in _SIZE_OF_FORMAT_1))
    indicators = size.width - size.columns + 1
    kinds = [Block("", Kind.CATEGORY, indicators, indicators)] if indicators > 1 else []
    size = replace(size, blocks=(*kinds, *[Block("", Kind.NUMBER, 1)] * (size.columns - len(kinds))))
    # It counted steps in the square root. The codes are not rounded again, so that nothing is lost.
    recoded = iter(_STEPS * np.sqrt(codes / _STEPS_OF_FORMAT_1))
    by_pipeline = {}
    for structure, steps, seconds in header["candidates"]:
        pipeline = up_to_date(Pipeline.from_data(structure, steps))
        by_pipeline[pipeline] = PipelineRecording.failed(pipeline, _TIMEOUT_OF_FORMAT_1)
        if seconds:
            own = next(recoded)
            padded = (*[0.0] * (len(pipeline.steps) - len(seconds)), *seconds)
            by_pipeline[pipeline] = PipelineRecording(padded, np.r_[own[::2], own[1::2]], scale=1)
    count = codes.shape[-1]
    rows = count if size.fits > 1 else size.rows + count
    return Recording(dataset, "", "", Classification.name, rows, (count + 1) // 2, size, {}, "", by_pipeline)
