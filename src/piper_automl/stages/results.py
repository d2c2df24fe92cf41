"""One dataset's results: the committed file, and the checkpoint that grows while they are computed.

Both hold one JSON object a line. The committed file has a header and then one result for each structure. The
checkpoint has a line for each trial and each result, as they end.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.files import write_text
from piper_automl.stages.datasets import Dataset, split_fingerprint
from piper_automl.stages.project import CHECKPOINTS, RESULTS, Params, fingerprint

FORMAT = 1

Record = dict[str, Any]


class Results:
    """What is known about a dataset under the current settings. Results of other settings stay until replaced."""

    def __init__(self, dataset: Dataset, settings_fingerprint: str, folder: Path) -> None:
        self.dataset = dataset
        self._fingerprint = settings_fingerprint
        self._path = folder / f"{dataset.name}.jsonl"
        self._checkpoint = CHECKPOINTS / f"{dataset.name}-{self._fingerprint}.jsonl"
        stage = () if folder == RESULTS else folder.parts[1:]
        self._redo_mark = CHECKPOINTS / ".".join([dataset.name, *stage, "redo"])
        saved = self._checkpointed()
        finished = [*self._committed(), *(line["result"] for line in saved if "result" in line)]
        self.by_structure: dict[str, Record] = {result["structure"]: result for result in finished}
        self.loose_trials: list[Record] = [
            line for line in saved if "trial" in line and line["structure"] not in self.by_structure
        ]

    @classmethod
    def of_optimize(cls, dataset: Dataset, params: Params) -> "Results":
        return cls(dataset, fingerprint(split_fingerprint(dataset, params), params["labels"]), RESULTS)

    def add_trial(self, structure: str, trial: Record) -> None:
        self._append({"structure": structure, "trial": trial})

    def add_result(self, result: Record) -> None:
        self.by_structure[result["structure"]] = result
        self._append({"result": result})

    def commit(self, structures: Sequence[str]) -> None:
        """Write the file, with the sampled structures first. Others stay, in case they are sampled again."""
        header = {"format": FORMAT, "dataset": self.dataset.name, "fingerprint": self._fingerprint}
        ordered = {structure: self.by_structure[structure] for structure in [*structures, *self.by_structure]}
        write_text(self._path, "".join(_line(record) + "\n" for record in [header, *ordered.values()]))
        self._redo_mark.unlink(missing_ok=True)
        self._checkpoint.unlink(missing_ok=True)

    def mark_for_redo(self) -> None:
        """Have the next run compute everything again. The committed file stays until that run replaces it."""
        write_text(self._redo_mark, "")
        self._checkpoint.unlink(missing_ok=True)

    def _committed(self) -> list[Record]:
        if not self._path.exists() or self._redo_mark.exists():
            return []
        header, results = read_results(self.dataset.name, self._path.parent)
        return results if header["fingerprint"] == self._fingerprint else []

    def _checkpointed(self) -> list[Record]:
        records = []
        for line in self._checkpoint.read_bytes().splitlines() if self._checkpoint.exists() else []:
            try:
                records.append(json.loads(line))
            except ValueError:
                continue  # A kill cut this line short.
        return records

    def _append(self, record: Record) -> None:
        CHECKPOINTS.mkdir(parents=True, exist_ok=True)
        with self._checkpoint.open("a", encoding="utf-8") as file:
            # Starting with the line break keeps a record apart from one that was cut short.
            file.write("\n" + _line(record))


def redo_is_under_way() -> bool:
    return any(CHECKPOINTS.glob("*.redo"))


def read_results(dataset: str, folder: Path = RESULTS) -> tuple[Record, list[Record]]:
    """A committed file's header and results."""
    path = folder / f"{dataset}.jsonl"
    try:
        header, *results = map(json.loads, path.read_bytes().splitlines())
    except ValueError as error:
        raise PiperError(f"{path} is damaged. Restore it with git, or delete it to compute it again") from error
    if header.get("format") != FORMAT:
        raise PiperError(f"{path} has format {header.get('format')}, and this PIPER reads format {FORMAT}")
    return header, results


def _line(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"), allow_nan=False)
