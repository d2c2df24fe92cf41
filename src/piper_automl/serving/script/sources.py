"""Finding the modules of PIPER that a script needs, and packing their source."""

import ast
import pkgutil
import zlib
from base64 import b85encode
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

import piper_automl.operators

PACKAGE = "piper_automl"


def packed_sources(modules: Iterable[str]) -> dict[str, str]:
    """Return the compressed source of the modules and of all that they import from PIPER, by each one's full name.

    All operators are among them, since an edit of the recipe may name any.
    """
    operators = pkgutil.walk_packages(piper_automl.operators.__path__, f"{piper_automl.operators.__name__}.")
    waiting = {*modules, *(module.name for module in operators)}
    found: set[str] = set()
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _needed_by(name) - found
    return {name: b85encode(zlib.compress(_source_of(name).encode(), 9)).decode() for name in sorted(found)}


def _source_of(module: str) -> str:
    spec: Any = find_spec(module)
    return spec.loader.get_source(module)


@cache
def _needed_by(module: str) -> frozenset[str]:
    """Return PIPER's modules that a module imports anywhere in its code, and the package that it lies in."""
    names = {module.rpartition(".")[0], *_imported_names(ast.parse(_source_of(module)))}
    return frozenset(name for name in names if name.partition(".")[0] == PACKAGE and _is_module(name))


def _imported_names(node: ast.AST) -> Iterator[str]:
    """Yield the full names that the code imports when it runs. Some are those of modules' attributes."""
    match node:
        case ast.Import(names):
            yield from (each.name for each in names)
        case ast.ImportFrom(str(module), names):
            yield module
            yield from (f"{module}.{each.name}" for each in names)
        case ast.If(ast.Name("TYPE_CHECKING")) | ast.expr():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _imported_names(child)


def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ModuleNotFoundError:  # Its parent is a module, and not a package.
        return False
