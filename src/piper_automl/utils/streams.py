"""Standard streams that cannot cost a fit its model, whether they are closed, full or no longer read."""

import io
import os
import select
import sys
from contextlib import suppress
from typing import IO

# A pipe that has any room takes this much without blocking.
_BYTES_AT_ONCE = 512
# A reader that takes nothing for this long loses messages, so that it cannot hold up a fit.
_SECONDS_FOR_A_SLOW_READER = 0.2


def occupy_closed_descriptors() -> None:
    """A closed standard stream's number would go to the next file or socket, and messages with it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class LossyStderr(io.TextIOBase):
    """A wrapper of `sys.stderr` that drops any text which that stream does not take."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._stream: IO[str] = sys.stderr or io.StringIO()
        self.encoding = getattr(self._stream, "encoding", None) or self.encoding
        self._is_stalled = False

    def write(self, text: str) -> int:
        with suppress(OSError, ValueError):
            if self._stream is sys.__stderr__:
                self._write_unbuffered(text.encode(self.encoding, "backslashreplace"))
            else:
                self._stream.write(text)
                self._stream.flush()
        return len(text)

    def isatty(self) -> bool:
        with suppress(AttributeError, ValueError):
            return self._stream.isatty()
        return False

    def fileno(self) -> int:
        return self._stream.fileno()

    def _write_unbuffered(self, content: bytes) -> None:
        """Text that stayed in Python's buffer would fail again at exit, and change the exit status."""
        while content:
            patience = 0 if self._is_stalled else _SECONDS_FOR_A_SLOW_READER
            self._is_stalled = not select.select([], [self], [], patience)[1]
            if self._is_stalled:
                return
            content = content[os.write(self.fileno(), content[:_BYTES_AT_ONCE]) :]
