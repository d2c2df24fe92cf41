"""Telling PIPER's own files from the user's, which a default name must not replace."""

import re
import shutil
from itertools import count
from pathlib import Path

from piper_automl.errors import PiperError
from piper_automl.serving.script.seal import has_seal, is_as_sealed
from piper_automl.utils.atomic_writes import replacing

_BEGINNINGS = {
    "report": re.compile(rb"\s*<!doctype html>.*<title>PIPER: ", re.DOTALL),
    "script": re.compile(rb'"""A pipeline that PIPER found'),
}
_BYTES_OF_A_BEGINNING = 1000


def make_way(path: Path, kind: str) -> Path | None:
    """Refuse a file that PIPER did not write. A script without a seal may hold edits, so this returns a copy of it."""
    if not _is_pipers(path, kind):
        raise PiperError(f"{path} is not a {kind} that PIPER wrote. Choose a file with -o, which may be this one")
    if kind != "script" or is_as_sealed(script := path.read_text("utf-8", "replace")):
        return None
    if has_seal(script):
        raise PiperError(f"{path} was edited after PIPER wrote it. Choose a file with -o, which may be this one")
    return _copy_of(path)


def _is_pipers(path: Path, kind: str) -> bool:
    if kind == "model":
        from piper_automl.model.file import is_model_file

        return is_model_file(path)
    with path.open("rb") as file:
        return bool(_BEGINNINGS[kind].match(file.read(_BYTES_OF_A_BEGINNING)))


def _copy_of(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    copy = next(name for name in names if not name.exists() or name.read_bytes() == path.read_bytes())
    with replacing(copy) as partial:
        shutil.copy2(path, partial)
    return copy
