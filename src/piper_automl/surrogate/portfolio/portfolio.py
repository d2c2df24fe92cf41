"""A portfolio is a list of pipelines in the order in which to try them. Its file is plain JSON, and has one for each
problem.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from piper_automl.errors import DAMAGE, PiperError
from piper_automl.operators.migration import up_to_date
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.classification import Classification
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.costs import CostModel
from piper_automl.surrogate.portfolio.notation import checked
from piper_automl.tables.features import Block, Kind
from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import read_json, write_text

FORMAT = 2
FILE_NAME = "portfolio.json"
_KIND = "piper-portfolio"
MANY_CLASSES = "many classes"
KINDS = ("small", "large", "rich", MANY_CLASSES)
# From this many rows on, other pipelines pay, such as deep networks.
_LARGE_FROM = 3000
# With more categories than this in one column, generated features such as target means tend to pay.
MANY_CATEGORIES = 20
# Boosting grows a tree for each class. From this many on, a network is as accurate in a small part of the time.
_MANY_CLASSES_FROM = 5


def kind_of(rows: int, blocks: Sequence[Block] = (), outputs: int = 1) -> str:
    """Say which of `KINDS` a table is. A "rich" table has text, dates or a column with many categories.

    Many classes matter only on a table that is not small, since there is time for every learner on the others.
    """
    if outputs >= _MANY_CLASSES_FROM and rows >= _LARGE_FROM:
        return MANY_CLASSES
    if any(
        block.kind in (Kind.TEXT, Kind.DATE, Kind.ENTRIES) or block.indicators > MANY_CATEGORIES for block in blocks
    ):
        return "rich"
    return "large" if rows >= _LARGE_FROM else "small"


@dataclass(frozen=True)
class Portfolio:
    """For each kind of table, the pipelines in the order in which to try them. `digest` is a hash of its file."""

    orders: Mapping[str, tuple[Pipeline, ...]]
    costs: CostModel
    datasets: tuple[str, ...]
    digest: str = field(default="", compare=False)

    def order_for(self, rows: int, blocks: Sequence[Block], outputs: int = 1) -> tuple[Pipeline, ...]:
        """An older portfolio lacks some kinds, so the table counts as the nearest kind that it has."""
        kinds = kind_of(rows, blocks, outputs), kind_of(rows, blocks), kind_of(rows)
        return next(order for kind in kinds if (order := self.orders.get(kind)))

    def pipelines_for(
        self, rows: int, catalogue: Catalogue, blocks: Sequence[Block] = (), outputs: int = 1
    ) -> list[Pipeline]:
        order = self.order_for(rows, blocks, outputs)
        return list(dict.fromkeys(filter(None, (suited(each, catalogue) for each in order))))


def write_portfolios(path: Path, by_problem: Mapping[str, Portfolio]) -> None:
    portfolios = by_problem.values()
    candidates = list(dict.fromkeys(each for own in portfolios for order in own.orders.values() for each in order))
    data = {
        "kind": _KIND,
        "format": FORMAT,
        "datasets": list(dict.fromkeys(name for each in portfolios for name in each.datasets)),
        "candidates": [[str(each.structure), each.steps_as_data()] for each in candidates],
        "problems": {
            problem: {
                "orders": {kind: list(map(candidates.index, order)) for kind, order in each.orders.items()},
                "costs": asdict(each.costs),
            }
            for problem, each in by_problem.items()
        },
    }
    write_text(path, json.dumps(data, allow_nan=False) + "\n")


def read_portfolios(path: Path) -> dict[str, Portfolio]:
    try:
        limits.require_within(path.stat().st_size, limits.OTHER_FILE_BYTES, "It", "bytes")
        return _from_data(read_json(path))
    except OSError as error:
        raise PiperError(f"Cannot read the portfolio {path}: {error.strerror}") from error
    except PiperError as error:
        raise PiperError(f"Cannot use the portfolio {path}. {error}") from error
    except DAMAGE as error:
        raise PiperError(f"{path} is not a PIPER portfolio, or is damaged") from error


def _from_data(data: Any) -> dict[str, Portfolio]:
    if data["kind"] != _KIND:
        raise ValueError("another kind of file")
    if data["format"] > FORMAT:
        raise PiperError(f"It has format {data['format']}, and this PIPER reads up to {FORMAT}. Upgrade PIPER")
    digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
    data = _of_format_1(data) if data["format"] == 1 else data
    candidates = [checked(up_to_date(Pipeline.from_data(*entry))) for entry in data["candidates"]]
    portfolios = {}
    for problem, each in data["problems"].items():
        orders = {kind: tuple(candidates[place] for place in order) for kind, order in each["orders"].items()}
        if not orders["small"] or not orders["large"]:
            raise PiperError("It has no pipelines")
        weights = {
            operator: {name: float(weight) for name, weight in own.items()}
            for operator, own in each["costs"]["weights"].items()
        }
        rows, width, outputs = (max(int(most), 1) for most in each["costs"]["largest"])
        costs = CostModel(weights, [rows, width, outputs])
        portfolios[problem] = Portfolio(orders, costs, tuple(data["datasets"]), digest)
    return portfolios


def _of_format_1(data: Any) -> Any:
    """Migrate a file of format 1, which knows only classification, spells out each order, and has none for rich
    tables.
    """
    candidates, small = [*data["pipelines"], *data["for_large_tables"]], len(data["pipelines"])
    weights = {
        operator: {"outputs" if name == "classes" else name: weight for name, weight in own.items()}
        for operator, own in data["costs"]["weights"].items()
    }
    orders = {"small": range(small), "large": range(small, len(candidates))}
    problems = {Classification.name: {"orders": orders, "costs": data["costs"] | {"weights": weights}}}
    return data | {"candidates": candidates, "problems": problems}
