"""Fit each table that the results lack, and print the ratios to the published losses.

The folder holds each table of tables.csv as NAME.parquet.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.panel.figures import FLOOR
from benchmarks.panel.measure import measured_without_learning_from
from benchmarks.tabarena.splits import TABLES, first_split

RESULTS = Path(__file__).parents[1] / "results" / "tabarena.csv"
PUBLISHED = ("autogluon_extreme", "tabpfn3")


def ratios(runs: pd.DataFrame) -> pd.DataFrame:
    joined = runs.set_index("table").join(TABLES)
    floor = FLOOR * (joined.problem == "classification")
    return pd.DataFrame({name: (joined.loss + floor) / (joined[name] + floor) for name in PUBLISHED})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=60, help="seconds")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--tables", nargs="+", default=TABLES.index, choices=list(TABLES.index), metavar="NAME")
    given = parser.parse_args()
    setting = {"budget": given.budget, "cores": given.cores}
    rows = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    for name in given.tables:
        run = {"table": name} | setting
        if not any(run.items() <= row.items() for row in rows):
            split = first_split(given.folder, name)
            rows.append(run | measured_without_learning_from(name, "piper", split, given.budget, given.cores))
            pd.DataFrame(rows).to_csv(RESULTS, index=False, float_format="%.6g")
    by_table = ratios(pd.DataFrame([row for row in rows if setting.items() <= row.items()]))
    print(pd.concat([by_table, by_table.median().to_frame("median").T]).round(3).to_string())


if __name__ == "__main__":
    main()
