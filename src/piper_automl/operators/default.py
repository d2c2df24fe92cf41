"""The default operators. The portfolio's results were measured with them: a change calls for a new version of those."""

from dataclasses import replace

from piper_automl.operators.boosting import Boosting
from piper_automl.operators.crosses import Crosses
from piper_automl.operators.discriminant import Discriminant
from piper_automl.operators.forests import SlimForest
from piper_automl.operators.kernels import KernelRidge
from piper_automl.operators.network import Network
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.paper import PAPER
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.operators.scalers import QuantileScaler, SquashingScaler

_LIGHTGBM = Operator(
    "LightGBM",
    "e",
    Boosting,
    {
        "learning_rate": Real(0.025, 0.2, 0.1, log=True),
        "num_leaves": Integer(3, 160, 24, log=True),
        "min_child_samples": Integer(2, 50, 10, log=True),
        "colsample_bytree": Real(0.15, 1, 0.6),
        "subsample": Real(0.6, 1, 1),
        "reg_lambda": Real(0.01, 20, 1, log=True),
        "max_bin": Choice((255, 63)),
        "extra_trees": Choice((False, True)),
        "categories": Choice(("native", "one-hot", "target")),
    },
)
_KERNEL_RIDGE = Operator(
    "KernelRidge",
    "e",
    KernelRidge,
    {
        "kernel": Choice(("laplace", "gaussian")),
        "width": Real(0.25, 4, 1, log=True),
        "ridge": Real(0.003, 3, 0.1, log=True),
        "refinements": Integer(0, 3, 0),
        "stretch": Choice(("columns", "directions")),
    },
    keeps_rows=True,
)
_NETWORK = Operator(
    "Network",
    "e",
    Network,
    {
        "layers": Integer(1, 3, 2),
        "units": Integer(32, 256, 96, log=True),
        "epochs": Integer(8, 400, 30, log=True),
        "learning_rate": Real(0.002, 0.03, 0.008, log=True),
        "weight_decay": Real(0.01, 1, 0.1, log=True),
        "dropout": Real(0, 0.4, 0.1),
    },
    is_random=True,
)


def _forest(name: str) -> Operator:
    ranges: dict[str, Range] = {
        "n_estimators": Integer(30, 200, 60, log=True),
        "columns_exponent": Real(0.3, 0.95, 0.5),
        "min_samples_leaf": Integer(1, 10, 1, log=True),
        "criterion": Choice(("gini", "entropy")),
    }
    return replace(PAPER[name], ranges=ranges, is_random=True, slimmed=SlimForest)


_ESTIMATORS = (
    _LIGHTGBM,
    PAPER["LogisticRegression"],
    _forest("ExtraTrees"),
    _forest("RandomForest"),
    _KERNEL_RIDGE,
    _NETWORK,
    Operator(
        "Discriminant", "e", Discriminant, {"pooling": Real(0, 1, 0.5), "shrinkage": Real(1e-4, 1, 0.01, log=True)}
    ),
    PAPER["KNeighbors"],
    PAPER["LinearSVC"],
    PAPER["GaussianNB"],
    PAPER["MultinomialNB"],
)

DEFAULT = Catalogue(
    (
        *PAPER.for_symbol("t"),
        Operator("QuantileScaler", "t", QuantileScaler),
        Operator("SquashingScaler", "t", SquashingScaler, {"limit": Real(1.5, 8, 3, log=True)}),
        Operator("Crosses", "t", Crosses, {"pairs": Integer(5, 40, 15, log=True)}),
        *(replace(estimator, is_calibrated=True) for estimator in _ESTIMATORS),
    )
)
