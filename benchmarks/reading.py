"""Time the way from a clean CSV to a table that is ready to fit, beside `pandas.read_csv`, and fail past a target.

Each figure is the least of some runs, each in a new process. Times are of the processor, and memory is the growth
of the process's peak.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from piper_automl.cli.input_options import InputOptions
from piper_automl.problems.classification import Classification
from piper_automl.tables.provenance import Provenance
from piper_automl.utils.threads import one_thread
from piper_automl.validation.inputs import Inputs

RESULTS = Path(__file__).with_name("results") / "reading.csv"
# Each shape has so many rows, columns of numbers, and columns of each of categories and dates.
SHAPES = {"wide": (500, 20_000, 0), "long": (1_000_000, 20, 0), "mixed": (1_000_000, 12, 4)}
MOST_TIMES_PANDAS = 3
# Ten times the rows may take this many times the time and the memory.
MOST_GROWTH = 12
RUNS = 3


def write_table(path: Path, rows: int, numbers: int, others: int) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, numbers)).round(4)).add_prefix("number_")
    for place in range(others):
        table[f"category_{place}"] = random.choice([f"value {each}" for each in range(30)], rows)
        table[f"day_{place}"] = np.datetime64("2020-01-01") + random.integers(2000, size=rows)
        table[f"number_{place}"] = table[f"number_{place}"].mask(random.random(rows) < 0.1)
    table.assign(y=random.choice(["no", "yes"], rows)).to_csv(path, index=False)


def ready_to_fit(path: Path) -> None:
    source, y = InputOptions("utf-8", None, None, None, None).to_fit(str(path), "y", None)
    with one_thread():
        Inputs(source.frame, y.values, Classification.learn, provenance=Provenance(source.conventions)).prepared(None)


def cost_of(read, path: Path) -> tuple[float, float]:
    before, started = psutil.Process().memory_info().rss, time.process_time()
    read(path)
    seconds = time.process_time() - started
    peak_kb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return seconds, (peak_kb * 1024 - before) / 1e6


def least_cost(read, path: Path) -> np.ndarray:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return np.min(list(pool.map(cost_of, [read] * RUNS, [path] * RUNS)), axis=0)


def measure(name: str, path: Path) -> dict:
    rows, numbers, others = SHAPES[name]
    write_table(path, rows // 10, numbers, others)
    tenth = least_cost(ready_to_fit, path)
    write_table(path, rows, numbers, others)
    whole, pandas = least_cost(ready_to_fit, path), least_cost(pd.read_csv, path)
    return {
        "table": name,
        "rows": rows,
        "columns": numbers + 2 * others,
        "file_mb": path.stat().st_size / 1e6,
        "seconds": whole[0],
        "memory_mb": whole[1],
        "pandas_seconds": pandas[0],
        "times_pandas": whole[0] / pandas[0],
        "time_growth": whole[0] / tenth[0],
        "memory_growth": whole[1] / tenth[1],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = pd.DataFrame([measure(name, Path(folder, "table.csv")) for name in SHAPES]).round(2)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False))
    growth = results[["time_growth", "memory_growth"]].max(axis=None)
    if results["times_pandas"].max() > MOST_TIMES_PANDAS or growth > MOST_GROWTH:
        sys.exit("Reading misses a target")


if __name__ == "__main__":
    main()
