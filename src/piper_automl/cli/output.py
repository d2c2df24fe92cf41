"""Where a command's results and messages go."""

import os
import sys
from pathlib import Path
from typing import Literal

import click

from piper_automl.errors import PiperError

FILE = click.Path(dir_okay=False, path_type=Path)
_CLEAR_LINE = "\r\x1b[K"

Kind = Literal["model", "predictions", "report", "script"]


def check_output(output: Path, kind: Kind, *inputs: str | Path | None) -> None:
    """Fail before the work and not after it."""
    is_stream = output.exists() and not output.is_file()
    if not is_stream and not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise PiperError(f"Cannot write {output}: {output.parent} is not a folder that you can write to")
    if output.exists() and any(given and Path(given).exists() and output.samefile(given) for given in inputs):
        raise PiperError(f"{output} is an input of this command. Choose another file for the output")


def say(message: str) -> None:
    """On a terminal it takes the place of the line of progress."""
    click.echo(_CLEAR_LINE * sys.stderr.isatty() + message, err=True)
