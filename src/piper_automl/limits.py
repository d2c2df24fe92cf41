"""The most that PIPER takes. Each is checked before the work that it bounds."""

import zipfile
from typing import IO

from piper_automl.errors import PiperError

# Sizes are of the unpacked content.
TABLE_FILE_BYTES = 4 * 10**9
MODEL_FILE_BYTES = 4 * 10**9
OTHER_FILE_BYTES = 2 * 10**8
CELLS_IN_A_FILE = 10**9
COLUMNS = 100_000
SPARSE_COLUMNS = 2**24
CLASSES = 10_000
STRUCTURE_CHARACTERS = 10_000
STRUCTURE_LENGTH = 100

_CHUNK_BYTES = 2**22


def require_within(amount: int, limit: int, subject: object, unit: str) -> None:
    if amount > limit:
        raise PiperError(f"{subject} has more than {limit:,} {unit}, which is the most that PIPER takes")


def require_short_stream(stream: IO[bytes], limit: int, subject: object) -> None:
    """It keeps nothing of what it reads."""
    total = 0
    while chunk := stream.read(_CHUNK_BYTES):
        total += len(chunk)
        require_within(total, limit, subject, "bytes when unpacked")


def require_small_archive(archive: zipfile.ZipFile | None, limit: int, subject: object) -> None:
    """`zipfile` never unpacks more than a member declares."""
    members = archive.infolist() if archive else []
    require_within(sum(member.file_size for member in members), limit, subject, "bytes when unpacked")
