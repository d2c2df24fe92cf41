"""Measure deadlines, faults, kills, scale and clusters, for both problems. It goes on from where it stopped."""

import argparse
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd

from benchmarks.reliability import cluster, deadlines, faults, kills, scale
from benchmarks.reliability.measuring import warm_up
from piper_automl.problems.by_name import PROBLEMS
from piper_automl.utils.atomic_writes import write_text

RESULTS = Path(__file__).parent.parent / "results/reliability"
PARTS = {"deadlines": deadlines, "faults": faults, "kills": kills, "scale": scale, "cluster": cluster}


def measured(part: ModuleType, path: Path) -> dict[str, pd.DataFrame]:
    """The part's rows for each problem that it has cases of."""
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for problem in PROBLEMS:
        for name, measure in part.cases(problem).items():
            if (problem, name) not in {(row["problem"], row["case"]) for row in rows}:
                rows.append({"problem": problem, "case": name} | measure())
                write_text(path, pd.DataFrame(rows).round(3).to_csv(index=False))
    return dict(list(pd.read_csv(path).groupby("problem")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--output", type=Path, default=RESULTS)
    given = parser.parse_args()
    warm_up()
    results = {name: measured(PARTS[name], given.output / f"{name}.csv") for name in given.parts}
    figures = pd.concat(
        pd.DataFrame({problem: PARTS[name].figures(rows) for problem, rows in by_problem.items()}, dtype=object)
        for name, by_problem in results.items()
    )
    text = f"# Reliability\n\n{figures.fillna('').to_markdown()}\n"
    print(text)
    if len(results) == len(PARTS):
        write_text(given.output / "figures.md", text)
    if missed := [name for name, own in results.items() if not all(map(PARTS[name].holds, own.values()))]:
        sys.exit(f"A target was missed in: {', '.join(missed)}")


if __name__ == "__main__":
    main()
