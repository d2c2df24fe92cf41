import os
import signal
import time

import numpy as np
import psutil
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer
from support import as_features, engine_on, pipeline, run_trial

from benchmarks.reliability.faulty import workers_left
from piper_automl.operators.operator import Operator
from piper_automl.operators.scikit import ScikitTransformer

FOLDS = 3
PLAIN = pipeline("N>e", "GaussianNB")
STACK = pipeline("(t>(N&e))>e", "StandardScaler", "GaussianNB", "LogisticRegression")


def transformer(name, function):
    return Operator(name, "t", ScikitTransformer(lambda: FunctionTransformer(function)))


def test_a_trial_scores_what_scikit_learn_scores(credit):
    with engine_on(*credit) as engine:
        X, folds = engine.table.features().dense, engine.validation.plans[0].final
        expected = cross_val_predict(GaussianNB(), X, engine.table.truth, cv=folds)
        assert run_trial(engine, PLAIN).score == (expected == engine.table.truth).mean()


def test_stacks_share_their_inner_nodes_and_the_score_is_the_same(credit):
    with engine_on(*credit) as engine:
        cold = run_trial(engine, STACK)
    with engine_on(*credit) as engine:
        run_trial(engine, pipeline("t>e>e", "StandardScaler", "GaussianNB", "GaussianNB"))
        warm = run_trial(engine, STACK)
    assert (cold.reused_nodes, warm.reused_nodes) == (0, 2 * FOLDS)
    assert (cold.score, cold.loss) == (warm.score, warm.loss)


def test_a_changed_node_refits_itself_and_what_follows(credit):
    changed = pipeline("(t>(N&e))>e", "StandardScaler", ("GaussianNB", {"var_smoothing": 0.1}), "LogisticRegression")
    with engine_on(*credit) as engine:
        run_trial(engine, STACK)
        assert run_trial(engine, changed).reused_nodes == FOLDS


def test_a_full_cache_evicts_all_but_the_best_trial(credit):
    worse = pipeline("t>e", "Normalizer", "MultinomialNB")
    with engine_on(*credit, cache_bytes=0) as engine:
        assert [run_trial(engine, tried).reused_nodes for tried in (worse, STACK, worse, STACK)] == [0, 0, 0, 3 * FOLDS]
        assert engine.fitted(STACK, engine.fold_plan_of(STACK)).predict(as_features(np.zeros((1, 7)))).shape == (1, 2)


@pytest.mark.parametrize(
    ("function", "status", "reason"),
    [
        (lambda X: time.sleep(600), "timeout", "no result within"),
        (lambda X: os.kill(os.getpid(), signal.SIGSEGV), "crashed", "SIGSEGV"),
        (lambda X: os._exit(7), "crashed", "exited with 7"),
        (lambda X: 1 / 0, "failed", "Faulty raised ZeroDivisionError"),
        (lambda X: X * np.nan, "failed", "Faulty emitted NaN"),
    ],
)
def test_a_faulty_operator_costs_only_its_own_trial(credit, function, status, reason):
    with engine_on(*credit, transformer("Faulty", function)) as engine:
        engine.submit(pipeline("t>e", "Faulty", "GaussianNB"), timeout=0.5 if status == "timeout" else None)
        engine.submit(STACK)
        faulty, beside = engine.collect(in_order=True), engine.collect()
        assert (faulty.status, faulty.score) == (status, None) and reason in faulty.reason
        assert beside.status == run_trial(engine, PLAIN).status == "ok"
        assert len(engine.journal.trials) == 3


def test_stopping_records_the_running_trial_and_leaves_no_worker(credit):
    with engine_on(*credit, transformer("Hangs", lambda X: time.sleep(600))) as engine:
        engine.submit(pipeline("t>e", "Hangs", "GaussianNB"))
        run_trial(engine, PLAIN)
        workers = workers_left()
        engine.stop_trials()
        assert [trial.status for trial in engine.journal.trials] == ["ok", "stopped"]
    assert workers and not psutil.wait_procs(workers, timeout=30)[1]


@pytest.mark.parametrize("estimator", ["LogisticRegression", "KNeighbors", "MultinomialNB", "ExtraTrees"])
def test_weights_stay_with_their_rows_in_fitting_and_scoring(estimator):
    random = np.random.default_rng(0)
    side, trusted = random.integers(2, size=400), random.random(400) < 0.3
    X, y = np.eye(2)[side] + random.normal(0, 0.05, (400, 2)), np.where(trusted, side, 1 - side)
    with engine_on(X, y, weights=trusted * 1000.0) as engine:
        tried = pipeline("(N&e)>e", estimator, estimator)
        assert run_trial(engine, tried).score == 1
        assert engine.fitted(tried, engine.fold_plan_of(tried)).predict(as_features(np.eye(2))).argmax(
            axis=1
        ).tolist() == [
            0,
            1,
        ]
