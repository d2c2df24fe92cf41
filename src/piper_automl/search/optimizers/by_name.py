"""The optimizers that `optimizer=` names, and their settings as plain data."""

import inspect
from dataclasses import fields
from typing import Any

from piper_automl.errors import PiperError, require_one_of
from piper_automl.search.optimizers.admm import ADMM
from piper_automl.search.optimizers.blds import BLDS
from piper_automl.search.optimizers.cmab import CMAB
from piper_automl.search.optimizers.daub import DAUB
from piper_automl.search.optimizers.hyperband import Hyperband
from piper_automl.search.optimizers.mosaic import Mosaic
from piper_automl.search.optimizers.protocol import Optimizer
from piper_automl.search.optimizers.random import RandomSearch
from piper_automl.search.optimizers.space import OptimizerFactory, Space
from piper_automl.search.optimizers.tpe import Hyperopt

OPTIMIZERS: dict[str, OptimizerFactory] = {
    "hyperopt": Hyperopt,
    "admm": ADMM(),
    "admm-blds": ADMM(BLDS()),
    "blds": BLDS(),
    "blds-2": BLDS(2),
    "blds-warm": BLDS(warm_start=True),
    "cmab": CMAB(),
    "daub": DAUB(),
    "hyperband": Hyperband,
    "mosaic": Mosaic,
    "random": RandomSearch,
}
SETTINGS = (ADMM, BLDS, CMAB, DAUB)


def optimizer_from(given: Any, automatic: str) -> OptimizerFactory:
    if any(given is kind for kind in SETTINGS):
        raise PiperError(f"optimizer takes the settings of {given.__name__}, so write {given.__name__}()")
    if isinstance(given, SETTINGS):
        return given
    if callable(given):
        return _checked(given)
    if hasattr(given, "ask"):
        raise PiperError(
            f"optimizer got an instance of {type(given).__name__}. Each structure needs a new one, so pass the class, "
            "or a function of (space, seed) that makes one"
        )
    require_one_of("optimizer", given, ("auto", *OPTIMIZERS))
    return OPTIMIZERS[automatic if given == "auto" else given]


def _checked(factory: OptimizerFactory) -> OptimizerFactory:
    try:
        inspect.signature(factory).bind("space", "seed")
    except TypeError as error:
        raise PiperError(f"optimizer must take the two arguments (space, seed): {error}") from error

    def new_optimizer(space: Space, seed: int) -> Optimizer:
        optimizer = factory(space, seed)
        if not all(callable(getattr(optimizer, method, None)) for method in ("ask", "tell")):
            raise PiperError(f"optimizer must make an object with the methods ask and tell; it made {optimizer!r}")
        return optimizer

    return new_optimizer


def settings_as_data(settings: Any) -> Any:
    if type(settings) not in SETTINGS:
        return settings
    values = {field.name: settings_as_data(getattr(settings, field.name)) for field in fields(settings)}
    return {"kind": type(settings).__name__, **values}


def settings_from_data(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    values = {name: settings_from_data(value) for name, value in data.items()}
    return {kind.__name__: kind for kind in SETTINGS}[values.pop("kind")](**values)
