"""What PIPER raises and warns with, and the checks that word those messages alike."""

import math
import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import takewhile
from numbers import Integral, Real

# Reading one of PIPER's own files can raise any of these when its content is not what PIPER wrote.
DAMAGE = (ArithmeticError, AttributeError, EOFError, LookupError, MemoryError, RuntimeError, TypeError, ValueError)


class PiperError(ValueError):
    """An error that the user can fix, such as a missing column. The message names the cause."""


class Halted(PiperError):
    """No further trial can succeed, whatever its pipeline."""

    @classmethod
    def by_disk(cls, folder: object, error: OSError) -> "Halted":
        # NumPy reports a write that fell short without its cause.
        return cls(f"Cannot write in {folder}: {error.strerror or 'No space left on device'}")


class PiperWarning(UserWarning):
    """A warning that the work continued, but that its result may not be what the user expects."""


def warn(message: str, examples: Iterable[object] = (), detail: str = "") -> None:
    """Issue a `PiperWarning`.

    A model stores the messages of its fit, so cells belong in `examples`, and paths and hosts in `detail`.
    """
    shown = quoted(examples)
    _WARNING_HANDLER.get()(message, f"For example: {shown}" if shown else detail)


@contextmanager
def collected_warnings(passes_on: bool = True) -> Iterator[dict[str, str]]:
    """Collect this thread's calls of `warn`, as each message with its detail, whatever the process's filters are."""
    collected: dict[str, str] = {}
    outer = _WARNING_HANDLER.get()

    def collect(message: str, detail: str) -> None:
        collected[message] = detail
        if passes_on:
            outer(message, detail)

    token = _WARNING_HANDLER.set(collect)
    try:
        yield collected
    finally:
        _WARNING_HANDLER.reset(token)


def _issue(message: str, detail: str) -> None:
    """Make the warning point at the user's line, and not at one of PIPER's."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith(f"{__package__}."), frames)
    text = f"{message}. {detail}" if detail else message
    warnings.warn(text, PiperWarning, stacklevel=1 + len(list(ours)))


_WARNING_HANDLER = ContextVar[Callable[[str, str], None]]("piper_warning_handler", default=_issue)


def require_one_of(name: str, value: object, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise PiperError(f"{name} must be one of {quoted(allowed)}; got {value!r}")


def require_integer(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise PiperError(f"{name} must be a whole number of at least {minimum}; got {value!r}")


def require_boolean(name: str, value: object) -> None:
    """The text "false" must not count as true, least of all as consent to upload rows."""
    import numpy as np  # `piper --help` imports this module, and should not wait for NumPy.

    if not isinstance(value, bool | np.bool_):
        raise PiperError(f"{name} must be True or False; got {value!r}")


def require_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise PiperError(f"{name} must be a number above 0; got {value!r}")


def quoted(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def placeholder(value: object) -> str:
    """Return the text that stands for an object of the user's where only text can be stored."""
    return f"<{getattr(value, '__name__', type(value).__name__).strip('<>')}>"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence to append to an error, if any known name is near the wrong one."""
    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(wrong.casefold(), by_folded)
    return f" Did you mean {' or '.join(repr(by_folded[name]) for name in near)}?" if near else ""


def figure(value: float) -> str:
    """Format a number with four decimals, or else with as many significant digits.

    >>> [figure(each) for each in (0.97184, -0.000012346, 540.1289, 1234567.8, 3.2e15)]
    ['0.9718', '-1.235e-05', '540.1', '1,234,568', '3.2e+15']
    """
    if 0.01 <= abs(value) < 10 or not value:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
