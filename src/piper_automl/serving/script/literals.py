"""Values as Python source. Text only ever enters a script through `repr`, so a user's names and labels stay text."""

import inspect
import math
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from piper_automl.serving.script.bundle import Bundle, home_of

_WIDTH, _INDENT, _SHORT = 120, 4, 20


@dataclass(frozen=True)
class _Group:
    """Items within brackets. `opening` holds all that comes before the first, such as `name=Class(`."""

    opening: str
    items: list["str | _Group"]
    closing: str

    def __str__(self) -> str:
        return f"{self.opening}{', '.join(map(str, self.items))}{self.closing}"


def assignment(name: str, value: Any, bundle: Bundle, indent: int) -> str:
    return "\n".join(_lines(_prefixed(f"{name} = ", _expression(value, bundle)), indent, ""))


def _expression(value: Any, bundle: Bundle) -> str | _Group:
    def each_of(values: Iterable[Any]) -> list[str | _Group]:
        return [_expression(each, bundle) for each in values]

    def call(positional: list[Any], named: dict[str, Any]) -> _Group:
        keywords = (_prefixed(f"{name}=", _expression(each, bundle)) for name, each in named.items())
        return _Group(f"{_expression(type(value), bundle)}(", [*each_of(positional), *keywords], ")")

    match value:
        case np.generic():
            return _expression(value.item(), bundle)
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case _ if value is None or type(value) in (bool, int, float, str, range):
            return repr(value)
        case list():
            return _Group("[", each_of(value), "]")
        case tuple():
            return _Group("(", each_of(value), ",)" if len(value) == 1 else ")")
        case dict():
            pairs = (
                _prefixed(f"{_expression(key, bundle)}: ", _expression(each, bundle)) for key, each in value.items()
            )
            return _Group("{", list(pairs), "}")
        case np.ndarray():
            return _Group("np.array([", each_of(value.tolist()), "], object)" if value.dtype == object else "])")
        case _ if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            if (
                home_of(value) == "__main__"
                or getattr(value, "__qualname__", value.__name__) != value.__name__
                or not value.__name__.isidentifier()
            ):
                raise ValueError(f"{value.__name__} is not defined at the top of a module that a script can import")
            return bundle.name_for(value)  # type: ignore[arg-type]
        case _ if hasattr(value, "get_params"):
            defaults = inspect.signature(type(value)).parameters
            given = value.get_params(deep=False).items()
            return call([], {k: v for k, v in given if k not in defaults or repr(v) != repr(defaults[k].default)})
        case _ if is_dataclass(value):
            usual = {
                each.name: each.default if each.default_factory is MISSING else each.default_factory()
                for each in fields(value)
            }
            changed = {name: getattr(value, name) for name in usual if repr(getattr(value, name)) != repr(usual[name])}
            return call([changed.pop("name")] if "name" in changed else [], changed)
    raise ValueError(f"a {type(value).__name__} cannot be written as code")


def _prefixed(prefix: str, expression: str | _Group) -> str | _Group:
    if isinstance(expression, str):
        return prefix + expression
    return _Group(prefix + expression.opening, expression.items, expression.closing)


def _lines(expression: str | _Group, indent: int, end: str) -> list[str]:
    margin = " " * indent
    if isinstance(expression, str) or len(f"{margin}{expression}{end}") <= _WIDTH:
        return [f"{margin}{expression}{end}"]
    inner = [line for item in expression.items for line in _lines(item, indent + _INDENT, ",")]
    if all(isinstance(item, str) or len(str(item)) <= _SHORT for item in expression.items):
        inner = _filled(inner)
    return [margin + expression.opening, *inner, margin + expression.closing.lstrip(",") + end]


def _filled(lines: list[str]) -> list[str]:
    joined = lines[:1]
    for line in lines[1:]:
        if len(longer := f"{joined[-1]} {line.lstrip()}") <= _WIDTH:
            joined[-1] = longer
        else:
            joined.append(line)
    return joined
