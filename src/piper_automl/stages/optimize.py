"""Optimize every sampled structure that has no result yet."""

from functools import partial

from tqdm import tqdm

from piper_automl.errors import PiperError, require_integer, require_positive
from piper_automl.files import read_json
from piper_automl.stages.datasets import Dataset, load_split, read_manifest
from piper_automl.stages.labelling import AS_LABELLED, label
from piper_automl.stages.project import STRUCTURES, Params, run_stage, say
from piper_automl.stages.results import Results
from piper_automl.stages.trials import setup_for

# Work is counted in expected core seconds, and the estimate follows the pace so far.
_PROGRESS = {"bar_format": "  {percentage:.0f}% done, about {remaining} left", "mininterval": 60, "delay": 60}


def optimize(params: Params) -> None:
    _check(params)
    sampled, workers = read_json(STRUCTURES), setup_for(AS_LABELLED["paper"], "accuracy", params).worker_count
    everything = [Results(dataset, params) for dataset in read_manifest()]
    todo = {r: [s for s in sampled[r.dataset.name] if s not in r.by_structure] for r in everything}
    trials = {r: max(len(todo[r]) * params["labels"]["trials"] - r.loose_trials, 0) for r in everything}
    pace = {r: _core_seconds_per_trial(r.dataset, params) for r in everything}
    work = sum(trials[r] * pace[r] for r in everything)
    say(
        f"{sum(trials.values())} trials to run on {workers} cores. Expect about {tqdm.format_interval(work / workers)}."
    )
    with tqdm(total=work, smoothing=0, **_PROGRESS) as progress:
        for results in everything:
            if todo[results]:
                say(f"{results.dataset.name}: {len(todo[results])} structures")
                split = load_split(results.dataset, params)
                label(todo[results], split, results, params, partial(progress.update, pace[results]))
            results.commit(sampled[results.dataset.name])


def _core_seconds_per_trial(dataset: Dataset, params: Params) -> float:
    """A rough fit to the default run on a 2.6 GHz core."""
    rows = min(dataset.rows, params["split"]["max_rows"])
    trees_per_round = dataset.classes if dataset.classes > 2 else 1
    return (0.15 + 0.07 * rows / 1000) * trees_per_round**0.35 * params["labels"]["folds"] / 3


def _check(params: Params) -> None:
    for name, least in {"folds": 2, "trials": 1, "random_trials": 1}.items():
        require_integer(f"labels.{name}", params["labels"][name], least)
    require_positive("labels.trial_timeout", params["labels"]["trial_timeout"])
    require_integer("split.max_rows", params["split"]["max_rows"], 20)
    if not 0.05 <= params["split"]["test_share"] <= 0.5:
        raise PiperError(f"split.test_share must lie between 0.05 and 0.5; got {params['split']['test_share']}")


if __name__ == "__main__":
    run_stage(optimize)
