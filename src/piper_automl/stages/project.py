"""Where the stages keep their files, relative to the project's folder, and how a stage is run."""

import hashlib
import json
import re
import shutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from piper_automl.errors import PiperError
from piper_automl.utils.atomic_writes import replacing, write_text

PARAMS = Path("params.yaml")
MANIFEST = Path("data/manifest.json")
SURROGATE = Path("models/surrogate.npz")
PAPER_EVALUATION = Path("models/paper")
FAMILY_FORESTS = Path("models/families")
FAMILY_EVALUATIONS = Path("models/left_out")
RECORD = Path("data/record")
SEARCHES = Path("data/searches")
EARLIER_MEASUREMENTS = Path("data/measurements")
PORTFOLIO = Path("models/portfolio")
HEURISTICS = Path("models/heuristics")
CHAMPION = Path("models/champion.npz")
COMPARISON = Path("models/comparison.csv")
METRICS = Path("models/metrics.json")
SEARCH_COMPARISON = Path("models/searches.csv")
SEARCH_METRICS = Path("models/searches")
PACKAGE = Path("src/piper_automl")
# Caches, which git ignores.
TABLES = Path("data/raw")
CHECKPOINTS = Path("data/checkpoints")

Params = dict[str, Any]

_NAME_OF_A_FILE = re.compile(r"[a-z0-9][a-z0-9_-]*", re.IGNORECASE)
# MLflow keeps some aliases to itself, and PIPER some others.
_RESERVED_ALIAS = re.compile(r"portfolio|random|fixed-order|oracle|paper|champion|latest|v\d+", re.IGNORECASE)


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


def require_name_for_alias(section: str, name: object, taken: Collection[str]) -> None:
    """A surrogate's name is both its folder and its alias in MLflow, so it has to suit both."""
    require_name_for_file(section, name, is_free=name not in taken and not _RESERVED_ALIAS.fullmatch(str(name)))


def require_name_for_file(section: str, name: object, is_free: bool = True) -> None:
    if not (is_free and _NAME_OF_A_FILE.fullmatch(str(name))):
        raise PiperError(f"{section}.{name} needs another name: one that is free, of letters, digits, - and _")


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
