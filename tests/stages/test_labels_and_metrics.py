import json

import canary
import pandas as pd
import pytest
from support import DATA

from piper_automl.stages.evaluate import judge
from piper_automl.stages.results import read_results
from piper_automl.stages.searches.results import StoredSearches


@pytest.fixture(scope="module")
def recomputed():
    return canary.compute()


# Some default operators work in single precision, where processors differ more.
@pytest.mark.parametrize(
    ("part", "share"),
    [("labels", 1e-3), ("meta_features", 1e-3), ("record.measure", 3e-2), ("families.labels", 3e-2)],
)
@pytest.mark.parametrize("table", ["wine", "untidy"])
def test_the_code_still_computes_what_was_committed(recomputed, table, part, share):
    def roughly(text):
        return pytest.approx(float(text), rel=share, abs=1e-4)

    recorded = json.loads(canary.RECORD.read_text(), parse_float=roughly)
    advice = f"raise {part}.version in params.yaml, then run scripts/canary.py and `dvc repro`"
    assert recomputed[table][part] == recorded[table][part], advice


@pytest.mark.parametrize(
    ("predicted", "spearman", "regret"), [([1, 2, 3], 1, 0), ([3, 2, 1], -1, 0.3), ([5, 5, 5], 0, 0.5 / 3)]
)
def test_spearman_and_regret(predicted, spearman, regret):
    judged = judge(pd.DataFrame({"predicted": predicted, "measured": [0.6, 0.7, 0.9]}))
    assert judged == pytest.approx({"spearman": spearman, "regret": regret, "random_regret": 0.5 / 3})


def test_results_of_format_1_are_still_read():
    _, (result,) = read_results(DATA / "results-v1.jsonl")
    assert (result["structure"], len(result["trials"])) == ("N>e", 25)
    assert result["chosen_by"]["accuracy"]["test_accuracy"] == 0.743478


def test_results_of_format_2_are_still_read():
    _, (result,) = read_results(DATA / "results-v2.jsonl")
    assert (result["structure"], len(result["trials"])) == ("N>boosting", 2)
    assert result["chosen_by"]["loss"]["test_loss"] == 0.199163


def test_searches_of_format_1_are_still_read():
    result = StoredSearches(DATA, "searches-v1").results["wine", 0]
    assert (result.structure, round(result.test_loss, 4)) == ("N>neighbours", 0.5203)
