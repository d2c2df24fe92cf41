"""Arrays that record what is done to them as the nodes of an ONNX graph.

NumPy hands its operations on a `Tensor` over to it, so the formula by which a model predicts is often its ONNX form.

>>> graph = Graph("_")
>>> prediction = np.tanh(Tensor(graph, "X", float, ndim=2) @ np.ones((3, 1)) + 0.5)
>>> [operation.kind for operation in graph.operations]
['MatMul', 'Add', 'Tanh']
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# NumPy's functions that ONNX has too, with ONNX's names for them.
_ARITHMETIC = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.maximum: "Max",
    np.minimum: "Min",
    np.bitwise_xor: "BitwiseXor",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.sin: "Sin",
    np.tanh: "Tanh",
    np.floor: "Floor",
}
_TESTS = {
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.equal: "Equal",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
}


class NotPortable(Exception):
    """ONNX cannot compute something. The message, if there is one, says why."""


@dataclass(frozen=True)
class Operation:
    kind: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


@dataclass
class Graph:
    """The operations and constants so far. Their names begin with `prefix`, which no input's name may do."""

    prefix: str
    operations: list[Operation] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    _names: dict[Any, str] = field(default_factory=dict)

    def constant(self, value: Any, dtype: Any) -> "Tensor":
        """Equal constants are stored once."""
        array = np.asarray(value).astype(dtype)
        content = array.dtype, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
        name = self._names.setdefault(content, f"{self.prefix}c{len(self.constants)}")
        self.constants[name] = array
        return Tensor(self, name, array.dtype, array.ndim)


@dataclass(frozen=True)
class Subgraph:
    """The body of a loop. Its tensors belong to a graph of their own."""

    inputs: list["Tensor"]
    outputs: list["Tensor"]


