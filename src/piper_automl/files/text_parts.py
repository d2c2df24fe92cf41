"""A file's text, a few lines at a time or in parts of whole rows."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import webencodings
from pandas.io.common import get_handle

from piper_automl.errors import PiperError
from piper_automl.files import memory

# A part ends with a block of lines. Small blocks stay in the processor's cache while they are decoded.
_BLOCKS_IN_A_PART = 64
# A line or a quoted cell may be longer than this, but the memory is then checked, or the quote taken for a stray.
_LONG = 2**26
# The last part has to hold all that may follow the data, such as notes and a total, and some of the data.
_FILLED_LINES_IN_A_PART = 100


@dataclass(frozen=True)
class TextPart:
    text: str
    lines_before: int
    is_last: bool


@dataclass(frozen=True)
class TextFile:
    """A file of text, which may be compressed. Messages call it `shown`, since `path` may be a copy of a pipe."""

    path: Path
    shown: Path
    encoding: str
    part_size: int

    def blocks(self) -> Iterator[str]:
        """Yield some whole lines at a time. Each ends in a newline alone, however the file ends it."""
        lines = 0
        unfinished_line: list[str] = []
        unfinished_length = 0
        try:
            for text in self._decoded():
                if not (lines or unfinished_line) and "\0" in text[:4]:
                    raise self._wrong_encoding(f"{self.shown}", example="utf-16le")
                whole, end, rest = text.replace("\0", "").rpartition("\n")
                if end:
                    yield "".join([*unfinished_line, whole, end])
                    lines += whole.count("\n") + 1
                    unfinished_line.clear()
                    unfinished_length = 0
                unfinished_line.append(rest)
                unfinished_length += len(rest)
                if unfinished_length > _LONG:
                    memory.require_room(self.shown, memory.TEXT_AT_ONCE, size=unfinished_length)
        except UnicodeDecodeError as error:
            line = lines + error.object[: error.start].count(b"\n") + 1
            raise self._wrong_encoding(f"Line {line} of {self.shown}", example="cp1252") from error
        if unfinished_length or not lines:
            yield "".join([*unfinished_line, "\n"])

    def parts(self, size: int, ends_within_quotes: Callable[[str, bool], bool] | None = None) -> Iterator[TextPart]:
        """Yield parts of at least `size` characters, of which none ends within a quoted cell.

        Each part waits until the next is complete, so that a short rest can be added to it.
        """
        waiting = ""
        lines_before = 0
        gathered: list[str] = []
        length = length_within_quotes = 0
        is_within_quotes = False
        wanted = size
        for block in self.blocks():
            gathered.append(block)
            length += len(block)
            length_within_quotes = length_within_quotes + len(block) if is_within_quotes else 0
            if ends_within_quotes:
                is_within_quotes = ends_within_quotes(block, is_within_quotes) and length_within_quotes < _LONG
            if is_within_quotes or length < wanted:
                continue
            text = "".join(gathered)
            if not _has_enough_rows(text):
                memory.require_room(self.shown, memory.TEXT_AT_ONCE, size=length)
                wanted = 2 * length
                continue
            gathered.clear()
            length = 0
            wanted = size
            if waiting:
                yield TextPart(waiting, lines_before, is_last=False)
                lines_before += waiting.count("\n")
            waiting = text
        yield TextPart("".join([waiting, *gathered]), lines_before, is_last=True)

    def _decoded(self) -> Iterator[str]:
        if not webencodings.lookup(self.encoding):
            raise PiperError(
                f"There is no encoding {self.encoding!r}. Some are utf-8, utf-16, cp1252, latin2 and shift_jis"
            )
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = webencodings.IncrementalDecoder(self.encoding, "strict")
        with get_handle(self.path, "rb", compression="infer", is_text=False) as opened:
            while block := opened.handle.read(self.part_size // _BLOCKS_IN_A_PART):
                yield newlines.decode(decoder.decode(block))
        yield newlines.decode(decoder.decode(b"", final=True), final=True)

    def _wrong_encoding(self, subject: str, example: str) -> PiperError:
        return PiperError(
            f"{subject} is not {self.encoding.upper()} text. Name its encoding, as in --encoding {example}"
        )


def _has_enough_rows(text: str) -> bool:
    return any(islice(re.finditer(r"\w.*", text), _FILLED_LINES_IN_A_PART, None))
