"""Which types a stored file may name. Building any other could run code that the user never chose."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from piper_automl.errors import PiperError, quoted

# scikit-learn's and LightGBM's models are made of these, beyond the types that skops trusts itself.
KNOWN_TYPES = frozenset(
    {
        "collections.OrderedDict",
        "collections.defaultdict",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "sklearn._loss._loss.CyHalfBinomialLoss",  # Under scikit-learn 1.8, skops knows it by another name.
        "sklearn.tree._tree.Tree",
    }
)
# MLflow's `model_config` cannot carry trust, since a model brings its own values for that.
_VARIABLE = "PIPER_TRUST"


@contextmanager
def trusted_through_mlflow() -> Iterator[list[str]]:
    try:
        yield os.environ.get(_VARIABLE, "").replace(",", " ").split()
    except PiperError as error:
        if "trusted=" not in str(error):
            raise
        raise PiperError(f"{error}. Through MLflow, list them in the environment variable {_VARIABLE}") from error


def needing_trust(types: Collection[str]) -> list[str]:
    return sorted(set(types) - KNOWN_TYPES)


def require_trust(types: Collection[str], trusted: Collection[str], subject: object, argument: str) -> None:
    if refused := [name for name in needing_trust(types) if name not in trusted]:
        raise PiperError(
            f"{subject} uses code that PIPER does not know: {quoted(refused, most=len(refused))}. If you trust it, "
            f"name each one in {argument} or with --trust"
        )
