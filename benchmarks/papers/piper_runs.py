"""One real search of PIPER under the paper's protocol."""

from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.papers.runs import curves_of
from benchmarks.papers.splits import Split
from piper_automl import PiperClassifier
from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Journal, Trial
from piper_automl.engine.runner import Request
from piper_automl.search.budget import TimeBudget
from piper_automl.search.loop import TrialLoop
from piper_automl.search.one_pipeline import run_trials
from piper_automl.search.progress import Progress
from piper_automl.search.settings import SearchSettings
from piper_automl.stages.datasets import table_to_measure
from piper_automl.tables.frames import as_frame
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.folds import plan_folds

# A preprocessor, a transformer and an estimator. The paper lists one set of transformers for both steps.
CHAIN = "t>t>e"


def warm_up() -> None:
    """Import the libraries and start the workers' launcher, so that the first timed run is like the others."""
    PiperClassifier(None, max_trials=1, search="piper", operators="paper").fit([[0], [1]] * 10, [0, 1] * 10)


def run_piper(split: Split, budget: float, seed: int, **parameters: Any) -> dict:
    """All of `fit` but its last step. No system refits on the validation rows, so none sets time aside for that."""
    deadline = Deadline(budget)
    model = PiperClassifier(budget, operators="paper", surrogate="paper", random_state=seed, **parameters)
    plan, table = (
        SearchSettings.from_parameters(model.get_params(), "classification"),
        table_to_measure(split.X, split.y),
    )
    fold_plans = plan_folds(table, [(split.train, split.valid)], seed)
    with Engine(table, fold_plans, plan.setup, deadline=deadline) as engine:
        search = run_trials(
            table, plan, TrialLoop(engine, TimeBudget(deadline, plan.setup.worker_count)), Progress(0, deadline)
        )
        seconds = deadline.elapsed
        engine.stop_trials()
        test_features = table.encoder.features_of(as_frame(split.X_test))

        def test_error(trial: Trial) -> float:
            with threadpool_limits(1):
                engine.runner.run(Request(trial.pipeline, trial.rows))  # Fits only the nodes that were evicted.
                scores = engine.fitted(trial.pipeline, engine.fold_plan_of(trial.pipeline, trial.rows)).predict(
                    test_features
                )
            return float((table.problem.classes[scores.argmax(axis=1)] != split.y_test).mean())

        trials = engine.journal.trials
        curves = curves_of(_answers(trials), budget, test_error)
    notes = {
        "structure": str(engine.journal.best.pipeline.structure) if engine.journal.best else None,
        "structures": len({trial.pipeline.structure for trial in trials}),
        "search_seconds": round(search.seconds, 2) if search else None,
        "seconds": round(seconds, 1),
    }
    return {"trials": sum(trial.status == "ok" for trial in trials), **curves, "notes": notes}


def _answers(trials: list[Trial]) -> list[tuple[float, float, Trial]]:
    journal, answers = Journal(), []
    for trial in sorted(trials, key=lambda trial: trial.elapsed):
        journal.record(trial)
        if journal.best is not (answers[-1][2] if answers else None):
            answers.append((trial.elapsed, 1 - journal.best.score, journal.best))
    return answers
