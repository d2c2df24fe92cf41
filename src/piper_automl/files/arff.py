"""Weka's ARFF. The Python libraries for it know no weights or tabs, and cut the fractions off `integer` columns."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files import memory
from piper_automl.tables import cells

# Commas and white space part the tokens.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A"}
_JAVA_DATE |= {
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "z": "%Z",
    "Z": "%z",
    "X": "%z",
}
# Java puts a year of two digits at most this far ahead.
_YEARS_AHEAD = 20


def read_arff(text: str, path: Path, lines_left_out: int = 0) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The table, and the rows' weights if any has one. A later part of a file lacks some lines below the header."""
    lines, attributes = _lines(text, 1 + lines_left_out), []
    for _, (keyword, *rest) in lines:
        if keyword.lower() == "@attribute" and len(rest) > 1:
            attributes.append(rest)
        elif keyword.lower() == "@data" and attributes:
            break
        elif keyword.lower() != "@relation":
            raise ValueError(f"{keyword!r} stands where ARFF has @relation, @attribute and its type, or @data")
    memory.require_room(
        path, memory.OBJECTS, rows=text.count("\n") - len(attributes), columns=len(attributes), size=len(text)
    )
    # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
    zeros = [
        kind[1] if kind[0] == "{" else "?" if kind[0].lower() in ("string", "date") else "0" for _, *kind in attributes
    ]
    rows, weights = {}, {}
    for line, tokens in lines:
        try:
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                tokens, weights[line] = tokens[:-3], float(tokens[-2])
            if tokens[0] == "{":
                pairs, tokens = zip(tokens[1:-1:2], tokens[2:-1:2], strict=True), zeros.copy()
                for place, token in pairs:
                    tokens[int(place)] = token
        except (ValueError, IndexError):
            raise PiperError(f"In {path}, line {line} has braces that hold neither a sparse row nor a weight") from None
        if len(tokens) != len(attributes):
            raise PiperError(f"In {path}, line {line} has {len(tokens)} values for {len(attributes)} attributes")
        rows[line] = tokens
    grid = np.array(list(rows.values()), object).reshape(len(rows), len(attributes))
    columns = [_column(each, kind, list(rows), path) for each, (_, *kind) in zip(grid.T, attributes, strict=True)]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([_unquoted(each[0]) for each in attributes], axis="columns")
    return frame, np.array([weights.get(line, 1.0) for line in rows]) if weights else None


def _lines(text: str, first: int) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.split("\n"), start=first):
        if (tokens := _TOKEN.findall(line)) and tokens[-1][0] == "%":
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[0] != token[-1]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _column(tokens: np.ndarray, kind: list[str], lines: list[int], path: Path) -> pd.Series:
    positions, distinct = pd.factorize(tokens)
    texts = pd.Series([None if token == "?" else _unquoted(token) for token in distinct], dtype="string")
    match kind[0].lower():
        case "{":
            levels = list(dict.fromkeys(map(_unquoted, kind[1:-1])))
            values = texts.where(texts.isin(levels)).astype(pd.CategoricalDtype(levels))
        case "numeric" | "real" | "integer":
            numbers, unreadable = cells.as_numbers(texts)
            values, texts = pd.Series(numbers), texts.where(unreadable)
        case "date":
            values = _dates(texts, _unquoted(kind[1]) if kind[1:] else None)
        case "string":
            values = texts
        case other:
            raise ValueError(f"PIPER reads no attribute of the type {other!r}")
    if (is_wrong := (values.isna() & texts.notna()).to_numpy()[positions]).any():
        row = is_wrong.argmax()
        raise PiperError(f"In {path}, line {lines[row]} has {tokens[row]}, which its attribute does not allow")
    return values.take(positions).reset_index(drop=True)


def _dates(texts: pd.Series, pattern: str | None) -> pd.Series:
    """`pattern` is one of Java's SimpleDateFormat."""

    def directive(part: re.Match[str]) -> str:
        if not part[2]:
            return part[1] or "'"
        if known := _JAVA_DATE.get(part[0], _JAVA_DATE.get(part[2])):
            return known
        raise ValueError(f"PIPER does not know {part[0]!r} in the date format {pattern!r}")

    form = re.sub(r"'([^']*)'|([A-Za-z])\2*", directive, pattern) if pattern else "ISO8601"
    moments = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    is_ahead = ("%y" in form) & (moments.dt.year > date.today().year + _YEARS_AHEAD)
    return moments.mask(is_ahead, moments - pd.DateOffset(years=100))
