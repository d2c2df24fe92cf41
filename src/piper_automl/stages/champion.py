"""Which surrogate is the champion: the one with the least mean test loss in real searches."""

from pathlib import Path

from piper_automl.stages.project import Params, copy
from piper_automl.stages.replay.comparison import ReplayComparison
from piper_automl.stages.searches.comparison import SearchComparison
from piper_automl.stages.surrogates import surrogate_files
from piper_automl.surrogate.heuristic import Heuristic


def ranked_surrogates(replays: ReplayComparison, searches: SearchComparison | None) -> list[str]:
    """List the surrogates, the best first. Replays rank those that no real search has tried, and "portfolio" stands for
    the fixed order.
    """
    return list(dict.fromkeys([*(searches.best_surrogates if searches else ()), *replays.ranked]))


def save_surrogate(name: str, replays: ReplayComparison, params: Params, path: Path) -> None:
    if name == "portfolio":
        Heuristic.of_fixed_order(list(replays.log_losses[name].index)).save(path)
    else:
        copy(surrogate_files(params)[name], path)
