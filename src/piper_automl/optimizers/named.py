"""The optimizers that `optimizer=` names, and their settings as plain data."""

from dataclasses import fields
from typing import Any

from piper_automl.errors import PiperError, require_one_of
from piper_automl.optimizers.admm import ADMM
from piper_automl.optimizers.blds import BLDS
from piper_automl.optimizers.cmab import CMAB
from piper_automl.optimizers.daub import DAUB
from piper_automl.optimizers.hyperband import Hyperband
from piper_automl.optimizers.random import RandomSearch
from piper_automl.optimizers.space import OptimizerFactory
from piper_automl.optimizers.tpe import Hyperopt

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
    "random": RandomSearch,
}
SETTINGS = (ADMM, BLDS, CMAB, DAUB)


def optimizer_from(given: Any, automatic: str) -> OptimizerFactory:
    if any(given is kind for kind in SETTINGS):
        return given()
    if callable(given):
        return given
    if hasattr(given, "ask"):
        raise PiperError(
            f"optimizer got an instance of {type(given).__name__}. Each structure needs a new one, so pass the class, "
            "or a function of (space, seed) that makes one"
        )
    require_one_of("optimizer", given, ("auto", *OPTIMIZERS))
    return OPTIMIZERS[automatic if given == "auto" else given]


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
