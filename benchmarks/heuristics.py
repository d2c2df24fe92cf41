"""Two checks of the heuristics that `dvc repro` compared. What the output folder holds is not measured again.

`searches` gives the finalists and the baselines real searches of equal time, each on datasets that it has not learned
from. `confirm` surveys datasets that took no part in any choice, and judges the champion on them.
"""

import argparse
import math
import warnings
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from benchmarks.datasets import CONFIRM
from piper_automl import PiperClassifier, PiperWarning
from piper_automl.files import read_json, write_text
from piper_automl.problems.classification import log_loss
from piper_automl.stages import project
from piper_automl.stages.datasets import Dataset, fetch, load_rows, read_manifest
from piper_automl.stages.portfolio.record import SMALL_LOSS
from piper_automl.stages.project import Params, read_csv
from piper_automl.stages.survey.compare import comparison, interval
from piper_automl.stages.survey.describe import describe_datasets
from piper_automl.stages.survey.design import derivations_for, groups_of
from piper_automl.stages.survey.heuristics import Baseline, Variant
from piper_automl.stages.survey.labels import meta_dataset
from piper_automl.stages.survey.measure import jobs_for, measure_dataset
from piper_automl.stages.survey.promote import contenders
from piper_automl.stages.survey.variant import verdict_on
from piper_automl.surrogate.surrogate import Surrogate
from piper_automl.validation.samples import stratified_sample

RESULTS = Path(__file__).parent / "results/heuristics"
BASELINES = ("paper", "best-on-average", "simple", "random")
MOST_ROWS = 6000


@dataclass(frozen=True)
class Entrant:
    variant: str
    knows_costs: bool = True


def entrants(params: Params) -> dict[str, Entrant]:
    field = contenders(params)
    best, second, *_ = sorted(field, key=lambda name: -field[name].verdict.metrics["spearman"])
    finalists = {best: Entrant(best), f"{best}, blind to cost": Entrant(best, False), second: Entrant(second)}
    return finalists | {name: Entrant(name) for name in BASELINES}


def search(dataset: Dataset, entrant: Entrant, budget: int, params: Params) -> dict:
    """A baseline names its structure, and a surrogate guides `search="piper"`. ADMM then optimizes either."""
    rows = read_csv(project.SURVEY_DATASET)
    group = next(each for each in groups_of(list(rows["dataset"].unique()), params) if dataset.name in each)
    heuristic = Variant.named(entrant.variant, params).learn(rows[~rows["dataset"].isin(group)], params)
    frame, labels = load_rows(dataset, params)
    kept = stratified_sample(labels, MOST_ROWS, 0)
    train = kept[stratified_sample(labels[kept], round(0.7 * len(kept)), 1)]
    test = np.setdiff1d(kept, train)
    model = PiperClassifier(budget, search="piper", scoring="neg_log_loss", cv=3, random_state=0)
    with TemporaryDirectory() as folder:
        if isinstance(heuristic, Baseline):
            own = rows[rows["dataset"] == dataset.name]
            values = heuristic.predict(own)
            model.structure = Random(dataset.name).choice(own["structure"][values == values.max()].tolist())
        else:
            model.surrogate = Path(folder, "surrogate.npz")
            replace(heuristic, cost=heuristic.cost if entrant.knows_costs else None).save(model.surrogate)
        scores = model.fit(frame.iloc[train], labels[train]).predict_proba(frame.iloc[test])
    return {
        "error": (scores.argmax(axis=1) != labels[test]).mean(),
        "log_loss": log_loss(scores, labels[test]),
        "trials": (model.leaderboard_["status"] == "ok").sum(),
        "estimators": model.structure_.count("e"),
        "structure": model.structure_,
    }


def searches(output: Path, budgets: list[int], params: Params) -> pd.DataFrame:
    PiperClassifier(None, max_trials=1, search="piper", surrogate="paper").fit([[0], [1]] * 10, [0, 1] * 10)  # Imports.
    path, key = output / "searches.csv", ("budget", "dataset", "heuristic")
    runs = read_csv(path).to_dict("records") if path.exists() else []
    done = {tuple(each[column] for column in key) for each in runs}
    datasets = read_manifest(project.PORTFOLIO_MANIFEST)[::2]
    for budget, dataset, (name, entrant) in product(budgets, datasets, entrants(params).items()):
        if (named := (budget, dataset.name, name)) not in done:
            runs.append(dict(zip(key, named, strict=True)) | search(dataset, entrant, budget, params))
            write_text(path, pd.DataFrame(runs).round(5).to_csv(index=False))
    return standings(pd.DataFrame(runs))


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Changes against always `t>e`: a mean over datasets, with its 95% interval."""
    paired = runs.merge(runs[runs["heuristic"] == "simple"], on=["budget", "dataset"], suffixes=("", "_simple"))
    paired["points"] = 100 * (paired["error"] - paired["error_simple"])
    paired["percent"] = 100 * np.log((paired["log_loss"] + SMALL_LOSS) / (paired["log_loss_simple"] + SMALL_LOSS))
    columns = {
        "Test error": ("error", lambda values: f"{values.mean():.4f}"),
        "Against t>e, points": ("points", lambda values: interval(values, 2)),
        "Log loss against t>e, %": ("percent", lambda values: interval(values, 1)),
        "Median trials": ("trials", lambda values: math.floor(values.median())),
        "Median estimators": ("estimators", "median"),
    }
    return paired.groupby(["budget", "heuristic"], sort=False).agg(**columns).reset_index()


def confirm(output: Path, params: Params) -> pd.DataFrame:
    datasets, seed = [fetch(f"openml:{number}", None, params) for number in CONFIRM], params["seed"]
    folder, described = output / "confirm", output / "confirm_meta_features.json"
    for job in jobs_for({each: list(derivations_for(each.name, params)) for each in datasets}, folder, seed, params):
        measure_dataset(*job, params)
    describe_datasets(datasets, described, params)
    rows = meta_dataset([dataset.name for dataset in datasets], folder, read_json(described), params)
    learned = {name: Variant.named(name, params).learn(read_csv(project.SURVEY_DATASET), params) for name in BASELINES}
    heuristics = {"champion": Surrogate.read(project.CHAMPION), **learned}
    verdicts = {name: verdict_on(rows, each.predict(rows)) for name, each in heuristics.items()}
    return comparison(verdicts, verdicts["champion"]).reset_index(names="heuristic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("searches", "confirm"))
    parser.add_argument("--budgets", type=int, nargs="+", default=[5], help="of a search, in seconds")
    parser.add_argument("--output", type=Path, default=RESULTS)
    given, params = parser.parse_args(), yaml.safe_load(project.PARAMS.read_bytes())
    warnings.simplefilter("ignore", PiperWarning)
    table = confirm(given.output, params) if given.check == "confirm" else searches(given.output, given.budgets, params)
    text = f"# {given.check}\n\n{table.to_markdown(index=False)}\n"
    write_text(given.output / f"{given.check}.md", text)
    print(text)


if __name__ == "__main__":
    main()
