"""The most that PIPER takes. Each is checked before the work that it bounds."""

import resource
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

from piper_automl.errors import PiperError

# Sizes are of the unpacked content.
MODEL_FILE_BYTES = 4 * 10**9
OTHER_FILE_BYTES = 2 * 10**8
COLUMNS = 100_000
SPARSE_COLUMNS = 2**24
STRUCTURE_CHARACTERS = 10_000
STRUCTURE_LENGTH = 100

# The bytes of memory that reading a table takes for each cell, and for each byte of its unpacked file. Workbooks and
# ARFF pass through Python's objects.
TEXT, PARQUET, OBJECTS = (32, 5), (40, 3), (200, 2)

_SHARE_OF_FREE_MEMORY = 0.75
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def require_within(amount: int, limit: int, subject: object, unit: str) -> None:
    if amount > limit:
        raise PiperError(f"{subject} has more than {limit:,} {unit}, which is the most that PIPER takes")


def require_table(path: Path, rows: int, columns: int, costs: tuple[int, int], size: int) -> None:
    require_within(columns, COLUMNS, path, "columns")
    room, cap = usable_memory(), resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap != resource.RLIM_INFINITY:
        room = min(room, int(_SHARE_OF_FREE_MEMORY * (cap - psutil.Process().memory_info().vms)))
    if costs[0] * rows * columns + costs[1] * size > room:
        cells = f" and {rows * columns:,} cells" if rows else ""
        raise PiperError(
            f"{path} is too large for the {room / 1e9:.2f} GB of memory that PIPER can use here: unpacked, it has at "
            f"least {size:,} bytes{cells}. Give it fewer rows or columns"
        )


def require_small_archive(archive: zipfile.ZipFile | None, limit: int, subject: object) -> None:
    """`zipfile` never unpacks more than a member declares."""
    members = archive.infolist() if archive else []
    require_within(sum(member.file_size for member in members), limit, subject, "bytes when unpacked")


def usable_memory() -> int:
    """A share of what is free, on the machine and in its container."""
    in_container = [limit - psutil.Process().memory_info().rss for limit in _container_limits()]
    return int(_SHARE_OF_FREE_MEMORY * min([psutil.virtual_memory().available, *in_container]))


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
