"""Real fits that are held to the record's steps, beside their replays. Run it in the project's folder."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.engine.engine import Engine
from piper_automl.search.budget import FinalCosts, TimeBudget
from piper_automl.search.default_strategy.opening import Opening
from piper_automl.search.default_strategy.strategy import DefaultStrategy
from piper_automl.search.default_strategy.variations import Variations
from piper_automl.search.ensemble.final_fit import FinalFit
from piper_automl.search.settings import SearchSettings
from piper_automl.stages.project import HEURISTICS, PARAMS, RECORD
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.tables import SCORING, ListedTable, SplitTable
from piper_automl.stages.replay.replayed_search import ReplayedSearch
from piper_automl.utils.deadline import Deadline

RESULTS = Path(__file__).with_name("results") / "replay.csv"
DATASETS = ("kickstarter", "hotel_bookings", "vowel", "used_cars_india", "avocado_prices", "kin8nm")
SECONDS, WORKERS = 10, 2


def plan_for(rows: SplitTable) -> SearchSettings:
    problem = rows.table.problem.name
    kind = PiperRegressor if problem == "regression" else PiperClassifier
    settings = {"scoring": SCORING[problem], "surrogate": HEURISTICS / "forest", "n_jobs": WORKERS, "random_state": 0}
    parameters = kind(SECONDS, **settings).get_params()
    return SearchSettings.from_parameters(parameters, problem).for_table(rows.table)


def real_fit(rows: SplitTable, plan: SearchSettings) -> tuple[float, set]:
    """The test loss and the pipelines begun. As in a replay, all the time goes on the search, with no refit."""
    table, deadline = rows.table, Deadline(SECONDS)
    auto, problem = plan.strategy, table.problem
    budget = TimeBudget(deadline, WORKERS)
    with (
        patch.object(Variations, "by_origin", return_value={}),
        patch.object(FinalFit, "costs", return_value=FinalCosts()),
        Engine(table, rows.fold_plans(0), plan.setup, deadline=deadline) as engine,
    ):
        search = DefaultStrategy(engine, plan, budget, auto, Opening.for_table(table, auto))
        search.run()
        engine.stop_trials()
        test, predicted = table.encoder.features_of(rows.X_test), 0
        for member, weight in search.pool.weights.items():
            plans = engine.runner.fold_plans_of(member.pipeline, member.rows)
            predicted += weight * np.mean(
                [engine.fitted(member.pipeline, each).predict(test) for each in plans], axis=0
            )
        begun = {trial.pipeline for trial in engine.journal.trials}
    return problem.loss(problem.bounded(predicted), rows.test_target), begun


def compared(listed: ListedTable, params: dict) -> dict:
    rows = SplitTable.of(listed, params)
    plan = plan_for(rows)
    loss, begun = real_fit(rows, plan)
    replay = ReplayedSearch(Recording.read(RECORD / f"{listed.name}.npz"), plan.strategy.portfolio)
    (replayed,) = replay.run(lambda state: plan.structure_search.surrogate.predict(state.steps()), [SECONDS], WORKERS)
    problem, in_replay = replay.recorded.problem, {replay.recorded.pipelines[place] for place in replay.begun}
    return {
        "dataset": listed.name,
        "real_over_replayed_loss": problem.in_users_unit(loss + problem.small_loss) / replayed,
        "real_trials": len(begun),
        "replayed_trials": len(in_replay),
        "trials_in_both": len(begun & in_replay),
    }


def main() -> None:
    PiperClassifier(None, max_trials=2).fit([[0], [1]] * 10, [0, 1] * 10)  # Imports, which a replay does not count.
    params = yaml.safe_load(PARAMS.read_bytes())
    everything = {each.name: each for each in map(ListedTable.of, params["record"]["datasets"])}
    results = pd.DataFrame([compared(everything[name], params) for name in DATASETS]).round(4)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))


if __name__ == "__main__":
    main()
