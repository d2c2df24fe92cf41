"""`piper fit --run-dir`, killed at random moments and then allowed to finish."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from benchmarks.reliability.faulty import is_alive
from benchmarks.reliability.measuring import Cases, Row
from piper_automl import load
from piper_automl.errors import figure

_FOLDERS, _KILLS_IN_A_FOLDER = 6, 5
_SOURCES = {"classification": "sklearn:digits", "regression": "sklearn:diabetes"}
_SEARCHES = (["--search", "auto"], ["--search", "piper"])
# Kills fall from the end of the imports to the saving of the model. A call that ends before its kill is made again.
_BUDGET, _FIRST_MOMENT, _LAST_MOMENT = 4, 1.5, 8


def cases(problem: str) -> Cases:
    return {f"folder {nth}": partial(_kill_and_finish, problem, nth) for nth in range(_FOLDERS)}


def _kill_and_finish(problem: str, nth: int) -> Row:
    random, announced, kills, left = Random(nth), set(), 0, 0
    command = [sys.executable, "-m", "piper_automl", "fit", _SOURCES[problem], "--problem", problem]
    command += ["--run-dir", "run", "--verbose", "2"]
    command += ["--time-budget", str(_BUDGET), *_SEARCHES[nth % len(_SEARCHES)]]
    with TemporaryDirectory() as folder:
        while kills < _KILLS_IN_A_FOLDER:
            said, survivors = _call(command, folder, random.uniform(_FIRST_MOMENT, _LAST_MOMENT))
            announced |= set(re.findall(r"trial (\d+)[^:]*: (-?[\d.]+)", said))
            kills, left = kills + (survivors is not None), left + (survivors or 0)
            if Path(folder, "model.piper").exists():
                load(Path(folder, "model.piper"))
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        trials, model = _trials(Path(folder, "run")), load(Path(folder, "model.piper"))
    trials = [each for each in trials if each["status"] == "ok"]
    # A later call is meant to fit again what an earlier one's deadline cut short.
    finished = [str((each["structure"], each["steps"], each["rows"])) for each in trials if not each["was_cut_short"]]
    return {
        "kills": kills,
        "announced": len(announced),
        "lost": len(announced - {(str(each["number"]), figure(each["score"])) for each in trials}),
        "repeated": len(finished) - len(set(finished)),
        "processes_left": left,
        "score": model.best_score_,
    }


def _call(command: list[str], folder: str, moment: float) -> tuple[str, int | None]:
    """What it said, and how many of its processes outlived the kill by five seconds. None if it ended first."""
    log = Path(folder, "log")
    with log.open("w") as said, subprocess.Popen(command, cwd=folder, stdout=said, stderr=said) as process:
        with suppress(subprocess.TimeoutExpired):
            if process.wait(moment):
                raise RuntimeError(log.read_text())
            return log.read_text(), None
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    give_up = time.monotonic() + 5
    while any(map(is_alive, descendants)) and time.monotonic() < give_up:
        time.sleep(0.02)
    return log.read_text(), sum(map(is_alive, descendants))


def _trials(folder: Path) -> list[Row]:
    trials = []
    for line in (folder / "trials.jsonl").read_text().splitlines():
        with suppress(ValueError, KeyError):
            trials.append(json.loads(line)["trial"])
    return trials


def figures(rows: pd.DataFrame) -> Row:
    total = rows.sum(numeric_only=True).astype(int)
    return {
        "Kills at random moments": total["kills"],
        "Finished trials lost, and repeated": f"{total['lost']} and {total['repeated']} of {total['announced']}",
        "Processes that outlived a kill": total["processes_left"],
    }


def holds(rows: pd.DataFrame) -> bool:
    return not rows[["lost", "repeated", "processes_left"]].to_numpy().any() and rows["announced"].all()
