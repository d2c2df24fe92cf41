"""Weka's ARFF. The Python libraries for it know no weights or tabs, and cut the fractions off `integer` columns."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files import memory
from piper_automl.files.text_parts import TextPart
from piper_automl.tables import cells

# Commas and white space part the tokens.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# These are the letters of Java's SimpleDateFormat, with the directives of `strptime` that mean the same.
_JAVA_DATE = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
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


def arff_parts(parts: Iterable[TextPart], path: Path) -> Iterator[tuple[pd.DataFrame, np.ndarray | None]]:
    """Yield the rows of each part of the text, with their weights if any of them has one."""
    attributes: list[list[str]] = []
    is_in_header = True
    for part in parts:
        lines = _lines(part.text, part.lines_before + 1)
        if is_in_header:
            is_in_header = not _read_header(lines, attributes)
        if not is_in_header or part.is_last:
            count = part.text.count("\n") - (0 if part.lines_before else len(attributes))
            memory.require_room(path, memory.OBJECTS, rows=count, columns=len(attributes), size=len(part.text))
            yield _read_rows(lines, attributes, path)


def _read_header(lines: Iterator[tuple[int, list[str]]], attributes: list[list[str]]) -> bool:
    """Append the tokens of each attribute, which are its name and its type. Return whether the data have begun."""
    for _, (keyword, *rest) in lines:
        if keyword.lower() == "@attribute" and len(rest) > 1:
            attributes.append(rest)
        elif keyword.lower() == "@data" and attributes:
            return True
        elif keyword.lower() != "@relation":
            raise ValueError(f"{keyword!r} stands where ARFF has @relation, @attribute and its type, or @data")
    return False


def _read_rows(
    lines: Iterator[tuple[int, list[str]]], attributes: list[list[str]], path: Path
) -> tuple[pd.DataFrame, np.ndarray | None]:
    zeros = [_left_out_of_a_sparse_row(kind) for _, *kind in attributes]
    rows: dict[int, list[str]] = {}
    weights: dict[int, float] = {}
    for line, tokens in lines:
        try:
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                weights[line] = float(tokens[-2])
                del tokens[-3:]
            rows[line] = _dense_row(tokens, zeros) if tokens[0] == "{" else tokens
        except (ValueError, IndexError):
            raise PiperError(f"In {path}, line {line} has braces that hold neither a sparse row nor a weight") from None
        if len(rows[line]) != len(attributes):
            raise PiperError(f"In {path}, line {line} has {len(rows[line])} values for {len(attributes)} attributes")
    grid = np.array(list(rows.values()), object).reshape(len(rows), len(attributes))
    columns = [_column(each, kind, list(rows), path) for each, (_, *kind) in zip(grid.T, attributes, strict=True)]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([_unquoted(each[0]) for each in attributes], axis="columns")
    return frame, np.array([weights.get(line, 1.0) for line in rows]) if weights else None


def _left_out_of_a_sparse_row(kind: list[str]) -> str:
    """It is 0, which for a nominal attribute stands for its first value."""
    if kind[0] == "{":
        return kind[1]
    return "?" if kind[0].lower() in ("string", "date") else "0"


def _dense_row(sparse: list[str], zeros: list[str]) -> list[str]:
    row = zeros.copy()
    for place, token in zip(sparse[1:-1:2], sparse[2:-1:2], strict=True):
        row[int(place)] = token
    return row


def _lines(text: str, first: int) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.split("\n"), start=first):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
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
            categories = list(dict.fromkeys(map(_unquoted, kind[1:-1])))
            values = texts.where(texts.isin(categories)).astype(pd.CategoricalDtype(categories))
        case "numeric" | "real" | "integer":
            numbers, unreadable = cells.as_numbers(texts)
            values = pd.Series(numbers)
            texts = texts.where(unreadable)
        case "date":
            values = _dates(texts, _unquoted(kind[1]) if kind[1:] else None)
        case "string":
            values = texts
        case other:
            raise ValueError(f"PIPER reads no attribute of the type {other!r}")
    is_wrong = (values.isna() & texts.notna()).to_numpy()[positions]
    if is_wrong.any():
        row = is_wrong.argmax()
        raise PiperError(f"In {path}, line {lines[row]} has {tokens[row]}, which its attribute does not allow")
    return values.take(positions).reset_index(drop=True)


def _dates(texts: pd.Series, pattern: str | None) -> pd.Series:
    """Read the texts as ISO 8601, or by a pattern of Java's SimpleDateFormat."""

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
