"""The exit statuses of the commands that answer a scheduled job with yes or no."""

import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from piper_automl.errors import PiperError

NO = 1
ERROR = 2


def answers_by_status(command: Callable[..., None]) -> Callable[..., None]:
    """Keep the status 1 for the answer no. Python and click also give it to a crash, Ctrl-C and a closed pipe."""

    @wraps(command)
    def with_distinct_errors(**given: Any) -> None:
        try:
            command(**given)
        except BrokenPipeError as error:
            raise PiperError("Standard output was closed before the answer was written") from error
        except (PiperError, OSError, click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt):
            traceback.print_exc()
            click.get_current_context().exit(ERROR)

    return with_distinct_errors
