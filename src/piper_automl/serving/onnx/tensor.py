"""Arrays that record what is done to them as nodes of an ONNX graph.

NumPy hands its operations on them over, so a step's own formula often serves as its translation.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul"}
_FUNCTIONS = {"negative": "Neg", "absolute": "Abs", "maximum": "Max", "minimum": "Min", "bitwise_xor": "BitwiseXor"}
_NAMESAKES = {name: name.title() for name in ("exp", "log", "sqrt", "sin", "tanh", "floor")}
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "greater_equal": "GreaterOrEqual"}
_LOGIC = {"equal": "Equal", "bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"}


class NotPortable(Exception):
    """Something that ONNX cannot compute. The message, if any, says why."""


@dataclass(frozen=True)
class Operation:
    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Plain data, so that finding out what can go into ONNX needs no ONNX. No input's name begins with `prefix`."""

    prefix: str
    operations: list[Operation] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def constant(self, value: Any, dtype: Any) -> "Tensor":
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants[name] = array = np.asarray(value).astype(dtype)
        return Tensor(self, name, array.dtype, array.ndim)


class Tensor(NDArrayOperatorsMixin):
    """Its first axis is the rows. Numbers are in double precision, since a tree magnifies any rounding."""

    def __init__(self, graph: Graph, name: str, dtype: Any, ndim: int) -> None:
        self.graph, self.name, self.dtype, self.ndim = graph, name, np.dtype(dtype), ndim

    def through(self, kind: str, *others: Any, dtype: Any = None, ndim: int | None = None, **attributes: Any) -> Any:
        """The result of an operation whose first input this is. Others that are no tensors get its type."""
        inputs, graph = [self, *map(self.alike, others)], self.graph
        output = f"{graph.prefix}{len(graph.operations)}"
        graph.operations.append(Operation(kind, [each.name for each in inputs], output, attributes))
        return Tensor(graph, output, dtype or self.dtype, max(each.ndim for each in inputs) if ndim is None else ndim)

    def alike(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def positions(self, value: Any) -> "Tensor":
        return self.graph.constant(value, np.int64)

    def cast(self, dtype: Any) -> Any:
        return self if self.dtype == dtype else self.through("Cast", dtype=dtype, to=np.dtype(dtype))

    def astype(self, dtype: Any) -> Any:
        """Single precision only rounds, as it does for an array that then meets doubles."""
        return self.cast(dtype).cast(float) if dtype == np.float32 else self.cast(dtype)

    def clip(self, low: float, high: float) -> Any:
        return self.through("Clip", low, high)

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceMax", axis, keepdims)

    def rows_of(self, table: np.ndarray) -> Any:
        """`table[self]`."""
        known = self.graph.constant(table, float if table.dtype.kind == "f" else table.dtype)
        return known.through("Gather", self, ndim=self.ndim + table.ndim - 1)

    def flattened(self) -> Any:
        return self.through("Flatten", ndim=2, axis=1)

    def __getitem__(self, index: tuple[Any, ...]) -> Any:
        """Only the last part of the index may be something other than `:`."""
        axis, wanted = len(index) - 1, index[-1]
        if wanted is None:
            return self.through("Unsqueeze", self.positions([axis]), ndim=self.ndim + 1)
        return self.through("Gather", self.positions(wanted), ndim=self.ndim + np.ndim(wanted) - 1, axis=axis)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, out: Any = None) -> Any:
        name, (first, *others) = ufunc.__name__, map(self.alike, given)
        if name in _COMPOSED:
            result = _COMPOSED[name](first, *others)
        elif name == "matmul" and others[0].ndim == 1:  # ONNX Runtime 1.21 fails on no rows times a vector.
            result = (first @ others[0][:, None])[(slice(None),) * (first.ndim - 1) + (0,)]
        elif kind := (_COMPARISONS | _LOGIC).get(name):
            result = first.through(kind, *others, dtype=bool)
        else:
            ndim = first.ndim + others[0].ndim - 2 if name == "matmul" and others[0].ndim < 3 else None
            result = first.through((_ARITHMETIC | _FUNCTIONS | _NAMESAKES)[name], *others, ndim=ndim)
        if out:
            vars(out[0]).update(vars(result))
        return result

    def __array_function__(self, function: Callable[..., Any], types: Any, given: Any, named: Any) -> Any:
        return _OF_ARRAYS[function](*given)

    def _reduced(self, kind: str, axis: int, keepdims: bool) -> Any:
        return self.through(kind, self.positions([axis]), ndim=self.ndim - (not keepdims), keepdims=int(keepdims))


def softmax(logits: Any) -> Any:
    return logits.through("Softmax", axis=1)


def _where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    dtype = next((each.dtype for each in (chosen, otherwise) if isinstance(each, Tensor)), np.dtype(float))
    both = (each if isinstance(each, Tensor) else condition.graph.constant(each, dtype) for each in (chosen, otherwise))
    return condition.through("Where", *both, dtype=dtype)


def _beside(parts: Sequence[Tensor]) -> Tensor:
    first, *others = (part[:, None] if part.ndim == 1 else part for part in parts)
    return first.through("Concat", *others, axis=1) if others else first


def _arctan2(y: Any, x: Any) -> Any:
    """ONNX Runtime has the arctangent in single precision alone. A step of Newton's method doubles its digits."""
    is_steep, turn = abs(y) > abs(x), np.where(y < 0, -math.pi, math.pi)
    ratio = np.where(is_steep, x, y) / np.where(is_steep, y, np.where(x == 0, 1, x))
    rough = ratio.cast(np.float32).through("Atan").cast(float)
    sine, cosine = np.sin(rough), np.cos(rough)
    angle = rough + (ratio * cosine - sine) / (cosine + ratio * sine)
    return np.where(is_steep, turn / 2 - angle, np.where(x < 0, angle + turn, angle))


def _shifted_right(bits: Tensor, count: Tensor) -> Tensor:
    return bits.cast(np.uint64).through("BitShift", count.cast(np.uint64), direction="RIGHT").cast(bits.dtype)


# Predictions are finite by the time that they meet `nan_to_num`.
_OF_ARRAYS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.hstack: _beside,
    np.column_stack: _beside,
    np.nan_to_num: lambda finite: finite,
}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "cos": lambda x: np.sin(x + math.pi / 2),
    "log1p": lambda x: np.log(x + 1),
    "expm1": lambda x: np.exp(x) - 1,
    "isnan": lambda x: ~(x == x),
    "isfinite": lambda x: abs(x) < math.inf,
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - np.floor(x / y) * y,
    "power": lambda x, y: x.through("Pow", y),
    "arctan2": _arctan2,
    "right_shift": _shifted_right,
}
