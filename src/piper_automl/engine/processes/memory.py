"""How much memory a fit may use, and how much its workers do."""

import re
from contextlib import suppress
from numbers import Real
from typing import Any

import psutil

from piper_automl.errors import PiperError
from piper_automl.utils import limits

# A smaller limit is more likely a mistaken unit than a wish.
_LEAST_BYTES = 50 * 10**6


def memory_limit_from(given: Any) -> int | None:
    """Read the parameter `memory_limit` as a number of bytes.

    >>> memory_limit_from("1.5 GB"), memory_limit_from("512MiB")
    (1500000000, 536870912)
    """
    if given is None:
        return None
    amount = float(given) if isinstance(given, Real) else 0
    if isinstance(given, str) and (parts := re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([KMGT])(I?))?B?\s*", given.upper())):
        amount = float(parts[1]) * (1024 if parts[3] else 1000) ** " KMGT".index(parts[2] or " ")
    if not _LEAST_BYTES <= amount < 2**63:
        raise PiperError(f"memory_limit must be bytes, or text such as '4GB', and at least 50MB; got {given!r}")
    return int(amount)


def default_memory_limit() -> int:
    return max(limits.usable_memory(), _LEAST_BYTES)


def private_bytes(process: psutil.Process) -> int:
    """Return a process's memory without the files that it maps, such as the table, or 0 if it has ended."""
    with suppress(psutil.Error):
        memory = process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0
