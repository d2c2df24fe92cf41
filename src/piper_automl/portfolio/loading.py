"""Finding the portfolio that `portfolio=` names."""

import math
import os
from pathlib import Path

from piper_automl.errors import PiperError
from piper_automl.portfolio.for_numbers import for_numbers
from piper_automl.portfolio.portfolio import FILE_NAME, Portfolio
from piper_automl.problems.classification import Classification
from piper_automl.problems.regression import Regression
from piper_automl.registry import is_registered, read_registered

_BY_PROBLEM = {Classification.name: lambda stored: stored, Regression.name: for_numbers}


def load_portfolio(name: str | os.PathLike[str] | None, seconds_left: float = math.inf) -> Portfolio:
    if name is None:
        return Portfolio.read(Path(__file__).with_name(FILE_NAME))
    if not isinstance(name, str | os.PathLike):
        raise PiperError(f"portfolio must be a path or a models:/ address; got {name!r}")
    if is_registered(name):
        return read_registered(str(name), FILE_NAME, Portfolio.read, seconds_left)[0]
    path = Path(name).expanduser()
    return Portfolio.read(path / FILE_NAME if path.is_dir() else path)


def portfolio_for(problem: str, name: str | os.PathLike[str] | None, seconds_left: float = math.inf) -> Portfolio:
    """A stored portfolio has no pipelines for a regression, which takes only its costs."""
    return _BY_PROBLEM[problem](load_portfolio(name, seconds_left))
