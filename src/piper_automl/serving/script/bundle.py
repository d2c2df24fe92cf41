"""Copying definitions out of this package's source, with all that they use, so that a script and PIPER run one code."""

import ast
import inspect
import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

PACKAGE = __name__.partition(".")[0]
# What such a method learns stands in the script as constants.
_LEFT_OUT_METHOD = "learn"
# A script saves nothing, so its types need no tags.
_LEFT_OUT_DECORATOR = "stored"

# A module and a name in it. With no name, it is the module itself.
Origin = tuple[str, str | None]


@dataclass(frozen=True)
class _Module:
    lines: list[str]
    definitions: dict[str, ast.stmt]
    imports: dict[str, Origin]

    def is_our_module(self, name: str) -> bool:
        home, member = self.imports.get(name, ("", None))
        return home.startswith(PACKAGE) and isinstance(getattr(import_module(home), str(member)), ModuleType)


@dataclass
class Bundle:
    """All that a script's names stand for. Where two modules have one name, the later gets its module's behind it."""

    _names: dict[Origin, str] = field(default_factory=dict)
    _statements: dict[str, set[ast.stmt]] = field(default_factory=dict)
    # For each of our modules, what its names are called in the script.
    _renamings: dict[str, dict[str, str]] = field(default_factory=dict)

    def name_for(self, thing: type) -> str:
        """The name by which the script knows a type or function."""
        return self._add(thing.__name__, (_public_home(thing), thing.__name__))

    def imports(self) -> list[str]:
        foreign = {name: origin for origin, name in self._names.items() if not origin[0].startswith(PACKAGE)}
        lines = [f"import {home}{_alias(home, name)}" for name, (home, member) in foreign.items() if not member]
        members: dict[str, list[str]] = {}
        for name, (home, member) in sorted(foreign.items()):
            if member:
                members.setdefault(home, []).append(member + _alias(member, name))
        return [*sorted(lines), *(f"from {home} import {', '.join(members[home])}" for home in sorted(members))]

    def code(self) -> str:
        parts = [
            (
                isinstance(statement, ast.Assign | ast.AnnAssign),
                _source(_parsed(name), statement, self._renamings[name]),
            )
            for name in dict.fromkeys(each for name in self._statements for each in _after_its_imports(name))
            for statement in sorted(self._statements.get(name, ()), key=lambda each: each.lineno)
        ]
        follows_constant = [False, *(is_constant for is_constant, _ in parts)]
        gaps = ("\n" if both else "\n\n\n" for both in map(min, follows_constant, follows_constant[1:]))
        return "".join(gap + text for gap, (_, text) in zip(gaps, parts, strict=True)).lstrip()

    def _add(self, wanted: str, origin: Origin) -> str:
        home, member = origin
        if home.startswith(PACKAGE) and member in _parsed(home).imports:
            return self._add(wanted, _parsed(home).imports[member])
        if origin in self._names:
            return self._names[origin]
        name = wanted
        for suffix in reversed(home.split(".")):
            name = f"{name}_{suffix}" if name in (*self._names.values(), "build") else name
        self._names[origin] = name
        if home.startswith(PACKAGE):
            statement, renamings = _parsed(home).definitions[str(member)], self._renamings.setdefault(home, {})
            self._statements.setdefault(home, set()).add(statement)
            renamings[str(member)] = name
            for spelt, used in _names_used(home, statement):
                renamings[spelt] = self._add(str(used[1]), used)
        return name


def home_of(thing: Any) -> str:
    """The module that defines it. Before NumPy 2.2, a ufunc does not say so itself."""
    return pickle.whichmodule(thing, thing.__name__)  # type: ignore[attr-defined]


def _public_home(thing: type) -> str:
    """The shortest path from which a foreign class is imported: sklearn.tree, and not sklearn.tree._tree."""
    parts = home_of(thing).split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1) if parts[0] != PACKAGE)
    return next((home for home in homes if getattr(import_module(home), thing.__name__, None) is thing), home_of(thing))


@cache
def _parsed(name: str) -> _Module:
    source = inspect.getsource(import_module(name))
    definitions: dict[str, ast.stmt] = {}
    imports: dict[str, Origin] = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.FunctionDef() | ast.ClassDef():
                definitions[statement.name] = statement
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                definitions |= {each.id: statement for each in ast.walk(target) if isinstance(each, ast.Name)}
            case ast.Import():
                imports |= {each.asname or each.name: (each.name, None) for each in statement.names}
            case ast.ImportFrom(module=str(home)):
                imports |= {each.asname or each.name: (home, each.name) for each in statement.names}
    return _Module(source.splitlines(), definitions, imports)


def _names_used(home: str, statement: ast.stmt) -> Iterator[tuple[str, Origin]]:
    """Each as it is spelt there, and where to look it up."""
    module, left_out = _parsed(home), {node for part in _left_out(statement) for node in ast.walk(part)}
    for node in (node for node in ast.walk(statement) if node not in left_out):
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if module.is_our_module(name):
                yield f"{name}.{node.attr}", (".".join(map(str, module.imports[name])), node.attr)
            case ast.Name(id=name) if name in module.definitions or name in module.imports:
                if not module.is_our_module(name):
                    yield name, (home, name)


def _left_out(statement: ast.stmt) -> list[ast.stmt | ast.expr]:
    if not isinstance(statement, ast.ClassDef):
        return []
    tags = [each for each in statement.decorator_list if ast.unparse(each).startswith(_LEFT_OUT_DECORATOR)]
    return [
        *tags,
        *(each for each in statement.body if isinstance(each, ast.FunctionDef) and each.name == _LEFT_OUT_METHOD),
    ]


@cache
def _after_its_imports(name: str) -> list[str]:
    module = _parsed(name)
    homes = (
        f"{home}.{member}" if module.is_our_module(alias) else home for alias, (home, member) in module.imports.items()
    )
    earlier = (each for home in dict.fromkeys(homes) if home.startswith(PACKAGE) for each in _after_its_imports(home))
    return [*dict.fromkeys(earlier), name]


def _source(module: _Module, statement: ast.stmt, renamings: dict[str, str]) -> str:
    cut = {line for part in _left_out(statement) for line in _lines_of(part)}
    cut |= {_lines_of(part).start - 1 for part in _left_out(statement) if isinstance(part, ast.stmt)}
    lines = _lines_of(statement)
    start = lines.start
    while module.lines[start - 1].startswith("#"):
        start -= 1
    text = "\n".join(module.lines[line] for line in range(start, lines.stop) if line not in cut)
    for spelt, name in renamings.items():
        text = text if spelt == name else re.sub(rf"(?<![\w.]){re.escape(spelt)}\b", name, text)
    return text


def _lines_of(statement: ast.stmt | ast.expr) -> range:
    first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
    return range(first - 1, statement.end_lineno or first)


def _alias(original: str, name: str) -> str:
    return "" if original == name else f" as {name}"