class Tensor(NDArrayOperatorsMixin):
    """A value in a graph, whose first axis is the rows.

    Numbers are in double precision, because a tree that reads them magnifies any rounding.
    """

    def __init__(self, graph: Graph, name: str, dtype: Any, ndim: int) -> None:
        self.graph = graph
        self.name = name
        self.dtype = np.dtype(dtype)
        self.ndim = ndim

    def apply(self, kind: str, *others: Any, dtype: Any = None, ndim: int | None = None, **attributes: Any) -> Any:
        """Add the ONNX operation of that `kind`, with this tensor as its first input.

        Further inputs that are not tensors become constants of this tensor's type. The result has that type too, and
        as many axes as the input with the most, unless `dtype` and `ndim` say otherwise.
        """
        (output,) = self.apply_with_outputs(1, kind, *others, **attributes)
        return Tensor(self.graph, output.name, dtype or self.dtype, output.ndim if ndim is None else ndim)

    def apply_with_outputs(self, count: int, kind: str, *others: Any, **attributes: Any) -> list[Any]:
        """Like `apply`, for an operation that has so many outputs."""
        inputs = [self, *map(self._as_tensor, others)]
        first = f"{self.graph.prefix}{len(self.graph.operations)}"
        outputs = [first, *(f"{first}o{nth}" for nth in range(1, count))]
        self.graph.operations.append(Operation(kind, [each.name for each in inputs], outputs, attributes))
        return [Tensor(self.graph, name, self.dtype, max(each.ndim for each in inputs)) for name in outputs]

    def indices(self, value: Any) -> "Tensor":
        """A constant of whole numbers in this tensor's graph."""
        return self.graph.constant(value, np.int64)

    def cast(self, dtype: Any) -> Any:
        return self if self.dtype == dtype else self.apply("Cast", dtype=dtype, to=np.dtype(dtype))

    def astype(self, dtype: Any) -> Any:
        """Like `cast`, but float32 only rounds the values, as it does for an array that then meets doubles."""
        return self.cast(dtype).cast(float) if dtype == np.float32 else self.cast(dtype)

    def clip(self, low: float, high: float) -> Any:
        return self.apply("Clip", low, high)

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceMax", axis, keepdims)

    def cumsum(self) -> Any:
        return self.apply("CumSum", self.indices(0))

    def ravel(self) -> Any:
        return self.apply("Reshape", self.indices([-1]), ndim=1)

    @property
    def shape(self) -> Any:
        return self.apply("Shape", dtype=np.int64, ndim=1)

    def length(self) -> Any:
        """The size of the first axis, as a tensor with one element."""
        return self.apply("Shape", dtype=np.int64, ndim=1, end=1)

    def zeros(self, dtype: Any, ndim: int) -> Any:
        """Zeros in the shape that this tensor holds."""
        return self.apply("ConstantOfShape", dtype=dtype, ndim=ndim, value=np.zeros(1, dtype))

    def __getitem__(self, index: Any) -> Any:
        """Rows are chosen by a slice, a mask or a tensor of positions.

        Of a tuple, only the last part may be other than `:`. It is a position, a list of positions, or None.
        """
        if isinstance(index, slice):
            given = ((index.start, 0), (index.stop, np.iinfo(np.int64).max))
            ends = (default if end is None else end for end, default in given)
            return self.apply("Slice", *(end if isinstance(end, Tensor) else self.indices([end]) for end in ends))
        if isinstance(index, Tensor):
            kind = "Compress" if index.dtype == bool else "Gather"
            return self.apply(kind, index, ndim=self.ndim + index.ndim - 1, axis=0)
        axis, wanted = len(index) - 1, index[-1]
        if wanted is None:
            return self.apply("Unsqueeze", self.indices([axis]), ndim=self.ndim + 1)
        return self.apply("Gather", self.indices(wanted), ndim=self.ndim + np.ndim(wanted) - 1, axis=axis)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, out: Any = None) -> Any:
        first, *others = map(self._as_tensor, given)
        if ufunc in _ARITHMETIC:
            result = first.apply(_ARITHMETIC[ufunc], *others)
        elif ufunc in _TESTS:
            result = first.apply(_TESTS[ufunc], *others, dtype=bool)
        else:
            result = _composed(ufunc)(first, *others)
        if out:  # A graph cannot overwrite a value, so the tensor now stands for the new one.
            vars(out[0]).update(vars(result))
        return result

    def __array_function__(self, function: Callable[..., Any], types: Any, given: Any, named: Any) -> Any:
        return _composed(function)(*given)

    def _as_tensor(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def _reduced(self, kind: str, axis: int, keepdims: bool) -> Any:
        return self.apply(kind, self.indices([axis]), ndim=self.ndim - (not keepdims), keepdims=int(keepdims))


def softmax(logits: Any) -> Any:
    """Of each row of an array or a tensor."""
    if isinstance(logits, Tensor):
        return logits.apply("Softmax", axis=1)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def look_up(table: np.ndarray, positions: Any) -> Any:
    """`table[positions]`, for an array or a tensor of positions."""
    if not isinstance(positions, Tensor):
        return table.take(positions, axis=0)
    found = positions.graph.constant(table, table.dtype)[positions]
    return found.cast(float) if table.dtype.kind == "f" else found


def positions_up_to(count: Tensor) -> Any:
    """`np.arange`, for a tensor with one element."""
    return count.indices(0).apply("Range", count.apply("Squeeze", ndim=0), 1, ndim=1)


def flattened(values: Any) -> Any:
    """An array or a tensor with all its axes after the rows joined into one."""
    if isinstance(values, Tensor):
        return values.apply("Flatten", ndim=2, axis=1)
    return values.reshape(len(values), math.prod(values.shape[1:]))


def bits_of(numbers: Any) -> Any:
    """The 64 bits of each double as a whole number. They are computed, because ONNX cannot reinterpret a type."""
    bias, fraction_bits = 1023, 52
    powers = 2.0 ** np.arange(-bias, bias + 1)
    size = np.maximum(abs(numbers), 2.0 ** (2 - bias))
    exponent = (np.floor(np.log(size) / math.log(2)) + bias).cast(np.int64)
    # Near a power of two, the logarithm may miss the exponent by 1.
    rough = size / look_up(powers, exponent)
    exponent = exponent + (rough >= 2).cast(np.int64) - (rough < 1).cast(np.int64)
    fraction = ((size / look_up(powers, exponent) - 1) * 2.0**fraction_bits).cast(np.int64)
    sign = (numbers < 0).cast(np.int64) * -(2**63)
    return np.where(numbers == 0, 0, sign + exponent * 2**fraction_bits + fraction)


def _composed(function: Callable[..., Any]) -> Callable[..., Any]:
    if function not in _COMPOSED:
        raise NotPortable(f"numpy.{function.__name__} has no translation")
    return _COMPOSED[function]


def _matmul(left: Any, right: Any) -> Any:
    if right.ndim == 1:  # ONNX Runtime 1.21 fails on no rows times a vector.
        return (left @ right[:, None])[(slice(None),) * (left.ndim - 1) + (0,)]
    return left.apply("MatMul", right)


def _where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    dtype = next((each.dtype for each in (chosen, otherwise) if isinstance(each, Tensor)), np.dtype(float))
    both = (each if isinstance(each, Tensor) else condition.graph.constant(each, dtype) for each in (chosen, otherwise))
    return condition.apply("Where", *both, dtype=dtype)


def _side_by_side(parts: Sequence[Tensor]) -> Tensor:
    first, *others = (part[:, None] if part.ndim == 1 else part for part in parts)
    return first.apply("Concat", *others, axis=1) if others else first


def _arctan2(y: Any, x: Any) -> Any:
    """ONNX Runtime has the arctangent in single precision alone. A step of Newton's method doubles its digits."""
    is_steep = abs(y) > abs(x)
    half_turn = np.where(y < 0, -math.pi, math.pi)
    ratio = np.where(is_steep, x, y) / np.where(is_steep, y, np.where(x == 0, 1, x))
    rough = ratio.cast(np.float32).apply("Atan").cast(float)
    sine, cosine = np.sin(rough), np.cos(rough)
    angle = rough + (ratio * cosine - sine) / (cosine + ratio * sine)
    return np.where(is_steep, half_turn / 2 - angle, np.where(x < 0, angle + half_turn, angle))


def _shifted_right(bits: Tensor, count: Tensor) -> Tensor:
    return bits.cast(np.uint64).apply("BitShift", count.cast(np.uint64), direction="RIGHT").cast(bits.dtype)


# NumPy's functions that are built from other operations.
_COMPOSED: dict[Any, Callable[..., Any]] = {
    np.matmul: _matmul,
    np.where: _where,
    np.hstack: _side_by_side,
    np.column_stack: _side_by_side,
    np.concatenate: lambda parts: parts[0].apply("Concat", *parts[1:], axis=0),
    np.nan_to_num: lambda finite: finite,  # Only predictions meet it, and those are finite by then.
    np.cos: lambda x: np.sin(x + math.pi / 2),
    np.log1p: lambda x: np.log(x + 1),
    np.expm1: lambda x: np.exp(x) - 1,
    np.isnan: lambda x: ~(x == x),
    np.isfinite: lambda x: abs(x) < math.inf,
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: lambda x, y: x.apply("Mod", y) if x.dtype.kind == "i" else x - np.floor(x / y) * y,
    np.arctan2: _arctan2,
    np.right_shift: _shifted_right,
}
