"""The largest inputs that PIPER takes, and the memory that it may use. A limit is checked before the work it bounds.

psutil is imported where it is used, because an exported script holds this module and must run without psutil.
"""

import math
import zipfile
from contextlib import suppress
from pathlib import Path

from piper_automl.errors import PiperError

# These are far beyond any real input, and keep a damaged one from using up the memory. Sizes are of unpacked content.
MODEL_FILE_BYTES = 4 * 10**9
OTHER_FILE_BYTES = 2 * 10**8
COLUMNS = 100_000
SPARSE_COLUMNS = 2**24
STRUCTURE_CHARACTERS = 10_000
STRUCTURE_LENGTH = 100

# The rest is left to other programs, and to what the estimates of memory miss.
_SHARE_OF_FREE_MEMORY = 0.75
# These name the files of a group's limit and its usage, and the prefix of the statistics that include its subgroups.
_CGROUPS_V1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_CGROUPS_V2 = "memory.max", "memory.current", ""


def require_within(amount: int, limit: int, subject: object, unit: str) -> None:
    if amount > limit:
        raise PiperError(f"{subject} has more than {limit:,} {unit}, which is the most that PIPER takes")


def require_small_archive(archive: zipfile.ZipFile | None, limit: int, subject: object) -> None:
    """Check the sizes that the archive declares, since `zipfile` never unpacks more than those."""
    members = archive.infolist() if archive else []
    require_within(sum(member.file_size for member in members), limit, subject, "bytes when unpacked")


def usable_memory(root: Path = Path("/")) -> int:
    """Return a share of the bytes that are free, both on the machine and in its container.

    The files that describe the container are below `root`.
    """
    import psutil

    return max(int(_SHARE_OF_FREE_MEMORY * min([psutil.virtual_memory().available, *_free_in_containers(root)])), 0)


def usable_address_space() -> float:
    """Return a share of the bytes that `ulimit -v` leaves to this process. Only Linux enforces that limit."""
    import psutil

    process = psutil.Process()
    if not psutil.LINUX or (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return math.inf
    return float(_SHARE_OF_FREE_MEMORY * (limit - process.memory_info().vms))


def _free_in_containers(root: Path) -> list[int]:
    """Return the free bytes of this process's control group and of those above it, under either version of cgroups."""
    free = []
    own_groups = root / "proc/self/cgroup"
    for line in own_groups.read_text().splitlines() if own_groups.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        limit, usage, prefix = _CGROUPS_V1 if controllers else _CGROUPS_V2
        for folder in (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # The group has no such file, or the file says "max".
                free.append(int((folder / limit).read_text()) - _used_in(folder, usage, prefix))
    return free


def _used_in(folder: Path, usage: str, prefix: str) -> int:
    """Return the bytes that a control group uses, without the cache of files, which the system can give up."""
    import psutil

    used = 0
    with suppress(OSError):
        used = int((folder / usage).read_text())
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        used -= sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return used if used > 0 else int(psutil.Process().memory_info().rss)
