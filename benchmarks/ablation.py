"""Take each part of the default strategy away in turn. Runs that the output folder holds are not repeated.

It runs on the portfolio's `more_datasets`, each with a portfolio and a surrogate that were learned without it.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import psutil
import yaml

from piper_automl import BestFirst, PiperClassifier, PiperWarning
from piper_automl.files import write_text
from piper_automl.portfolio.portfolio import Portfolio
from piper_automl.problems.classification import log_loss
from piper_automl.runtime.deadline import Deadline
from piper_automl.search.plan import Auto, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.run import run
from piper_automl.stages.datasets import Dataset, load_rows, read_manifest, table_to_measure
from piper_automl.stages.portfolio.candidates import read_candidates
from piper_automl.stages.portfolio.choose import learn_portfolio, read_records
from piper_automl.stages.portfolio.record import SMALL_LOSS
from piper_automl.stages.project import PARAMS, PORTFOLIO_MANIFEST, SURVEY_DATASET, read_csv
from piper_automl.stages.survey.heuristics import Variant
from piper_automl.stages.survey.promote import contenders
from piper_automl.surrogate.surrogate import Surrogate
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table

RESULTS = Path(__file__).parent / "results/ablation"
KEY = ["dataset", "split", "budget", "without"]
GROUPS = 5


class Guessing(Surrogate):
    def for_table(self, table: Table, affordable_cost: float) -> Callable:
        return lambda structures: [Random(str(structure)).random() for structure in structures]


def _dropping(auto: Auto, *sources: str) -> Auto:
    return replace(auto, shares={name: share for name, share in auto.shares.items() if name not in sources})


def _deriving(auto: Auto, *rules: str) -> Auto:
    return replace(auto, guide=replace(auto.guide, settings=BestFirst(grammar=("N", "t", "d>d", *rules))))


WITHOUT: dict[str, Callable[[Auto], Auto]] = {
    "nothing": lambda auto: auto,
    "portfolio": lambda auto: replace(auto, portfolio=replace(auto.portfolio, pipelines=())),
    "tuning": lambda auto: _dropping(auto, "tuning"),
    "search": lambda auto: _dropping(auto, "search"),
    "surrogate": lambda auto: replace(
        auto, guide=replace(auto.guide, surrogate=Guessing(**vars(auto.guide.surrogate)))
    ),
    "graphs": lambda auto: _deriving(_dropping(auto, "stacking")),
    "stacking": lambda auto: _deriving(_dropping(auto, "stacking"), "d&d"),
    "ensemble": lambda auto: replace(auto, max_members=1),
}


@cache
def params() -> dict:
    return yaml.safe_load(PARAMS.read_bytes())


@cache
def spare_datasets() -> list[Dataset]:
    of_the_paper = read_manifest()
    return [dataset for dataset in read_manifest(PORTFOLIO_MANIFEST) if dataset not in of_the_paper]


@cache
def portfolio_without(group: int, with_graphs: bool) -> Portfolio:
    left_out = {dataset.name for dataset in spare_datasets()[group::GROUPS]}
    candidates = [each for each in read_candidates() if with_graphs or each.structure.width == 1]
    records = [each for each in read_records(candidates, params()) if each.measurements.dataset not in left_out]
    return learn_portfolio(records, candidates, params())


@cache
def surrogate_without(group: int) -> Surrogate:
    field, rows = contenders(params()), read_csv(SURVEY_DATASET)
    best = max(field, key=lambda name: field[name].verdict.metrics["spearman"])
    left_out = rows["dataset"].isin([dataset.name for dataset in spare_datasets()[group::GROUPS]])
    return Variant.named(best, params()).learn(rows[~left_out], params())


def workers_seconds() -> float:
    """The CPU time of all workers that have ended, which are children of this process's child."""
    launchers = [child.cpu_times() for child in psutil.Process().children()]
    return sum(times.children_user + times.children_system for times in launchers)


