"""PIPER: AutoML for tables. The names in `__all__` are the public interface; every submodule is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from piper_automl.errors import PiperError, PiperWarning
    from piper_automl.estimators.classifier import PiperClassifier
    from piper_automl.estimators.comparison import compare
    from piper_automl.estimators.forecaster import PiperForecaster
    from piper_automl.estimators.regressor import PiperRegressor
    from piper_automl.estimators.saved_models import load
    from piper_automl.grammar import Structure
    from piper_automl.operators.custom import CustomOperator
    from piper_automl.related.declaration import Related
    from piper_automl.related.examples import examples_from_events
    from piper_automl.search.best_first import BestFirst
    from piper_automl.search.optimizers.admm import ADMM
    from piper_automl.search.optimizers.blds import BLDS
    from piper_automl.search.optimizers.cmab import CMAB
    from piper_automl.search.optimizers.daub import DAUB

__all__ = [
    "ADMM",
    "BLDS",
    "CMAB",
    "DAUB",
    "BestFirst",
    "CustomOperator",
    "PiperClassifier",
    "PiperError",
    "PiperForecaster",
    "PiperRegressor",
    "PiperWarning",
    "Related",
    "Structure",
    "compare",
    "examples_from_events",
    "load",
]

# Each name is imported on first use, so that `piper --help` does not wait for scikit-learn.
_HOMES = {
    "ADMM": "search.optimizers.admm",
    "BLDS": "search.optimizers.blds",
    "CMAB": "search.optimizers.cmab",
    "DAUB": "search.optimizers.daub",
    "BestFirst": "search.best_first",
    "CustomOperator": "operators.custom",
    "PiperClassifier": "estimators.classifier",
    "PiperForecaster": "estimators.forecaster",
    "PiperRegressor": "estimators.regressor",
    "PiperError": "errors",
    "PiperWarning": "errors",
    "Related": "related.declaration",
    "Structure": "grammar",
    "compare": "estimators.comparison",
    "examples_from_events": "related.examples",
    "load": "estimators.saved_models",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
