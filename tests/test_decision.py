"""Probabilities stay honest, and the rule that picks a class serves the score."""

import json

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, f1_score
from support import DATA, piper, quick

from piper_automl import load

X, y = make_classification(5000, 6, weights=[0.9], class_sep=0.3, random_state=0)


@pytest.mark.parametrize("settings", [{"structure": None, "max_trials": 5}, {"structure": "N>e"}], ids=str)
def test_f1_moves_the_threshold_and_not_the_probabilities(settings, tmp_path):
    quick(scoring="f1", **settings).fit(X[:1200], y[:1200]).save(path := tmp_path / "model.piper")
    model = load(path)
    probabilities, predicted = model.predict_proba(X[1200:])[:, 1], model.predict(X[1200:])
    assert probabilities.mean() == pytest.approx(y[:1200].mean(), abs=0.02)
    assert f1_score(y[1200:], predicted) > f1_score(y[1200:], probabilities > 0.5) + 0.02
    threshold = float(piper("show", path).stdout.partition("above a probability of ")[2].split()[0])
    assert probabilities[predicted == 0].max() - 1e-3 < threshold < probabilities[predicted == 1].min() + 1e-3
    assert json.loads(piper("show", path, "--json").stdout)["validation"]["scores"]["f1"] == model.best_score_


def test_among_several_classes_the_rare_ones_get_their_due():
    X, y = make_classification(
        4000, 6, n_informative=4, n_classes=3, weights=[0.85, 0.1], class_sep=0.5, random_state=0
    )
    model = quick(scoring="balanced_accuracy").fit(X[:1000], y[:1000])
    most_likely = model.predict_proba(X[1000:]).argmax(axis=1)
    assert (
        balanced_accuracy_score(y[1000:], model.predict(X[1000:]))
        > balanced_accuracy_score(y[1000:], most_likely) + 0.03
    )


def test_a_tilted_model_of_format_4_keeps_its_classes_and_gets_honest_probabilities():
    model, expected = load(DATA / "model-v4-tilted.piper"), json.loads((DATA / "model-v4-tilted.json").read_text())
    assert np.flatnonzero(model.predict(X[1200:2200])).tolist() == expected["predicted_positive"]
    assert expected["mean_probability"] > 0.2
    assert model.predict_proba(X[1200:2200])[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)
