from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from piper_automl import PiperError, Structure
from piper_automl.files import read_json
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.project import read_csv
from piper_automl.stages.survey.design import derivations_for, paired_pipeline
from piper_automl.stages.survey.heuristics import Variant
from piper_automl.stages.survey.labels import label_of
from piper_automl.stages.survey.promote import Contender
from piper_automl.stages.survey.variant import verdict_on
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import load_surrogate

PARAMS = yaml.safe_load((ROOT / "params.yaml").read_text())


@pytest.fixture(scope="module")
def rows():
    return read_csv(ROOT / "data/survey.csv")


@given(st.lists(st.floats(0, 3), min_size=1, max_size=7), st.integers(1, 8))
def test_a_label_is_the_mean_over_every_set_of_trials(test_losses, best_of):
    trials = [
        {"log_loss": (5 * n) % 7, "test_log_loss": loss, "test_accuracy": 1, "cost": 1}
        for n, loss in enumerate(test_losses)
    ]
    sets = combinations(trials, min(best_of, len(trials)))
    chosen = [min(each, key=lambda trial: trial["log_loss"])["test_log_loss"] for each in sets]
    assert label_of(trials, best_of)["log_loss"] == pytest.approx(fmean(chosen))


def test_trials_are_paired_and_every_estimator_comes_last_once():
    def names(structure, trial):
        return [step.operator for step in paired_pipeline(Structure.parse(structure), trial, 3).steps]

    estimators = sorted(each.name for each in MEASURED.for_symbol("e"))
    assert sorted(names("N>e", trial)[0] for trial in range(len(estimators))) == estimators
    for trial in range(5):
        first, *_, last = large = names("(t>(t&e&e))>e", trial)
        assert [first, last] == names("t>e", trial) and len(set(large)) == 5


def test_datasets_share_their_first_structures_only():
    one, other = (list(derivations_for(name, PARAMS)) for name in ("one", "other"))
    assert one[:16] == other[:16] and one[16:] != other[16:] and len(one) == 32


def test_the_variant_paper_is_the_forest_that_the_section_asks_for():
    assert Variant.named("paper", PARAMS | {"forest": {"n_estimators": 20}}).settings == {"n_estimators": 20}


def test_a_contender_is_never_judged_on_what_it_learned(rows):
    names = list(rows["dataset"].unique())
    surrogate = Variant("forest").learn(rows[rows["dataset"].isin(names[:2])], PARAMS)
    remembered = rows[rows["dataset"] == names[0]]
    predicted = Contender(surrogate, verdict_on(remembered, np.full(len(remembered), 7.0))).predictions(rows)
    first, second, third = (predicted[rows["dataset"] == name] for name in names[:3])
    assert (first == 7).all() and second.isna().all() and third.between(0, 1).all()


def test_only_a_better_order_beats_the_champion(rows):
    champion = Contender.read(ROOT / "models/champion.npz", ROOT / "models")
    perfect = replace(champion, verdict=verdict_on(rows, -rows["log_loss"]))
    assert perfect.beats(champion, rows) and not champion.beats(perfect, rows) and not champion.beats(champion, rows)


def test_the_committed_champion_is_the_packaged_one_and_meets_its_targets(rows):
    verdict = Verdict.read(ROOT / "models")
    assert load_surrogate(None)[0].digest == load_surrogate(ROOT / "models/champion.npz")[0].digest
    assert list(verdict.left_out.columns) == ["dataset", "structure", "predicted", "measured"]
    pd.testing.assert_series_equal(verdict.left_out["measured"], -rows["log_loss"], check_names=False)
    assert verdict.left_out.groupby("dataset").size().min() >= 30
    ceiling = read_json(ROOT / "models/survey_metrics.json")["ceiling"]
    assert verdict.metrics["spearman"] >= max(0.5, 0.7 * ceiling)
    assert verdict.metrics["regret"] <= verdict.metrics["random_regret"] / 2


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "forrest"}, "variants.mine.model must be one of"),
        ({"model": "forest", "features": ["mood"]}, "variants.mine.features must be one of 'counts'"),
        ({"model": "forest", "features": "flow"}, "must be a list"),
        ({"model": "forest", "trees": 3}, "'trees'"),
        ({"model": "forest", "settings": {"n_estimators": -1}}, "n_estimators"),
    ],
)
def test_a_mistaken_variant_names_its_fault(rows, entry, message):
    with pytest.raises(PiperError, match=message):
        Variant.named("mine", PARAMS | {"variants": {"mine": entry}}).learn(rows, PARAMS)
