"""Fetch and check the tables, and pin them in the manifest.

This runs every time, because DVC cannot watch files that params.yaml names. An OpenML dataset that the manifest
already pins is not downloaded again.
"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from piper_automl.errors import PiperError, quoted
from piper_automl.stages.datasets import Dataset, fetch, read_manifest
from piper_automl.stages.project import MANIFEST, Params, run_stage, say
from piper_automl.stages.record.tables import ListedTable
from piper_automl.utils.atomic_writes import write_json


def download(params: Params, again: bool = False) -> None:
    pinned = read_manifest() if MANIFEST.exists() and not again else []
    datasets = [_dataset(each.source, each.target, pinned, params) for each in map(ListedTable.of, params["datasets"])]
    names = Counter(dataset.name.casefold() for dataset in datasets)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise PiperError(f"Two entries of `datasets` have the same name: {quoted(repeated)}")
    if len(datasets) < 2:
        raise PiperError("`datasets` needs at least two entries, so that one can be left out to evaluate the surrogate")
    write_json(MANIFEST, {"format": 1, "datasets": [asdict(dataset) for dataset in datasets]})


def _dataset(source: str, target: str | None, pinned: list[Dataset], params: Params) -> Dataset:
    known = next(
        (old for old in pinned if (source, target) == (old.source, old.target if old.target_was_named else None)), None
    )
    if known and source.startswith("openml:"):
        return known
    if known and not source.startswith("sklearn:") and not Path(source).exists():
        say(f"{source} is not here; keeping what the manifest says of it")
        return known
    dataset = fetch(source, target, params)
    say(f"{dataset.name}: {dataset.rows} rows, {dataset.features} features, {dataset.classes} classes")
    return dataset


if __name__ == "__main__":
    run_stage(download)
