"""Fit on a long synthetic log, and measure the time and the memory of this process and its workers together."""

import argparse
import threading
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

from benchmarks.related.tasks import RESULTS, append
from piper_automl import PiperClassifier, PiperWarning

EVENTS_A_ROW, CUTOFFS, PRODUCTS, KINDS = 40, 5, 20_000, 200
START = np.datetime64("2024-01-01", "s")


def shop(events: int, rows: int) -> tuple[pd.DataFrame, np.ndarray, dict[str, pd.DataFrame]]:
    """A year of purchases in no order. The outcome follows the last four weeks' spending, and one kind of product."""
    random = np.random.default_rng(0)
    customers = rows // CUTOFFS
    columns = {
        "customer": (customers * random.random(events) ** 1.5).astype(int),
        "bought_at": START + random.integers(365 * 86_400, size=events),
        "product": random.integers(PRODUCTS, size=events),
        "amount": random.exponential(10, events).round(2),
        "units": random.integers(1, 6, events),
    }
    lines = pd.DataFrame(columns, copy=False)
    products = pd.DataFrame({"product": range(PRODUCTS), "kind": [f"kind{each % KINDS}" for each in range(PRODUCTS)]})
    cutoffs = START + (240 + 28 * np.arange(CUTOFFS)) * 86_400
    scores = []
    for cutoff in cutoffs:
        is_past = columns["bought_at"] < cutoff
        is_recent = is_past & (columns["bought_at"] >= cutoff - 28 * 86_400)
        spent = np.bincount(columns["customer"][is_recent], columns["amount"][is_recent], customers)
        has_kind = np.bincount(columns["customer"][is_past & (columns["product"] % KINDS == 7)], None, customers) > 0
        scores.append(np.log1p(spent) + has_kind + random.normal(0, 0.5, customers))
    X = pd.DataFrame({"customer": np.tile(np.arange(customers), CUTOFFS), "at": np.repeat(cutoffs, customers)})
    return X, np.concatenate(scores) > np.median(scores), {"lines": lines, "products": products}


def memory_in_use() -> int:
    """Pages that processes share are counted once."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--memory-limit")
    parser.add_argument("--budget", type=float, default=300)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", PiperWarning)
    X, y, tables = shop(arguments.events, arguments.rows or arguments.events // EVENTS_A_ROW)
    peak, is_done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not is_done.wait(0.25):
            peak = max(peak, memory_in_use())

    before = memory_in_use()
    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    model = PiperClassifier(time="at", time_budget=arguments.budget, n_jobs=arguments.cores, random_state=0)
    model.set_params(memory_limit=arguments.memory_limit).fit(X, y, related=tables)
    fitted = time.monotonic()
    is_done.set()
    flat = model.join(X, tables)
    joined = time.monotonic()
    row = {
        "events": arguments.events,
        "rows": len(X),
        "budget": arguments.budget,
        "cores": arguments.cores,
        "memory_limit": arguments.memory_limit,
        "fit_seconds": fitted - started,
        "seconds_to_first_trial": (model.leaderboard_["elapsed"] - model.leaderboard_["seconds"]).min(),
        "join_seconds": joined - fitted,
        "columns": flat.shape[1] - X.shape[1],
        "tables_mb": sum(each.memory_usage(deep=True).sum() for each in (X, *tables.values())) / 1e6,
        "before_mb": before / 1e6,
        "peak_mb": peak / 1e6,
        "finds_the_kind": any("kind is kind7," in f"{name}," for name in flat.columns),
    }
    append(RESULTS / "scale.csv", row)


if __name__ == "__main__":
    main()
