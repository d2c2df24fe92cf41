"""Keeping a run folder to its owner. It reveals values of the table, and it holds pickles, which run code when read."""

import os
import shutil
import stat
from pathlib import Path

from piper_automl.errors import PiperError, warn

_OPEN_TO_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


def make_private(folder: Path, pickles: Path) -> None:
    """Shut others out of the folder, and delete the `pickles` within it if anyone else could have written one."""
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise PiperError(f"{folder} belongs to another user, who could change what it holds. Choose one of your own")
    # Behind a folder that others cannot enter, it does not matter what the modes of its files allow.
    unsafe_modes = _WRITABLE_BY_OTHERS if status.st_mode & _OPEN_TO_OTHERS else 0
    if os.path.lexists(pickles):
        inside = [] if pickles.is_symlink() else pickles.iterdir()
        statuses = [status, *(each.lstat() for each in (pickles, *inside))]
        if any(s.st_uid != status.st_uid or stat.S_ISLNK(s.st_mode) or s.st_mode & unsafe_modes for s in statuses):
            if pickles.is_symlink():
                pickles.unlink()
            else:
                shutil.rmtree(pickles)
            warn("Others could write in the run folder, so its fitted nodes are not loaded, and are fitted again")
    folder.chmod(stat.S_IRWXU)
