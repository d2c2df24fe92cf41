"""The names under which a model file holds PIPER's own types, so that the types can move."""

from collections.abc import Callable
from typing import Any, TypeVar

_Type = TypeVar("_Type", bound=type)

TYPES_BY_TAG: dict[str, type] = {}
_TAG, _STATE = "piper type", "state"


def stored(tag: str) -> Callable[[_Type], _Type]:
    """Let a model file hold objects of a type. Once released, its tag and its attributes change only by a migration."""

    def register(kind: _Type) -> _Type:
        if TYPES_BY_TAG.setdefault(tag, kind).__qualname__ != kind.__qualname__:
            raise TypeError(f"{kind.__name__} and {TYPES_BY_TAG[tag].__name__} have the same tag")
        return kind

    return register


def tagged(value: Any) -> Any:
    """With each object of a stored type as a dict of its tag and its attributes."""
    if type(value) in (list, tuple):
        return type(value)(map(tagged, value))
    if type(value) is dict:
        return {key: tagged(each) for key, each in value.items()}
    tag = next((tag for tag, kind in TYPES_BY_TAG.items() if kind is type(value)), None)
    return value if tag is None else {_TAG: tag, _STATE: tagged(dict(value.__getstate__() or {}))}


def untagged(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(untagged, value))
    if type(value) is not dict:
        return value
    if _TAG not in value:
        return {key: untagged(each) for key, each in value.items()}
    made: Any = object.__new__(TYPES_BY_TAG[value[_TAG]])
    vars(made).update(untagged(value[_STATE]))
    return made
