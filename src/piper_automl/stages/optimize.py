"""Optimize every sampled structure that has no result yet."""

from functools import partial

from tqdm import tqdm

from piper_automl.errors import PiperError, quoted, require_integer, require_positive
from piper_automl.stages.family_labels import FamilyLabels
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.labelled_tables import LabelledTable, labelled_tables
from piper_automl.stages.paper_labels import AS_LABELLED, PaperLabels
from piper_automl.stages.project import Params, say
from piper_automl.stages.results import Results
from piper_automl.stages.structure_labels import label
from piper_automl.stages.trials import setup_for
from piper_automl.utils.atomic_writes import read_json

# Work is counted in expected core seconds, and the estimate follows the pace so far.
_PROGRESS = {"bar_format": "  {percentage:.0f}% done, about {remaining} left", "mininterval": 60, "delay": 60}


def optimize(grammar: GrammarFiles, params: Params) -> None:
    _check(grammar, params)
    sampled, workers = read_json(grammar.structures), setup_for(AS_LABELLED["paper"], "accuracy", params).worker_count
    everything = [Results(each, grammar, params) for each in labelled_tables(grammar, params) if each.name in sampled]
    todo = {r: [s for s in sampled[r.dataset.name] if s not in r.by_structure] for r in everything}
    if absent := [r.dataset.name for r in everything if todo[r] and not r.dataset.load]:
        say(f"These tables lack labels, and the folder {params['folder']!r} lacks their files: {quoted(absent)}")
    everything = [r for r in everything if r.dataset.name not in absent]
    trials = {r: max(len(todo[r]) * params["labels"]["trials"] - r.uncommitted_trials, 0) for r in everything}
    pace = {r: _core_seconds_per_trial(r.dataset, params) for r in everything}
    work = sum(trials[r] * pace[r] for r in everything)
    say(
        f"{sum(trials.values())} trials to run on {workers} cores. Expect about {tqdm.format_interval(work / workers)}."
    )
    with tqdm(total=work, smoothing=0, **_PROGRESS) as progress:
        for results in everything:
            if todo[results] and results.dataset.load:
                say(f"{results.dataset.name}: {len(todo[results])} structures")
                labels = (PaperLabels if grammar == PAPER else FamilyLabels)(results.dataset.load(), params)
                label(todo[results], labels, results, partial(progress.update, pace[results]))
            results.commit(sampled[results.dataset.name])


def _core_seconds_per_trial(dataset: LabelledTable, params: Params) -> float:
    """A rough fit to the default run on a 2.6 GHz core."""
    rows = min(dataset.rows, params["split"]["max_rows"])
    trees_per_round = dataset.outputs if dataset.outputs > 2 else 1
    return (0.15 + 0.07 * rows / 1000) * trees_per_round**0.35 * params["labels"]["folds"] / 3


def _check(grammar: GrammarFiles, params: Params) -> None:
    for name, least in {"folds": 2, "trials": 1, "random_trials": 1}.items():
        require_integer(f"labels.{name}", params["labels"][name], least)
    require_positive("labels.trial_timeout", params["labels"]["trial_timeout"])
    require_integer("split.max_rows", params["split"]["max_rows"], 20)
    if grammar == PAPER and not 0.05 <= params["split"]["test_share"] <= 0.5:
        raise PiperError(f"split.test_share must lie between 0.05 and 0.5; got {params['split']['test_share']}")


if __name__ == "__main__":
    run_stage_of_grammar(optimize)
