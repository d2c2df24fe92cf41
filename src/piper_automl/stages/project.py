"""Where the stages keep things, relative to the project's folder, and how one runs."""

import hashlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from piper_automl.errors import PiperError
from piper_automl.files import write_text

PARAMS = Path("params.yaml")
MANIFEST = Path("data/manifest.json")
STRUCTURES = Path("data/structures.json")
RESULTS = Path("data/results")
META_FEATURES = Path("data/meta_features.json")
META_DATASET = Path("data/meta_dataset.csv")
SURROGATE = Path("models/surrogate.npz")
SURVEY = Path("data/survey")
REPEAT = Path("data/survey_repeat")
SURVEY_META_FEATURES = Path("data/survey_meta_features.json")
SURVEY_DATASET = Path("data/survey.csv")
SURVEY_METRICS = Path("models/survey_metrics.json")
CHAMPION = Path("models/champion.npz")
# Folders, each with the files of a `Verdict`.
CHAMPION_VERDICT = Path("models")
PAPER_VERDICT = Path("models/paper")
VARIANTS = Path("models/variants")
PACKAGED = Path("src/piper_automl/surrogate/packaged")
EXPERIENCE = Path("src/piper_automl/surrogate/experience.json")
PORTFOLIO_MANIFEST = Path("data/portfolio_manifest.json")
CANDIDATES = Path("data/candidates.json")
MEASUREMENTS = Path("data/measurements")
PORTFOLIO = Path("src/piper_automl/portfolio/portfolio.json")
PORTFOLIO_METRICS = Path("models/portfolio_metrics.json")
PORTFOLIO_BY_DATASET = Path("models/portfolio_by_dataset.csv")
# Caches, which git ignores.
TABLES = Path("data/raw")
CHECKPOINTS = Path("data/checkpoints")

Params = dict[str, Any]


def run_stage(stage: Callable[[Params], None]) -> None:
    try:
        stage(yaml.safe_load(PARAMS.read_bytes()))
    except PiperError as error:
        say(f"Error: {error}")
        sys.exit(2)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, converters={"dataset": str}, float_precision="round_trip")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, frame.to_csv(index=False, float_format="%.6g", lineterminator="\n"))


def fingerprint(*settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
