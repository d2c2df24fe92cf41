"""Compare the real searches and the replays, and make the surrogate that searches best the champion."""

import shutil

from piper_automl.stages import project
from piper_automl.stages.champion import ranked_surrogates, save_surrogate
from piper_automl.stages.project import Params, run_stage, write_csv
from piper_automl.stages.replay.comparison import ReplayComparison
from piper_automl.stages.searches.comparison import SearchComparison
from piper_automl.stages.surrogates import left_out_metrics
from piper_automl.utils.atomic_writes import read_json, write_json


def compare(params: Params) -> None:
    replays, searches = ReplayComparison.read(params), SearchComparison.read(params) if "searches" in params else None
    save_surrogate(ranked_surrogates(replays, searches)[0], replays, params, project.CHAMPION)
    _write_replays(replays)
    if searches:
        _write_searches(searches, params)


def _write_replays(replays: ReplayComparison) -> None:
    write_csv(project.COMPARISON, replays.table().reset_index())
    replays.figure(replays.ranked).savefig(project.COMPARISON.with_suffix(".png"), dpi=90)
    metrics = {}
    if "paper" in replays.log_losses:
        metrics["paper_spearman"] = read_json(project.PAPER_EVALUATION / "metrics.json")["spearman"]
    for name, each in (("best_replay", replays.ranked[0]), ("oracle", "oracle")):
        metrics[f"{name}_loss_ratio"] = replays.metrics(each)["loss_ratio"]
    write_json(project.METRICS, metrics)


def _write_searches(searches: SearchComparison, params: Params) -> None:
    """`dvc metrics show` gives each file a row, so each variant gets one."""
    write_csv(project.SEARCH_COMPARISON, searches.table().reset_index())
    searches.ranking_figure().savefig(project.SEARCH_COMPARISON.with_suffix(".png"), dpi=90)
    shutil.rmtree(project.SEARCH_METRICS, ignore_errors=True)
    for name, ratio in searches.ratios.items():
        figures = {"loss_ratio": ratio.mean, "ratio_from": ratio.low, "ratio_to": ratio.high}
        figures |= left_out_metrics(str(searches.settings.variants[name].surrogate), params)
        rounded = {key: round(value, 3) for key, value in figures.items()}
        write_json(project.SEARCH_METRICS / f"{name}.json", rounded | {"up_to_date": searches.is_up_to_date(name)})


if __name__ == "__main__":
    run_stage(compare)
