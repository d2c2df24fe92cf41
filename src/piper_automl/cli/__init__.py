"""The `piper` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import click

from piper_automl.cli.compare import compare
from piper_automl.cli.decide import decide
from piper_automl.cli.fit import fit
from piper_automl.cli.forecast import forecast, update
from piper_automl.cli.init import init
from piper_automl.cli.output import named_stdout, say
from piper_automl.cli.predict import drift, predict
from piper_automl.cli.production import compact, export, log, refit
from piper_automl.cli.related import examples, join
from piper_automl.cli.show import evaluate, report, show
from piper_automl.errors import PiperError, PiperWarning
from piper_automl.utils.deadline import signals_postponed
from piper_automl.utils.streams import LossyStderr, occupy_closed_descriptors


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """Run as the whole process. At its end, Python would search every library's objects for garbage."""
        try:
            return self.main(*arguments, **settings)
        finally:
            gc.freeze()

    def main(self, *arguments: Any, **settings: Any) -> Any:
        """Neither a signal nor the state of standard error comes between a fit and the saving of its model."""
        occupy_closed_descriptors()
        with signals_postponed(), redirect_stdout(named_stdout()), redirect_stderr(LossyStderr()):
            return super().main(*arguments, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        """Show a mistake or a warning as one message, with no traceback."""
        said: set[str] = set()

        def show_once(message: Warning | str, *_: object, **__: object) -> None:
            if str(message) not in said:
                said.add(str(message))
                say(f"Warning: {message}")

        with warnings.catch_warnings(action="default", category=PiperWarning):
            warnings.showwarning = show_once
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when a reader such as `head` has had enough.
            except (PiperError, OSError) as error:
                raise _Mistake(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[
        *(fit, predict, evaluate, compare, show, report, decide, drift),
        *(forecast, update, examples, join, refit, compact, export, log, init),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="piper-automl")
def main() -> None:
    """PIPER finds a classification or regression model for a table.

    In each command, DATA is a CSV, TSV, Parquet, Excel or ARFF file, or openml:ID, or sklearn:NAME. MODEL is a file
    that `piper fit` saved. `piper COMMAND --help` describes a command's options.
    """
