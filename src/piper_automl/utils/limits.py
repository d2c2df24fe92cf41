"""The most that PIPER takes. Each is checked before the work that it bounds."""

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
# The files that hold a group's limit and its usage, and the prefix of the statistics that include its subgroups.
_CGROUPS_V1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_CGROUPS_V2 = "memory.max", "memory.current", ""


def require_within(amount: int, limit: int, subject: object, unit: str) -> None:
    if amount > limit:
        raise PiperError(f"{subject} has more than {limit:,} {unit}, which is the most that PIPER takes")


def require_table(path: Path, rows: int, columns: int, costs: tuple[int, int], size: int) -> None:
    require_within(columns, COLUMNS, path, "columns")
    room, process = usable_memory(), psutil.Process()
    # Only Linux enforces `ulimit -v`.
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room = min(room, int(_SHARE_OF_FREE_MEMORY * (cap - process.memory_info().vms)))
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
    return max(int(_SHARE_OF_FREE_MEMORY * min([psutil.virtual_memory().available, *_free_in_containers()])), 0)


def _free_in_containers() -> list[int]:
    """Of this process's control group and those above it, under either version of cgroups."""
    free = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        limit, usage, prefix = _CGROUPS_V1 if controllers else _CGROUPS_V2
        for folder in (_CGROUPS / controllers / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # The group has no such file, or the file says "max".
                free.append(int((folder / limit).read_text()) - _used_in(folder, usage, prefix))
    return free


def _used_in(folder: Path, usage: str, prefix: str) -> int:
    """By all processes of a control group, without the cache of files, which the system gives up when it has to."""
    used = 0
    with suppress(OSError):
        used = int((folder / usage).read_text())
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        used -= sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return used if used > 0 else int(psutil.Process().memory_info().rss)
