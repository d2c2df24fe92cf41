"""Run every stage on a small profile, then search with the surrogate that it registered.

It all happens in a temporary folder with a store of its own, and nothing is downloaded.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent

TABLES = ["sklearn:iris", "sklearn:wine", "sklearn:breast_cancer"]
SMALL_PROFILE = {
    "datasets": TABLES,
    "sample": {"structures": 10, "shared": 4},
    "labels": {"trials": 8, "random_trials": 5},
    "forest": {"n_estimators": 50, "min_samples_leaf": 2},
    "record": {"candidates": 16, "datasets": [*TABLES, {"source": "sklearn:diabetes", "problem": "regression"}]},
    "replay": {"seconds": [0.2, 0.5, 1, 2]},
    "variants": {"forest": {"settings": {"min_samples_leaf": 10}}},
}


def create_project(folder: Path, changes: dict) -> None:
    """A DVC project with the real dvc.yaml, and params.yaml with some changes."""
    folder.mkdir(exist_ok=True)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__", "packaged"))
    (folder / ".dvc").mkdir()
    (folder / ".dvc/config").write_text((ROOT / ".dvc/config").read_text() + "    no_scm = true\n")
    change_params(folder, changes)


def change_params(folder: Path, changes: dict) -> None:
    params = yaml.safe_load((folder / "params.yaml").read_text())
    for name, change in changes.items():
        params[name] = params[name] | change if isinstance(change, dict) and name != "variants" else change
    (folder / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def main() -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    with tempfile.TemporaryDirectory(prefix="piper-demo-") as folder:
        create_project(Path(folder), SMALL_PROFILE)
        for command in (
            "dvc repro",
            "piper fit sklearn:digits --search piper --surrogate models:/piper-surrogate@champion --time-budget 30",
            "piper show model.piper",
        ):
            print(f"\n$ {command}", flush=True)
            subprocess.run(shlex.split(command), cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    main()
