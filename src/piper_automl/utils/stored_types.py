"""The tags under which model files and run folders hold PIPER's own types, so that the types can move."""

from collections.abc import Callable
from typing import Any, TypeVar

_Type = TypeVar("_Type", bound=type)

TYPES_BY_TAG: dict[str, type] = {}
TAGS_BY_TYPE: dict[type, str] = {}
_TAG = "piper type"
_STATE = "state"


def stored(tag: str) -> Callable[[_Type], _Type]:
    """Let files hold objects of a type. Once it is released, its tag and its attributes change only by a migration."""

    def register(kind: _Type) -> _Type:
        if TYPES_BY_TAG.setdefault(tag, kind).__qualname__ != kind.__qualname__:
            raise TypeError(f"{kind.__name__} and {TYPES_BY_TAG[tag].__name__} have the same tag")
        TAGS_BY_TYPE[kind] = tag
        return kind

    return register


def tagged(value: Any) -> Any:
    """Replace each object of a stored type by a dict of its tag and its attributes."""
    if type(value) in (list, tuple):
        return type(value)(map(tagged, value))
    if type(value) is dict:
        return {key: tagged(each) for key, each in value.items()}
    tag = TAGS_BY_TYPE.get(type(value))
    return value if tag is None else {_TAG: tag, _STATE: tagged(dict(value.__getstate__() or {}))}


def untagged(value: Any) -> Any:
    """Undo `tagged`."""
    if type(value) in (list, tuple):
        return type(value)(map(untagged, value))
    if type(value) is not dict:
        return value
    if _TAG not in value:
        return {key: untagged(each) for key, each in value.items()}
    restored: Any = object.__new__(TYPES_BY_TAG[value[_TAG]])
    vars(restored).update(untagged(value[_STATE]))
    return restored
