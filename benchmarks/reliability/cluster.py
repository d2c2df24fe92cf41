"""What a trial on a cluster costs the two processes that all trials pass through, and a deadline under losses."""

import threading
import time
from functools import partial

import pandas as pd
import psutil

from benchmarks.reliability.deadlines import allowed
from benchmarks.reliability.loopback import loopback_cluster
from benchmarks.reliability.measuring import ESTIMATORS, Cases, Row, generated_for, timed_fit

_FITS = {"auto": {}, "random": {"structure": "t>e", "optimizer": "random"}}
_BUDGET = 20


def cases(problem: str) -> Cases:
    return {name: partial(_fit, problem, name, None) for name in _FITS} | {
        f"lost {victim}": partial(_fit, problem, "auto", victim) for victim in ("worker", "scheduler")
    }


def _fit(problem: str, name: str, victim: str | None) -> Row:
    X, y = generated_for(problem, 2000, 20, 3)
    with loopback_cluster(workers=2) as cluster:
        model = ESTIMATORS[problem](_BUDGET, cluster=cluster.address, random_state=0, **_FITS[name])
        ESTIMATORS[problem](None, max_trials=4, cluster=cluster.address).fit(X[:100], y[:100])  # Imports.
        if victim:
            threading.Timer(_BUDGET / 3, (cluster.workers[0] if victim == "worker" else cluster.scheduler).kill).start()
            row = timed_fit(model, X, y)
            return row | {"crashed": (model.leaderboard_["status"] == "crashed").sum()}
        scheduler = psutil.Process(cluster.scheduler.pid)
        own, theirs = time.process_time(), sum(scheduler.cpu_times()[:2])
        row = timed_fit(model, X, y)
        spent = {"own_ms": time.process_time() - own, "scheduler_ms": sum(scheduler.cpu_times()[:2]) - theirs}
    mean_trial = model.leaderboard_.query("status == 'ok'")["seconds"].mean()
    return row | {key: 1000 * value / row["trials"] for key, value in spent.items()} | {"trial_ms": 1000 * mean_trial}


def figures(rows: pd.DataFrame) -> Row:
    """A worker asks for a trial once in each trial's time, and the slower of the two processes has to keep up."""
    by_case, said = rows.set_index("case"), {}
    for name in _FITS:
        own = by_case.loc[name]
        said[f"CPU for a trial on a cluster, {name}"] = (
            "{own_ms:.0f} ms in the fit's process and {scheduler_ms:.0f} ms in the scheduler".format(**own)
            + f", which feeds {1000 / max(own['own_ms'], own['scheduler_ms']):.0f} workers with trials of a second"
        )
    lost = by_case.loc["lost worker"]
    return said | {
        "Trials lost with a killed worker": f"{lost['crashed']:.0f} of {lost['trials']:.0f}",
        "Fits on a cluster later than promised": f"{(rows['seconds'] > allowed(_BUDGET)).sum()} of {len(rows)}",
    }


def holds(rows: pd.DataFrame) -> bool:
    return bool((rows["seconds"] <= allowed(_BUDGET)).all() and rows["crashed"].max() <= 1)
