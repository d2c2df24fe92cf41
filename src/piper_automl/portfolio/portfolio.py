"""A portfolio and its file, which is plain JSON."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from piper_automl import limits
from piper_automl.errors import DAMAGE, PiperError, quoted
from piper_automl.files import read_json, write_json
from piper_automl.grammar.structure import slots
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.migration import up_to_date
from piper_automl.operators.pipeline import Pipeline, require_fit_for_trials
from piper_automl.portfolio.costs import CostModel
from piper_automl.problems.classification import Classification

FORMAT = 1
FILE_NAME = "portfolio.json"
_ORDERS = ("pipelines", "for_large_tables")
_KIND = "piper-portfolio"
# What the format calls the width of a prediction.
_STORED_OUTPUTS = "classes"
_OPERATORS = CATALOGUES[Classification.name]["default"]
# From so many rows on, other pipelines pay, such as deep networks.
LARGE_FROM = 3000


@dataclass(frozen=True)
class Portfolio:
    """Pipelines of the default operators, in the order in which to try them, and the datasets that taught it."""

    pipelines: tuple[Pipeline, ...]
    for_large_tables: tuple[Pipeline, ...]
    costs: CostModel
    datasets: tuple[str, ...]

    def pipelines_for(self, rows: int) -> tuple[Pipeline, ...]:
        return self.for_large_tables if rows >= LARGE_FROM else self.pipelines

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self._as_data()).encode()).hexdigest()[:16]

    def save(self, path: Path) -> None:
        write_json(path, self._as_data())

    @classmethod
    def read(cls, path: Path) -> "Portfolio":
        try:
            limits.require_within(path.stat().st_size, limits.OTHER_FILE_BYTES, "It", "bytes")
            return cls._from_data(read_json(path))
        except OSError as error:
            raise PiperError(f"Cannot read the portfolio {path}: {error.strerror}") from error
        except PiperError as error:
            raise PiperError(f"Cannot use the portfolio {path}. {error}") from error
        except DAMAGE as error:
            raise PiperError(f"{path} is not a PIPER portfolio, or is damaged") from error

    @classmethod
    def _from_data(cls, data: Any) -> "Portfolio":
        if data["kind"] != _KIND:
            raise ValueError("another kind of file")
        if data["format"] > FORMAT:
            raise PiperError(f"It has format {data['format']}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
        small, large = (
            tuple(_checked(up_to_date(Pipeline.from_data(*entry))) for entry in data[name]) for name in _ORDERS
        )
        if not small or not large:
            raise PiperError("It has no pipelines")
        weights = {
            operator: {"outputs" if name == _STORED_OUTPUTS else name: float(weight) for name, weight in each.items()}
            for operator, each in data["costs"]["weights"].items()
        }
        rows, width, outputs = (max(int(most), 1) for most in data["costs"]["largest"])
        return cls(small, large, CostModel(weights, [rows, width, outputs]), tuple(data["datasets"]))

    def _as_data(self) -> dict[str, Any]:
        orders = {
            name: [[str(pipeline.structure), pipeline.steps_as_data()] for pipeline in getattr(self, name)]
            for name in _ORDERS
        }
        weights = {
            operator: dict(
                sorted((_STORED_OUTPUTS if name == "outputs" else name, weight) for name, weight in each.items())
            )
            for operator, each in self.costs.weights.items()
        }
        return {
            "kind": _KIND,
            "format": FORMAT,
            "datasets": self.datasets,
            **orders,
            "costs": asdict(replace(self.costs, weights=weights)),
        }


def _checked(pipeline: Pipeline) -> Pipeline:
    require_fit_for_trials(pipeline.structure)
    if unknown := {step.operator for step in pipeline.steps} - {operator.name for operator in _OPERATORS.operators}:
        raise PiperError(f"It needs operators that this PIPER lacks: {quoted(sorted(unknown))}")
    for symbol, step in zip(slots(pipeline.structure), pipeline.steps, strict=True):
        operator = _OPERATORS[step.operator]
        if operator.symbol != symbol or dict(step.parameters).keys() != operator.ranges.keys():
            raise PiperError(f"{step} does not suit its place in {pipeline.structure}, or has other parameters")
        for name, value in step.parameters:
            operator.ranges[name].position_of(value)
    return pipeline
