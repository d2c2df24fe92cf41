"""Finding the portfolio that `portfolio=` names."""

import math
import os
from functools import cache
from pathlib import Path

from piper_automl.errors import PiperError
from piper_automl.surrogate.portfolio.portfolio import FILE_NAME, Portfolio, read_portfolios
from piper_automl.utils.mlflow_store import is_registered, read_registered


def load_portfolios(name: str | os.PathLike[str], seconds_left: float = math.inf) -> dict[str, Portfolio]:
    if not isinstance(name, str | os.PathLike):
        raise PiperError(f"portfolio must be a path or a models:/ address; got {name!r}")
    if is_registered(name):
        return read_registered(str(name), FILE_NAME, read_portfolios, seconds_left)[0]
    path = Path(name).expanduser()
    return read_portfolios(path / FILE_NAME if path.is_dir() else path)


def portfolio_for(
    problem: str, name: str | os.PathLike[str] | None = None, seconds_left: float = math.inf
) -> Portfolio:
    """Return the named portfolio, or the packaged one if the named one has nothing for this problem."""
    named = {} if name is None else load_portfolios(name, seconds_left)
    return named.get(problem) or _packaged()[problem]


@cache
def _packaged() -> dict[str, Portfolio]:
    return read_portfolios(Path(__file__).with_name(FILE_NAME))
