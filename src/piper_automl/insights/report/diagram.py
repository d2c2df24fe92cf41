"""A pipeline laid out as boxes and wires, from left to right."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from piper_automl.grammar.structure import term_of
from piper_automl.grammar.terms import CHAIN, UNION, Term
from piper_automl.operators.learners.blend import weights_of
from piper_automl.operators.pipeline import Pipeline, Step

# These sizes are in pixels, and suit the font in page.css.
_ROW = 40
_GAP = 22
_PADDING = 20
_LETTER = 7.6
_WEIGHT = 40


@dataclass(frozen=True)
class Box:
    """`x` is its left edge and `y` its middle. `kind` is "t", "e", or "end" for the table and the prediction."""

    x: float
    y: float
    width: float
    kind: str
    name: str
    details: str = ""


@dataclass
class Diagram:
    """`wires` are SVG paths, and `notes` are short texts with their places."""

    width: float = 0
    height: float = 0
    boxes: list[Box] = field(default_factory=list)
    wires: list[str] = field(default_factory=list)
    notes: list[tuple[float, float, str]] = field(default_factory=list)

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Diagram":
        term = term_of(pipeline.structure)
        diagram = cls(height=_ROW * _rows(term))
        middle = diagram.height / 2
        weights = [f"{weight:.2f}" for weight in weights_of(pipeline.steps[-1])]
        x = diagram._box(1, middle, "end", "Table")
        x = diagram._draw(term, iter(pipeline.steps), x, middle, weights)
        diagram.width = diagram._box(diagram._wire(x, middle, x + _GAP), middle, "end", "Prediction") + 1
        return diagram

    def _draw(self, term: Term, steps: Iterator[Step], x: float, y: float, weights: list[str]) -> float:
        """Draw the term from `x` on, and return where it ends. `weights` go on the branches of an ensemble."""
        if term.kind == CHAIN:
            for part in term.parts:
                x = self._draw(part, steps, x, y, weights)
            return x
        if term.kind == UNION:
            return self._branches(term, steps, x, y, weights)
        if term.kind == "N":
            return x
        step = next(steps)
        details = ", ".join(f"{name}={value}" for name, value in step.parameters)
        return self._box(self._wire(x, y, x + _GAP), y, term.kind, step.operator, details)

    def _branches(self, term: Term, steps: Iterator[Step], x: float, y: float, weights: list[str]) -> float:
        fork = self._wire(x, y, x + _GAP)
        top = y - _ROW * _rows(term) / 2
        ends = []
        for part in term.parts:
            middle = top + _ROW * _rows(part) / 2
            ends.append((self._draw(part, steps, fork, middle, []), middle))
            top += _ROW * _rows(part)
        join = max(end for end, _ in ends) + (_WEIGHT if weights else _GAP)
        self.wires += [f"M{fork:g} {y:g}V{middle:g}M{end:g} {middle:g}H{join:g}V{y:g}" for end, middle in ends]
        self.notes += [(join - 5, middle - 5, weight) for (_, middle), weight in zip(ends, weights, strict=False)]
        return join

    def _box(self, x: float, y: float, kind: str, name: str, details: str = "") -> float:
        self.boxes.append(Box(x, y, round(_PADDING + _LETTER * len(name)), kind, name, details))
        return x + self.boxes[-1].width

    def _wire(self, x: float, y: float, to: float) -> float:
        self.wires.append(f"M{x:g} {y:g}H{to:g}")
        return to


def _rows(term: Term) -> int:
    return (sum if term.kind == UNION else max)(map(_rows, term.parts)) if term.parts else 1
