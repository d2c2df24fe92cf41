"""Where a command's results and messages go."""

import io
import os
import sys
from pathlib import Path
from typing import IO, Any, Literal

import click
from click.core import ParameterSource

from piper_automl.cli.authorship import make_way
from piper_automl.errors import PiperError, quoted
from piper_automl.utils.atomic_writes import is_stream, naming

FILE = click.Path(dir_okay=False, path_type=Path)
_CLEAR_LINE = "\r\x1b[K"

OutputKind = Literal["model", "graph", "predictions", "report", "script"]

_ENDINGS = {"report": (".html", ".htm"), "script": (".py",)}
# A model may have any name that does not promise another format.
_NOT_OF_A_MODEL = (".pkl", ".pickle", ".joblib", ".skops", ".onnx", ".pmml", ".json", ".py", ".csv", ".parquet", ".gz")


def check_output(output: Path, kind: OutputKind, *inputs: str | Path | None) -> None:
    """Fail before the work and not after it."""
    inputs = (*inputs, *click.get_current_context().params.get("related", {}).values())
    if output.is_file() and any(given and Path(given).exists() and output.samefile(given) for given in inputs):
        raise PiperError(f"{output} is an input of this command. Choose another file for the output")
    if is_stream(output):
        return
    if not ((folder := Path(os.path.realpath(output)).parent).is_dir() and os.access(folder, os.W_OK)):
        raise PiperError(f"Cannot write {output}: {folder} is not a folder that you can write to")
    if output.exists() and not os.access(output, os.W_OK):
        raise PiperError(f"Cannot write {output}: it is read-only")
    _check_format(output, kind)
    is_default = click.get_current_context().get_parameter_source("output") is ParameterSource.DEFAULT
    if is_default and has_content(output) and (copy := make_way(output, kind)):
        say(f"The earlier {output} may have been edited, so it is kept as {copy}")


def has_content(output: Path) -> bool:
    """Return whether writing there would replace something."""
    return not is_stream(output) and output.exists() and output.stat().st_size > 0


def say(message: str) -> None:
    """Write a message to standard error. On a terminal, it takes the place of the line of progress."""
    click.echo(_CLEAR_LINE * sys.stderr.isatty() + message, err=True)


def named_stdout() -> IO[str]:
    """Return standard output as a stream whose errors name it."""
    real = sys.__stdout__
    if real is None or real is not sys.stdout:
        return sys.stdout
    return io.TextIOWrapper(_Stdout(real.fileno(), "w", closefd=False), real.encoding, real.errors, write_through=True)


class _Stdout(io.FileIO):
    def write(self, content: Any) -> int:
        left = memoryview(content)
        with naming("standard output"):
            while left:
                left = left[super().write(left) or 0 :]
        return len(content)


def _check_format(output: Path, kind: OutputKind) -> None:
    ending = output.suffix.lower()
    if kind == "predictions":
        from piper_automl.files.prediction_files import check_destination

        check_destination(output)
    elif kind == "model" and ending in _NOT_OF_A_MODEL:
        raise PiperError(f"Cannot write {output}: a model is no {ending} file. End its name in '.piper'")
    elif kind in _ENDINGS and ending and ending not in _ENDINGS[kind]:
        raise PiperError(f"Cannot write {output}: a {kind} is no {ending} file. It takes {quoted(_ENDINGS[kind])}")
