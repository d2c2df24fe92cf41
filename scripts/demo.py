"""Run every stage on a small profile, then search with the surrogate that it registered, and with random ratings.

It all happens in a temporary folder with a store of its own, and nothing is downloaded.
"""

import json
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
    "families": {
        "sample": {"structures": 16, "record_structures": 16},
        "labels": {"trials": 3, "random_trials": 3},
        "forests": {"families": {}},
    },
    "replay": {"seconds": [0.2, 0.5, 1, 2]},
    "variants": {"forest": {"settings": {"min_samples_leaf": 10}}},
    "searches": {
        "seconds": 3,
        "seeds": [0],
        "datasets": [*TABLES],
        "variants": {"piper": {}, "random": {"surrogate": "random"}},
    },
}
SEARCH = "piper fit sklearn:digits --search piper --time-budget 10 --holdout 0.3 --scoring neg_log_loss --seed 0"
SURROGATES = {"the surrogate": "models:/piper-surrogate@champion", "random ratings": "random"}
# A change to one of these lists the entries that there are to be, where any other leaves the rest as they were.
REPLACED_WHOLE = ("variants", "forests", "grammar")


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
    (folder / "params.yaml").write_text(yaml.safe_dump(changed(params, changes), sort_keys=False))


def changed(settings: dict, changes: dict) -> dict:
    return settings | {
        name: changed(settings.get(name) or {}, new) if isinstance(new, dict) and name not in REPLACED_WHOLE else new
        for name, new in changes.items()
    }


def main() -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    with tempfile.TemporaryDirectory(prefix="piper-demo-") as folder:
        create_project(Path(folder), SMALL_PROFILE)

        def run(command: str, **options) -> subprocess.CompletedProcess:
            return subprocess.run(shlex.split(command), cwd=folder, env=environment, check=True, **options)

        print("$ dvc repro", flush=True)
        run("dvc repro")
        outcomes = []
        for name, surrogate in SURROGATES.items():
            print(f"\n$ {SEARCH} --surrogate {surrogate}", flush=True)
            run(f"{SEARCH} --surrogate {surrogate}")
            shown = json.loads(run("piper show model.piper --json", capture_output=True).stdout)
            loss = -shown["holdout"]["scores"]["neg_log_loss"]
            outcomes.append(f"  With {name:<15} {loss:.3f}  {shown['search']['found']}")
        print("\nThe surrogate never saw this table. The log loss on held-out rows, and the structure that was chosen:")
        print("\n".join(outcomes))
        print("This surrogate learned from four small tables, and may lose. docs/figures.md measures the packaged one.")


if __name__ == "__main__":
    main()