def measure(dataset: Dataset, split: int, budget: int, without: str) -> dict:
    frame, labels = load_rows(dataset, params())
    train = stratified_sample(labels, round(0.7 * len(labels)), split)
    test = np.setdiff1d(np.arange(len(labels)), train)
    plan = Plan.from_parameters(PiperClassifier(budget, random_state=split).get_params(), "classification")
    group = spare_datasets().index(dataset) % GROUPS
    portfolio = portfolio_without(group, with_graphs=without != "graphs")
    guide = replace(plan.strategy.guide, surrogate=surrogate_without(group))
    plan = replace(plan, strategy=WITHOUT[without](replace(plan.strategy, portfolio=portfolio, guide=guide)))
    worked, deadline = workers_seconds(), Deadline(budget)
    table = table_to_measure(frame.iloc[train], labels[train])
    found, history = run(table, plan, deadline, Progress(0, deadline))
    fit_s, worked = deadline.elapsed, workers_seconds() - worked
    features = table.encoder.features_of(frame.iloc[test])
    found.pipeline.predict(features.take(slice(1)))
    started = time.perf_counter()
    scores = found.pipeline.predict(features, plan.setup.worker_count)
    return {
        "predict_ms": 1000 * (time.perf_counter() - started),
        "error": (scores.argmax(axis=1) != labels[test]).mean(),
        "log_loss": log_loss(scores, labels[test]),
        "fit_s": fit_s,
        "busy": worked / plan.setup.worker_count / fit_s,
        "trials": len(history.trials),
        "members": len(history.members),
    }


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """Changes against the whole strategy: a mean over datasets, with its 95% interval."""
    whole = runs[runs["without"] == "nothing"].drop(columns="without")
    paired = runs.merge(whole, on=KEY[:-1], suffixes=("", "_whole"))
    paired["log loss, %"] = 100 * ((paired["log_loss"] + SMALL_LOSS) / (paired["log_loss_whole"] + SMALL_LOSS) - 1)
    paired["error, points"] = 100 * (paired["error"] - paired["error_whole"])
    changes = paired.groupby(["budget", "without", "dataset"], sort=False)[["log loss, %", "error, points"]].mean()
    by_part = changes.groupby(["budget", "without"], sort=False)
    table = by_part.agg(lambda values: f"{values.mean():+.2f} ± {1.96 * values.sem():.2f}")
    table["worse on"] = by_part["log loss, %"].agg(lambda values: f"{(values > 0).sum()} of {len(values)}")
    medians = runs.groupby(["budget", "without"])[["trials", "members", "busy", "fit_s", "predict_ms"]].median()
    return table.join(medians.round(2).add_prefix("median "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument("--datasets", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--budgets", type=int, nargs="+", default=[10], help="in seconds")
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--output", type=Path, default=RESULTS)
    given = parser.parse_args()
    warnings.simplefilter("ignore", PiperWarning)
    PiperClassifier(None, max_trials=1, search="piper").fit([[0], [1]] * 10, [0, 1] * 10)  # Imports the libraries.
    path = given.output / "runs.csv"
    runs = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {tuple(each[column] for column in KEY) for each in runs}
    datasets = [each for each in spare_datasets() if each.name in (given.datasets or [each.name])]
    for split, dataset, budget, without in product(range(given.splits), datasets, given.budgets, given.without):
        if (key := (dataset.name, split, budget, without)) not in done:
            runs.append(dict(zip(KEY, key, strict=True)) | measure(dataset, split, budget, without))
            write_text(path, pd.DataFrame(runs).round(5).to_csv(index=False))
            print(*key, f"{runs[-1]['log_loss']:.4f}", flush=True)
    text = f"# ablation\n\n{summary(pd.DataFrame(runs)).reset_index().to_markdown(index=False)}\n"
    write_text(given.output / "tables.md", text)
    print(text)


if __name__ == "__main__":
    main()
