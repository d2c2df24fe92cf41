"""Compare the heuristics, and make the one that searches best the champion.

With `--package`, the portfolio and the best heuristic that needs no trust are also written into PIPER's source.
"""

import sys
from functools import partial
from pathlib import Path

from piper_automl.files import read_json, write_json
from piper_automl.portfolio import portfolio
from piper_automl.stages import project
from piper_automl.stages.project import Params, copy, run_stage, write_csv
from piper_automl.stages.replay.comparison import Comparison
from piper_automl.stages.replay.contenders import Own, contenders_in
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.loading import FILE_NAME


def compare(packages: bool, params: Params) -> None:
    comparison, contenders = Comparison.read(params), contenders_in(params)
    champion, metrics = comparison.ranked[0], dict[str, float]()
    write_csv(project.COMPARISON, comparison.table().reset_index())
    comparison.figure(comparison.ranked).savefig(project.COMPARISON.with_suffix(".png"), dpi=90)
    _save(champion, comparison, project.CHAMPION)
    if "paper" in contenders:
        metrics["paper_spearman"] = read_json(project.PAPER_VERDICT / "metrics.json")["spearman"]
    for name, each in (("champion", champion), ("oracle", "oracle")):
        metrics[f"{name}_loss_ratio"] = comparison.metrics(each)["loss_ratio"]
    write_json(project.METRICS, metrics)
    if packages:
        plain = next(name for name in comparison.ranked if not isinstance(contenders.get(name), Own))
        _save(plain, comparison, project.PACKAGE / "surrogate/packaged/champion.npz")
        copy(project.PORTFOLIO / portfolio.FILE_NAME, project.PACKAGE / "portfolio" / portfolio.FILE_NAME)


def _save(name: str, comparison: Comparison, path: Path) -> None:
    if name == "portfolio":
        Heuristic.of_fixed_order(list(comparison.log_losses[name].index)).save(path)
    else:
        copy(project.HEURISTICS / name / FILE_NAME, path)


if __name__ == "__main__":
    run_stage(partial(compare, "--package" in sys.argv))
