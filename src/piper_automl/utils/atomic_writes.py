"""Writes after which a reader, or a crash, sees either the old content or the whole new one."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")


class WriteError(OSError):
    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}"


@contextmanager
def naming(written: object) -> Iterator[None]:
    """Name what is being written in any error, since the system's own names no file or a temporary one."""
    try:
        yield
    except BrokenPipeError:
        raise  # A reader such as `head` has had enough, which is no failure.
    except OSError as error:
        # NumPy reports a write that fell short without its cause.
        raise WriteError(error.errno, error.strerror or "No space left on device", str(written)) from error


def is_stream(path: Path) -> bool:
    """Return whether this is a pipe, a device or an open descriptor, which is written to and never replaced."""
    return bool(_DESCRIPTOR.fullmatch(str(path))) or (path.exists() and not path.is_file())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path`, and its permissions, if the block succeeds."""
    with naming(path):
        if is_stream(path):
            yield path
            return
        real = Path(os.path.realpath(path))
        partial = real.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            if is_replacement := real.exists():
                partial.touch(0o600)
            yield partial
            if is_replacement:
                _copy_permissions(real, partial)
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    # Appending keeps what `>>` has already put behind /dev/stdout.
    with replacing(path) as partial, partial.open("ab") as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the owner and the permissions, as far as this user and this file system allow."""
    with suppress(OSError):
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)  # Unlike `copymode`, it takes access lists along.
        os.utime(new)
