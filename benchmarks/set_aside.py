"""The surrogate against the fixed order, on tables that had no part in its design. Run it in the project's folder.

The surrogate and the portfolio learn again without those tables. Searches are then replayed on the ones that
the record has, and run for real on all. It goes on from where it stopped, so delete its results after a change.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.datasets import CONFIRM
from benchmarks.panel.figures import FLOOR, Comparison
from benchmarks.panel.systems import piper
from benchmarks.panel.tables import Split, as_target, split_of
from piper_automl import PiperClassifier
from piper_automl.files.sources import read_source
from piper_automl.problems.by_name import PROBLEMS
from piper_automl.stages.portfolio import learn_portfolio
from piper_automl.stages.project import PARAMS
from piper_automl.stages.record.stage import candidates_in, read_record
from piper_automl.stages.record.tables import ListedTable
from piper_automl.stages.replay.listed_heuristics import heuristics_in
from piper_automl.stages.replay.prediction_arrays import PredictionArrays
from piper_automl.stages.replay.replayed_search import ReplayedSearch, as_oracle, in_portfolio_order
from piper_automl.surrogate.portfolio.portfolio import write_portfolios

RESULTS = Path(__file__).with_name("results") / "set-aside"
# Drawn at random from tables outside the panel that had no part in the surrogate's design.
SET_ASIDE = (
    *("anneal", "arrival_delays", "basket_fraud", "cps88wages", "cpu_act", "doctor_visits", "energy_efficiency"),
    *("food_inspections", "grant_applications", "hill-valley", "late_shipments", "mozilla4", "PhishingWebsites"),
    *("power_plant", "seoul_temperature", "spambase", "telco_churn", "vehicle_claim_fraud", "video_game_sales"),
    "wall-robot-navigation",
)
# The one that searched best on the other tables.
VARIANT = "forest"
FITS = (("fixed-order", 10), ("surrogate", 10), ("surrogate", 5))


def learn_and_replay(params: dict, folder: Path) -> None:
    record, candidates = read_record(), candidates_in(params)
    if missing := set(SET_ASIDE) - {each.dataset for each in record}:
        sys.exit(f"The record lacks {sorted(missing)}")
    seen = [each for each in record if each.dataset not in SET_ASIDE]
    everything = [PredictionArrays(each, candidates) for each in seen]
    portfolios = {problem: learn_portfolio(everything, candidates, problem) for problem in PROBLEMS}
    champion = heuristics_in(params)[VARIANT].learn(seen, portfolios, params)
    write_portfolios(folder / "portfolio.json", portfolios)
    champion.save(folder / "surrogate.npz")
    rates = {"fixed-order": in_portfolio_order, "oracle": as_oracle}
    rates["surrogate"] = lambda replay: champion.predict(replay.steps())
    seconds, workers = params["replay"]["seconds"], params["replay"]["workers"]
    delay = champion.seconds_to_describe
    rows = [
        {"table": each.dataset, "order": name, "budget": budget, "loss": loss}
        for each in record
        if each.dataset in SET_ASIDE
        for replay in [ReplayedSearch(each, portfolios[each.problem_name])]
        for name, rate in rates.items()
        for budget, loss in zip(seconds, replay.run(rate, seconds, workers, delay * (name == "surrogate")), strict=True)
    ]
    pd.DataFrame(rows).to_csv(RESULTS / "replays.csv", index=False, float_format="%.6g")


def split_for(listed: ListedTable, params: dict, seed: int) -> Split:
    path = listed.file(params)
    X, y = (
        ((frame := pd.read_parquet(path)).drop(columns=listed.target), frame[listed.target])
        if path
        else read_source(listed.source).split(None)
    )
    return split_of(X, *as_target(y, listed.problem or "classification"), seed)


def fit_all(params: dict, folder: Path, seeds: int) -> None:
    tables = [each for each in map(ListedTable.of, params["record"]["datasets"]) if each.name in SET_ASIDE]
    path = RESULTS / "fits.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    PiperClassifier(3, surrogate=folder).fit([[0], [1]] * 30, [0, 1] * 30)  # So that no order pays for the imports.
    for seed in range(seeds):
        for listed in [*tables, *map(ListedTable.of, CONFIRM)]:
            runs = [{"table": listed.name, "order": order, "budget": budget, "seed": seed} for order, budget in FITS]
            for run in [each for each in runs if not any(each.items() <= row.items() for row in rows)]:
                split = split_for(listed, params, seed)
                surrogate = folder if run["order"] == "surrogate" else run["order"]
                started = time.monotonic()
                fit = piper(split, run["budget"], 2, surrogate=surrogate, portfolio=folder)
                seconds = round(time.monotonic() - started, 2)
                rows.append(run | {"seconds": seconds, "loss": split.loss(fit.predict()) + FLOOR * bool(split.classes)})
                pd.DataFrame(rows).to_csv(path, index=False, float_format="%.6g")


def figures() -> str:
    fits, replays = pd.read_csv(RESULTS / "fits.csv"), pd.read_csv(RESULTS / "replays.csv")
    real, replayed = (
        np.exp(np.log(each.set_index(["order", "budget", "table"])["loss"]).groupby(level=[0, 1, 2]).mean())
        for each in (fits, replays)
    )
    found = [
        Comparison(f"Replays of {budget} s, {order}", replayed[order, budget] / replayed["fixed-order", budget])
        for budget in (10, 60)
        for order in ("surrogate", "oracle")
    ]
    found += [
        Comparison(name, (real["surrogate", budget] / real["fixed-order", 10]).dropna(), most)
        for name, budget, most in (("Real fits of 10 s", 10, 0.99), ("Real fits of 5 s against 10 s", 5, 1))
    ]
    late = f"{(fits['seconds'] > fits['budget']).sum()} of {len(fits)} fits were late."
    return f"{pd.DataFrame([each.row() for each in found]).to_markdown(index=False)}\n\n{late}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="splits of each table")
    seeds, params = parser.parse_args().seeds, yaml.safe_load(PARAMS.read_bytes())
    RESULTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        learn_and_replay(params, Path(folder))
        fit_all(params, Path(folder), seeds)
    (RESULTS / "figures.md").write_text(text := figures())
    print(text)


if __name__ == "__main__":
    main()
