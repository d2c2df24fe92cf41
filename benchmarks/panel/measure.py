"""Run one system on some of the tables, and add its losses to the results. It goes on from where it stopped.

The folder holds each table of tables.csv as NAME.parquet. PIPER gets a portfolio and a surrogate that were trained
without the table, so run it in the project's folder.
"""

import argparse
import time
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks.panel.systems import LIBRARIES, SYSTEMS
from benchmarks.panel.tables import RESULTS, TABLES, Split, shuffled_split


def measured(system: str, split: Split, budget: float, cores: int, **settings) -> dict:
    for library in LIBRARIES.get(system.partition("-")[0], ()):
        import_module(library)
    started = time.monotonic()
    fit = SYSTEMS[system](split, budget, cores, **settings)
    seconds = round(time.monotonic() - started, 2)
    return {"seconds": seconds, "loss": split.loss(fit.predict()), "validation": fit.validation, "busy": fit.busy}


def measured_without_learning_from(table: str, system: str, split: Split, budget: float, cores: int) -> dict:
    """Measure a system. If it is PIPER, its portfolio and surrogate have not learned from the table."""
    if not system.startswith("piper"):
        return measured(system, split, budget, cores)
    from benchmarks.panel.left_out import learned_without  # A peer's environment has no PIPER.

    with learned_without(table) as settings:
        return measured(system, split, budget, cores, **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--budget", type=int, default=0, help="seconds; leave it out for a peer that runs to its end")
    parser.add_argument("--tables", default="in_panel", help="a pandas query on tables.csv")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--name", help="of the file of results, if that is not the system's")
    given = parser.parse_args()
    path = RESULTS / f"{given.name or given.system}.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for name in TABLES.query(given.tables).index:
        run = {"table": name, "budget": given.budget, "seed": given.seed}
        if not any(run.items() <= row.items() for row in rows):
            split = shuffled_split(given.folder, name, given.seed)
            try:
                rows.append(run | measured_without_learning_from(name, given.system, split, given.budget, given.cores))
            except RuntimeError as error:  # AutoGluon's, if none of its models ends in time.
                if "No models were trained" not in str(error):
                    raise
                rows.append(run)
            pd.DataFrame(rows).to_csv(path, index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
