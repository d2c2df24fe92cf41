"""Labelling structures on one table, with and without an interruption."""

import json

import pytest

from piper_automl.stages.datasets import fetch, load_split
from piper_automl.stages.grammars import PAPER
from piper_automl.stages.labelled_tables import LabelledTable
from piper_automl.stages.paper_labels import PaperLabels
from piper_automl.stages.results import Results
from piper_automl.stages.structure_labels import label

STRUCTURES = ["N>e", "t>e"]
PARAMS = {
    "seed": 0,
    "n_jobs": 2,
    "download": {},
    "split": {"max_rows": 60, "test_share": 0.3},
    "labels": {"operators": "paper", "folds": 2, "trials": 4, "random_trials": 3, "trial_timeout": 600},
}


def without_costs(results):
    def without_cost(entry):
        return {name: value for name, value in entry.items() if name != "cost"}

    return json.loads(json.dumps(results.by_structure), object_hook=without_cost)


def test_an_interrupted_labelling_repeats_no_trial_and_gives_the_same_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = fetch("sklearn:iris", None, PARAMS)
    labels = PaperLabels(load_split(dataset, PARAMS), PARAMS)
    whole, interrupted, resumed = (
        Results(LabelledTable(name, 0, 0, dataset.sha256, None), PAPER, PARAMS) for name in ("whole", "cut", "cut")
    )
    ended = []

    def stop_at_the_fifth():
        ended.append(True)
        if len(ended) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        label(STRUCTURES, labels, interrupted, stop_at_the_fifth)
    assert resumed.uncommitted_trials == 5
    label(STRUCTURES, labels, resumed, stop_at_the_fifth)
    label(STRUCTURES, labels, whole, lambda: None)
    assert len(ended) == 8 and without_costs(resumed) == without_costs(whole)
    assert [len(whole.by_structure[each]["trials"]) for each in STRUCTURES] == [4, 4]
    resumed.commit(STRUCTURES)
    assert not resumed.run_folder.exists()
