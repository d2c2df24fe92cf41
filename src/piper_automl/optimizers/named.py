"""The optimizers that `optimizer=` names."""

from collections.abc import Callable

from piper_automl.errors import require_one_of
from piper_automl.optimizers.random import RandomSearch
from piper_automl.optimizers.space import Optimizer, Space
from piper_automl.optimizers.tpe import Hyperopt

OptimizerFactory = Callable[[Space, int], Optimizer]

OPTIMIZERS: dict[str, OptimizerFactory] = {"auto": Hyperopt, "hyperopt": Hyperopt, "random": RandomSearch}


def optimizer_named(name: str) -> OptimizerFactory:
    require_one_of("optimizer", name, OPTIMIZERS)
    return OPTIMIZERS[name]
