"""Time the searches for times, series, near copies and oversampling as a table grows, and fail unless they are linear.

    python -m benchmarks.speed.guards [--rows 2000000 10000000]

Memory is the peak of what NumPy and Python allocate in a search, beside the table itself.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd

from piper_automl.tables.conventions import Conventions
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.interpolated_rows import find_interpolated
from piper_automl.validation.near_copies import near_pairs
from piper_automl.validation.oversampling import appended_rows
from piper_automl.validation.timeline import Timeline

SNAPSHOTS = 5
# A row of the largest table may cost this many times as much as one of the smallest, which fits the caches better.
MOST_GROWTH_PER_ROW = 2
# A search that takes less than this on the largest table is too quick to time.
FEWEST_SECONDS = 0.5


def searches(rows: int) -> dict[str, Callable[[], object]]:
    """The table has 20 columns of floats, four of whole numbers, four of categories and one of dates."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(20, rows)).T, copy=False).add_prefix("number_")
    for count in (10, 50, 200, 2000):
        table[f"count_{count}"] = random.integers(count, size=rows)
        names = [f"value {code}" for code in range(count)]
        table[f"category_{count}"] = pd.Categorical.from_codes(random.integers(count, size=rows), names)
    table["day"] = np.datetime64("2020-01-01", "s") + 86400 * random.integers(2000, size=rows)
    classes = random.integers(2, size=rows)
    numbers = random.normal(size=rows)
    tenths = np.argsort(np.argsort(numbers)) * 10 // rows
    months, customers = np.divmod(np.arange(rows), rows // SNAPSHOTS)
    snapshots = table.assign(customer_id=customers, day=np.datetime64("2020-01-01", "s") + 30 * 86400 * months)
    return {
        "time, in shuffled rows": lambda: Timeline.found_in(table, Conventions()),
        "time and series, in snapshots": lambda: Timeline.found_in(snapshots, Conventions()),
        "latest dates": lambda: Timeline.in_any_order(table, Conventions()),
        "near copies": lambda: near_pairs(table, classes, True),
        "appended rows": lambda: appended_rows(classes),
        "interpolated rows, classification": lambda: find_interpolated(table, classes, True, Deadline(None)),
        "interpolated rows, regression": lambda: find_interpolated(table, tenths, False, Deadline(None)),
    }


def measure(rows: int) -> list[dict]:
    results = []
    for name, search in searches(rows).items():
        tracemalloc.start()
        started = time.process_time()
        search()
        seconds = time.process_time() - started
        results.append(
            {"search": name, "rows": rows, "seconds": seconds, "mb": tracemalloc.get_traced_memory()[1] / 1e6}
        )
        tracemalloc.stop()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=(2_000_000, 10_000_000))
    few, many = parser.parse_args().rows
    results = pd.DataFrame(measure(few) + measure(many)).pivot(index="search", columns="rows")
    print(results.round(2).to_string())
    growth = results.xs(many, axis="columns", level="rows") / results.xs(few, axis="columns", level="rows")
    if (growth[results["seconds", many] > FEWEST_SECONDS] > MOST_GROWTH_PER_ROW * many / few).any(axis=None):
        sys.exit("A search grows faster than the table")


if __name__ == "__main__":
    main()
