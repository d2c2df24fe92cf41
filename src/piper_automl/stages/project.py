"""Where the stages keep things, relative to the project's folder, and how one runs."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from piper_automl.errors import PiperError
from piper_automl.files import replacing, write_text

PARAMS = Path("params.yaml")
MANIFEST = Path("data/manifest.json")
STRUCTURES = Path("data/structures.json")
RESULTS = Path("data/results")
META_FEATURES = Path("data/meta_features.json")
META_DATASET = Path("data/meta_dataset.csv")
SURROGATE = Path("models/surrogate.npz")
PAPER_VERDICT = Path("models/paper")
RECORD = Path("data/record")
EARLIER_MEASUREMENTS = Path("data/measurements")
PORTFOLIO = Path("models/portfolio")
HEURISTICS = Path("models/heuristics")
CHAMPION = Path("models/champion.npz")
COMPARISON = Path("models/comparison.csv")
METRICS = Path("models/metrics.json")
PACKAGE = Path("src/piper_automl")
# Caches, which git ignores.
TABLES = Path("data/raw")
CHECKPOINTS = Path("data/checkpoints")

Params = dict[str, Any]


def run_stage(stage: Callable[[Params], None]) -> None:
    try:
        stage(_read_params())
    except PiperError as error:
        say(f"Error: {error}")
        sys.exit(2)


def _read_params() -> Params:
    if not PARAMS.is_file():
        raise PiperError(f"There is no {PARAMS} here. A stage runs in the folder of a DVC project")
    text = PARAMS.read_bytes()
    if alias := next((event for event in yaml.parse(text) if isinstance(event, yaml.AliasEvent)), None):
        raise PiperError(
            f"{PARAMS} has the YAML alias *{alias.anchor}. Write its values out, since `dvc exp run -S` silently "
            "drops an override of them"
        )
    return yaml.safe_load(text)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, converters={"dataset": str}, float_precision="round_trip")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, frame.to_csv(index=False, float_format="%.6g", lineterminator="\n"))


def copy(source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        shutil.copyfile(source, partial)


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(*settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
