import json
import shutil

import canary
import pandas as pd
import pytest
from support import DATA

from piper_automl.stages.evaluate import judge
from piper_automl.stages.project import RESULTS
from piper_automl.stages.results import read_results


@pytest.fixture(scope="module")
def recomputed():
    return canary.compute()


# Some default operators work in single precision, where processors differ more.
@pytest.mark.parametrize(
    ("part", "share"),
    [("labels", 1e-3), ("meta_features", 1e-3), ("record.measure", 3e-2)],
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


def test_results_of_format_1_are_still_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RESULTS.mkdir(parents=True)
    shutil.copy(DATA / "results-v1.jsonl", RESULTS / "diabetes.jsonl")
    _, (result,) = read_results("diabetes")
    assert (result["structure"], len(result["trials"])) == ("N>e", 25)
    assert result["chosen_by"]["accuracy"]["test_accuracy"] == 0.743478
