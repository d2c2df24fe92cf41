"""How long each use of a fitted model takes, in Python and on the command line, here and in another checkout.

    python -m benchmarks.speed.fitted_model MODEL TABLE.parquet [--against OTHER_CHECKOUT] [--only NAME ...]

The table has the model's columns and its target. The times are processor seconds. Those of the commands include
starting Python and loading the model.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parents[2]
PROGRAM = """
import json, sys, time, pandas, piper_automl
model = piper_automl.load(sys.argv[1]).set_params(n_jobs=1)
X = pandas.read_parquet(sys.argv[2])
y = X.pop(sys.argv[3])
seconds = {}
for name, statement in json.loads(sys.argv[4]).items():
    began = time.process_time()
    exec(statement)
    seconds[name] = time.process_time() - began
print(json.dumps(seconds))
"""
# Explaining and refitting take far longer for a row than all else, so they get fewer rows.
STATEMENTS = {
    "load": "piper_automl.load(sys.argv[1])",
    "save": "model.save('saved.piper')",
    "predict": "model.predict(X)",
    "score": "model.score(X, y)",
    "importance": "model.importance(X)",
    "reasons": "model.reasons(X[:300])",
    "drift": "model.drift(X)",
    "refit": "model.refit(X[:20_000], y[:20_000], allow_fewer_rows=True)",
    "compact": "model.compact()",
}
COMMANDS = {
    "piper show": "show MODEL",
    "piper evaluate": "evaluate MODEL TABLE",
    "piper report": "report MODEL",
    "piper report DATA": "report MODEL TABLE",
    "piper drift": "drift MODEL TABLE",
    "piper decide": "decide MODEL --threshold 0.3 -o decided.piper",
    "piper export": "export MODEL",
    "piper export ONNX": "export MODEL -o model.onnx",
    "piper log": "log MODEL --mlflow-experiment speed",
}


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def times_of(checkout: Path, model: Path, table: Path, names: list[str]) -> dict[str, float]:
    """A command that the model refuses, as `decide` is for a regressor, has no time."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    piper = [sys.executable, "-m", "piper_automl"]
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        settings = {"cwd": folder, "env": environment}
        if statements := {name: STATEMENTS[name] for name in names if name in STATEMENTS}:
            target = json.loads(subprocess.check_output([*piper, "show", model, "--json"], **settings))["target"]
            command = [sys.executable, "-W", "ignore", "-c", PROGRAM, model, table, target, json.dumps(statements)]
            times |= json.loads(subprocess.check_output(command, **settings))
        for name in filter(COMMANDS.__contains__, names):
            words = [{"MODEL": model, "TABLE": table}.get(word, word) for word in COMMANDS[name].split()]
            began = seconds_of_children()
            if subprocess.run([*piper, *words], capture_output=True, check=False, **settings).returncode == 0:
                times[name] = seconds_of_children() - began
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*STATEMENTS, *COMMANDS], default=[*STATEMENTS, *COMMANDS])
    given = parser.parse_args()
    arguments = given.model.resolve(), given.table.resolve(), given.only
    table = pd.DataFrame({"seconds": times_of(HERE, *arguments)}, given.only)
    if given.against:
        table["other"] = pd.Series(times_of(given.against.resolve(), *arguments))
        table["ratio"] = table["seconds"] / table["other"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
