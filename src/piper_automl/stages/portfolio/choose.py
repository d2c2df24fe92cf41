"""Choose the portfolio, learn the costs, judge both on datasets left out, and write them into the package."""

from collections.abc import Sequence
from random import Random

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from piper_automl.errors import require_integer
from piper_automl.files import write_json
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.portfolio import LARGE_FROM, Portfolio
from piper_automl.stages import project
from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.portfolio.candidates import read_candidates
from piper_automl.stages.portfolio.costing import error_factor, learn_costs
from piper_automl.stages.portfolio.measurements import Measurements
from piper_automl.stages.portfolio.order import greedy_order
from piper_automl.stages.portfolio.record import SMALL_LOSS, Record
from piper_automl.stages.project import Params, run_stage

# Small tables still have a little say in the order for large ones, and the reverse.
_WEIGHT_OF_OTHER_SIZE = 0.05
_GROUPS = 5
# In units of the median candidate's cost.
_BUDGETS = (5, 15, 50)
_RANDOM_ORDERS = 5


def choose(params: Params) -> None:
    require_integer("portfolio.choose.size", params["portfolio"]["choose"]["size"], 1)
    candidates = read_candidates()
    records = read_records(candidates, params)
    with threadpool_limits(1):
        learn_portfolio(records, candidates, params).save(project.PORTFOLIO)
        by_dataset = pd.DataFrame(_judge(records, candidates, params)).sort_values("dataset")
    project.write_csv(project.PORTFOLIO_BY_DATASET, by_dataset)
    write_json(project.PORTFOLIO_METRICS, by_dataset.drop(columns="dataset").mean().round(4).to_dict())


def read_records(candidates: Sequence[Pipeline], params: Params) -> list[Record]:
    timeout = params["portfolio"]["measure"]["timeout"]
    datasets = read_manifest(project.PORTFOLIO_MANIFEST)
    return [Record(Measurements.read(dataset.name), candidates, timeout) for dataset in datasets]


def learn_portfolio(records: Sequence[Record], candidates: Sequence[Pipeline], params: Params) -> Portfolio:
    settings, everything = params["portfolio"], [record.measurements for record in records]

    def order(is_large: bool) -> tuple[Pipeline, ...]:
        weights = [1 if (each.size.rows >= LARGE_FROM) == is_large else _WEIGHT_OF_OTHER_SIZE for each in everything]
        return tuple(candidates[place] for place in greedy_order(records, settings["choose"]["size"], weights))

    costs = learn_costs(everything, settings["measure"]["boosting_seconds"])
    return Portfolio(order(is_large=False), order(is_large=True), costs, tuple(each.dataset for each in everything))


def _judge(records: list[Record], candidates: Sequence[Pipeline], params: Params) -> list[dict[str, str | float]]:
    """`gain_at_B` is the share by which the portfolio's log loss is below a random order's, at a budget of B."""
    random, lines = Random(params["seed"]), []
    shuffled = [random.sample(range(len(candidates)), len(candidates)) for _ in range(_RANDOM_ORDERS)]
    for group in range(min(_GROUPS, len(records))):
        left_out = records[group::_GROUPS]
        portfolio = learn_portfolio([record for record in records if record not in left_out], candidates, params)
        for record in left_out:
            order = list(map(candidates.index, portfolio.pipelines_for(record.measurements.size.rows)))
            line: dict[str, str | float] = {"dataset": record.measurements.dataset}
            for budget in _BUDGETS:
                ours, *theirs = (record.honest_loss(record.within(each, budget)) for each in (order, *shuffled))
                line[f"gain_at_{budget}"] = 1 - (ours + SMALL_LOSS) / (float(np.mean(theirs)) + SMALL_LOSS)
            lines.append(line | {"cost_error_factor": error_factor(portfolio.costs, record.measurements)})
    return lines


if __name__ == "__main__":
    run_stage(choose)
