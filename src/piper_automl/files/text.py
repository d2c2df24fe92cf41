"""A file's text, a few lines at a time or in parts of whole rows."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import webencodings
from pandas.io.common import get_handle

from piper_automl.errors import PiperError
from piper_automl.files import memory

_BLOCK_BYTES = 2**16
# A line or a quoted cell may be longer, but the memory is then checked, or the quote taken for a stray.
_LONG = 2**26
# The last part has to hold all that may follow the data, such as notes and a total, and some of the data.
_FILLED_LINES_IN_A_PART = 100


@dataclass(frozen=True)
class Part:
    text: str
    lines_before: int
    is_last: bool


def blocks_of(path: Path, encoding: str, shown: Path) -> Iterator[str]:
    """Whole lines that end in a newline alone, however the file packs and ends them. Errors name it as `shown`."""
    if not webencodings.lookup(encoding):
        raise PiperError(f"There is no encoding {encoding!r}. Some are utf-8, utf-16, cp1252, latin2 and shift_jis")
    decoder, newlines = webencodings.IncrementalDecoder(encoding, "strict"), io.IncrementalNewlineDecoder(None, True)
    lines, begun, size, is_over = 0, list[str](), 0, False
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        while not is_over:
            is_over = not (block := opened.handle.read(_BLOCK_BYTES))
            try:
                text = newlines.decode(decoder.decode(block, is_over), is_over)
            except UnicodeDecodeError as error:
                line = lines + error.object[: error.start].count(b"\n") + 1
                raise PiperError(
                    f"Line {line} of {shown} is not {encoding.upper()} text. Name its encoding, as in --encoding cp1252"
                ) from error
            if not (lines or begun) and "\0" in text[:4]:
                raise PiperError(
                    f"{shown} is not {encoding.upper()} text. Name its encoding, as in --encoding utf-16le"
                )
            whole, end, rest = text.replace("\0", "").rpartition("\n")
            if end:
                yield "".join([*begun, whole, end])
                lines, begun, size = lines + whole.count("\n") + 1, [], 0
            begun.append(rest)
            if (size := size + len(rest)) > _LONG:
                memory.require_room(shown, memory.TEXT, size=size)
    if size or not lines:
        yield "".join([*begun, "\n"])


def parts_of(
    blocks: Iterable[str], size: int, shown: Path, ends_within_quotes: Callable[[str, bool], bool] | None = None
) -> Iterator[Part]:
    """Of at least about `size` characters each. None ends within a quoted cell."""
    ready, gathered, length, lines, is_open, open_length = "", list[str](), 0, 0, False, 0
    wanted = size
    for block in blocks:
        gathered.append(block)
        length, open_length = length + len(block), (open_length + len(block)) * is_open
        is_open = bool(ends_within_quotes and ends_within_quotes(block, is_open)) and open_length < _LONG
        if is_open or length < wanted:
            continue
        if not _has_enough_rows(text := "".join(gathered)):
            memory.require_room(shown, memory.TEXT, size=length)
            wanted = 2 * length
            continue
        if ready:
            yield Part(ready, lines, False)
        ready, lines, gathered, length, wanted = text, lines + ready.count("\n"), [], 0, size
    yield Part("".join([ready, *gathered]), lines, True)


def _has_enough_rows(text: str) -> bool:
    return any(islice(re.finditer(r"\w.*", text), _FILLED_LINES_IN_A_PART, None))
