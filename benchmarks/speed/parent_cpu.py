"""The processor time that each further trial costs the fit's own process, which all trials pass through.

    python -m benchmarks.speed.parent_cpu [OTHER_CHECKOUT]

It is measured from the 20th trial on, so it leaves out what a fit does only once, such as describing the table. That is
given apart. The time of all the process's threads counts.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.reliability.measuring import generated, warm_up
from piper_automl import PiperClassifier
from piper_automl.search.progress import Progress

TRIALS = 100
FIRST_TRIALS = 20
# The budget is never reached. It makes the fit estimate costs and set time aside, as a usual fit does.
SECONDS = 600
TARGET_MILLISECONDS = 10
ROOT = Path(__file__).parents[2]


def measure() -> dict[str, float]:
    warm_up()
    model = PiperClassifier(SECONDS, max_trials=TRIALS, cv=2, n_jobs=2, random_state=0)
    at_each_trial: list[float] = []
    started = time.process_time()
    with patch.object(Progress, "on_trial", lambda *_: at_each_trial.append(time.process_time())):
        model.fit(*generated(2000, 20, 3))
    whole = time.process_time() - started
    # The last entry is the ensemble's.
    counted = at_each_trial[FIRST_TRIALS - 1 : -1]
    each = (counted[-1] - counted[0]) / (len(counted) - 1)
    return {"ms for each trial": 1000 * each, "ms once": 1000 * (whole - each * len(at_each_trial))}


def measure_in(checkout: Path) -> dict[str, float]:
    code = "import json; from benchmarks.speed.parent_cpu import measure; print(json.dumps(measure()))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout / "src"), str(ROOT)])}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))


def main(others: list[str]) -> None:
    own = measure_in(ROOT)
    for name, figures in {"this checkout": own, **{each: measure_in(Path(each)) for each in others}}.items():
        print(f"{name}: " + ", ".join(f"{value:.1f} {unit}" for unit, value in figures.items()))
    if own["ms for each trial"] > TARGET_MILLISECONDS:
        sys.exit(f"A trial took more than {TARGET_MILLISECONDS} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
