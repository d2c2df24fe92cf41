"""The `piper` command. Each command imports what it needs, so that `--help` is quick."""

import warnings
from typing import Any

import click

from piper_automl.cli.fitting import fit
from piper_automl.cli.output import say
from piper_automl.cli.using import evaluate, export, predict, report, show
from piper_automl.errors import PiperError, PiperWarning


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """A mistake or a warning is one message, with no traceback."""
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
    commands=[fit, predict, evaluate, show, report, export],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="piper-automl")
def main() -> None:
    """AutoML for tables. DATA is a CSV, TSV, Parquet, Excel or ARFF file, openml:ID or sklearn:NAME."""
