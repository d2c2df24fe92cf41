"""Which system runs with which budget and metric, and in which environment."""

from dataclasses import dataclass

from benchmarks.peers import contestants


@dataclass(frozen=True)
class System:
    """One without requirements runs in the project's environment."""

    contestant: type[contestants.Contestant]
    requirements: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    system: str
    budget: int
    metric: str = "accuracy"


_AUTOGLUON = ("autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3",)
SYSTEMS = {
    "piper": System(contestants.Piper),
    "forest": System(contestants.Forest),
    "autogluon-default": System(contestants.AutoGluon, _AUTOGLUON),
    "autogluon-best": System(contestants.BestAutoGluon, _AUTOGLUON),
    "flaml": System(contestants.Flaml, ("flaml[automl]==2.8.*", "pyarrow")),
    # One of TPOT's dependencies still imports pkg_resources.
    "tpot": System(contestants.Tpot, ("tpot==1.1.0", "setuptools<81", "pyarrow")),
}
PRESETS = ("autogluon-default", "autogluon-best")

ENTRIES = (
    # It does the same for accuracy and for log loss, as a test shows, so one run serves for both.
    *(Entry("piper", budget) for budget in (10, 60)),
    Entry("forest", 60),
    *(Entry(system, budget) for system in ("autogluon-default", "flaml") for budget in (10, 60)),
    Entry("autogluon-best", 60),
    Entry("tpot", 60),
    *(Entry(preset, 60, "log_loss") for preset in PRESETS),
    *(Entry(preset, 300) for preset in PRESETS),
)
