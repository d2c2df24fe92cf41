"""Values as Python source. Text only ever enters a script through `repr`, so a user's names and labels stay text."""

import inspect
import math
import pickle
from collections.abc import Iterable
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from enum import Enum
from importlib import import_module
from itertools import takewhile
from typing import Any

import numpy as np

_LINE_LENGTH = 120
_INDENT = 4
# Items of up to this many characters share a line, so that a long list of names does not take a line for each.
_SHORT_ITEM = 25


@dataclass(frozen=True)
class _Brackets:
    """Items within brackets. `opening` holds all that comes before the first, such as `name=Class(`."""

    opening: str
    items: list["_Expression"]
    closing: str

    def __str__(self) -> str:
        return f"{self.opening}{', '.join(map(str, self.items))}{self.closing}"


_Expression = str | _Brackets


class LiteralWriter:
    """Writes values as code. `origins` has the module and the attribute for each name that the code uses."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.origins: dict[str, tuple[str, str]] = {}
        self._taken = set(taken)

    def assignment(self, name: str, value: Any, indent: int) -> str:
        """Raises ValueError for a value that cannot be written as code."""
        return "\n".join(_lines(_prefixed(f"{name} = ", self._expression(value)), indent, ""))

    def name_of(self, definition: Any) -> str:
        """Return the name by which the code knows a type or a function."""
        name = definition.__name__
        # Before NumPy 2.2, a ufunc has no `__module__`.
        module = pickle.whichmodule(definition, name)  # type: ignore[attr-defined]
        if module == "__main__" or getattr(definition, "__qualname__", name) != name or not name.isidentifier():
            raise ValueError(f"{name} is not defined at the top of a module that a script can import")
        origin = _public_module(definition, module), name
        while name in self._taken or self.origins.setdefault(name, origin) != origin:
            name += "_"
        return name

    def _expression(self, value: Any) -> _Expression:
        match value:
            case Enum():
                return f"{self.name_of(type(value))}.{value.name}"
            case np.generic():
                return self._expression(value.item())
            case float() if not math.isfinite(value):
                return f"float('{value}')"
            case _ if value is None or type(value) in (bool, int, float, str, range):
                return repr(value)
            case list():
                return _Brackets("[", self._each(value), "]")
            case tuple():
                return _Brackets("(", self._each(value), ",)" if len(value) == 1 else ")")
            case dict():
                pairs = [_prefixed(f"{self._expression(key)}: ", self._expression(each)) for key, each in value.items()]
                return _Brackets("{", pairs, "}")
            case np.ndarray():
                closing = "], object)" if value.dtype == object else "])"
                return _Brackets(f"{self.name_of(np.array)}([", self._each(value.tolist()), closing)
            case _ if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
                return self.name_of(value)
            case _ if hasattr(value, "get_params"):
                return self._estimator(value)
            case _ if is_dataclass(value):
                return self._dataclass(value)
        raise ValueError(f"a {type(value).__name__} cannot be written as code")

    def _each(self, values: Iterable[Any]) -> list[_Expression]:
        return [self._expression(each) for each in values]

    def _estimator(self, value: Any) -> _Brackets:
        usual = inspect.signature(type(value)).parameters
        given = value.get_params(deep=False)
        changed = [name for name in given if name not in usual or repr(given[name]) != repr(usual[name].default)]
        return self._call(type(value), [], {name: given[name] for name in changed})

    def _dataclass(self, value: Any) -> _Brackets:
        """The name and what follows it without a default are written by position, as in `Column('age', 'number')`."""
        given = [each for each in fields(value) if each.init]
        changed = {each.name: getattr(value, each.name) for each in given if not _is_default(value, each)}
        required = takewhile(lambda each: _default_of(each) is MISSING, given) if given[0].name == "name" else ()
        positional = [changed.pop(each.name) for each in required]
        return self._call(type(value), positional, changed)

    def _call(self, kind: type, positional: list[Any], named: dict[str, Any]) -> _Brackets:
        keywords = [_prefixed(f"{name}=", self._expression(each)) for name, each in named.items()]
        return _Brackets(f"{self.name_of(kind)}(", [*self._each(positional), *keywords], ")")


def _public_module(definition: Any, module: str) -> str:
    """Return the shortest path from which another library offers it: sklearn.tree, and not sklearn.tree._classes."""
    parts = module.split(".")
    if parts[0] == "piper_automl":
        return module
    paths = (".".join(parts[:length]) for length in range(1, len(parts)))
    return next(
        (path for path in paths if getattr(import_module(path), definition.__name__, None) is definition), module
    )


def _default_of(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _is_default(value: Any, field: Field[Any]) -> bool:
    """Arrays have no plain equality, so the values are compared as text."""
    return repr(getattr(value, field.name)) == repr(_default_of(field))


def _prefixed(prefix: str, expression: _Expression) -> _Expression:
    if isinstance(expression, str):
        return prefix + expression
    return _Brackets(prefix + expression.opening, expression.items, expression.closing)


def _lines(expression: _Expression, indent: int, end: str) -> list[str]:
    margin = " " * indent
    if isinstance(expression, str) or len(f"{margin}{expression}{end}") <= _LINE_LENGTH:
        return [f"{margin}{expression}{end}"]
    inner = [line for item in expression.items for line in _lines(item, indent + _INDENT, ",")]
    if all(len(str(item)) <= _SHORT_ITEM for item in expression.items):
        inner = _filled(inner)
    return [margin + expression.opening, *inner, margin + expression.closing.lstrip(",") + end]


def _filled(lines: list[str]) -> list[str]:
    joined = lines[:1]
    for line in lines[1:]:
        longer = f"{joined[-1]} {line.lstrip()}"
        if len(longer) <= _LINE_LENGTH:
            joined[-1] = longer
        else:
            joined.append(line)
    return joined
