"""Measure deadlines, faults, kills, scale and clusters. What the output folder holds is not measured again."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from benchmarks.reliability import cluster, deadlines, faults, kills, scale
from benchmarks.reliability.measuring import Cases, warm_up
from piper_automl.files import write_text

RESULTS = Path(__file__).parent.parent / "results/reliability"
PARTS = {"deadlines": deadlines, "faults": faults, "kills": kills, "scale": scale, "cluster": cluster}


def measured(cases: Cases, path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for name in [name for name in cases if name not in {row["case"] for row in rows}]:
        rows.append({"case": name} | cases[name]())
        write_text(path, pd.DataFrame(rows).round(3).to_csv(index=False))
    return pd.read_csv(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--output", type=Path, default=RESULTS)
    given = parser.parse_args()
    warm_up()
    results = {name: measured(PARTS[name].cases(), given.output / f"{name}.csv") for name in given.parts}
    figures = [figure for name, rows in results.items() for figure in PARTS[name].figures(rows).items()]
    text = f"# Reliability\n\n{pd.DataFrame(figures, columns=['What', 'Result']).to_markdown(index=False)}\n"
    print(text)
    if len(results) == len(PARTS):
        write_text(given.output / "figures.md", text)
    if missed := [name for name, rows in results.items() if not PARTS[name].holds(rows)]:
        sys.exit(f"A target was missed in: {', '.join(missed)}")


if __name__ == "__main__":
    main()
