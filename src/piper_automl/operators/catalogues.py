"""The catalogues that `operators=` names."""

from piper_automl.errors import require_one_of
from piper_automl.operators.default import DEFAULT
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.paper import PAPER

CATALOGUES = {"default": DEFAULT, "paper": PAPER}


def catalogue_named(name: str) -> Catalogue:
    require_one_of("operators", name, CATALOGUES)
    return CATALOGUES[name]
