"""How much memory a fit may use, and how much its workers do."""

import re
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import psutil

from piper_automl.errors import PiperError

_SHARE_OF_FREE_MEMORY = 0.75
_LEAST_BYTES = 50 * 10**6
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit_from(given: Any) -> int | None:
    """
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
    in_container = [limit - psutil.Process().memory_info().rss for limit in _container_limits()]
    return max(int(_SHARE_OF_FREE_MEMORY * min([psutil.virtual_memory().available, *in_container])), _LEAST_BYTES)


def private_bytes(process: psutil.Process) -> int:
    """Without the files that it maps, such as the table. 0 if it has ended."""
    with suppress(psutil.Error):
        memory = process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def _container_limits() -> list[int]:
    """Of this process's control group and those above it, under either version of cgroups."""
    limits = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        group, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for each in (group, *group.parents):
            with suppress(OSError, ValueError):  # The group has no such file, or the file says "max".
                limits.append(int((_CGROUPS / controllers / each / name).read_text()))
    return limits
