"""One dataset's labels. The committed file has a JSON line with a header, and then one for each structure."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from piper_automl.engine.run_folder import RunFolder
from piper_automl.errors import PiperError
from piper_automl.stages.grammars import PAPER, GrammarFiles
from piper_automl.stages.labelled_tables import LabelledTable
from piper_automl.stages.project import CHECKPOINTS, Params, fingerprint
from piper_automl.stages.trials import Entry, as_line
from piper_automl.utils.atomic_writes import write_text

# Format 1 has the paper's labels. In format 2 structures name families, and a trial has a loss in place of an accuracy.
FORMAT = 2


class Results:
    """What is known about a dataset under the current settings. Results of other settings stay until replaced."""

    def __init__(self, dataset: LabelledTable, grammar: GrammarFiles, params: Params) -> None:
        self.dataset = dataset
        self._format = 1 if grammar == PAPER else FORMAT
        self._fingerprint = fingerprint(dataset.fingerprint, params["labels"])
        self._path = grammar.results / f"{dataset.name}.jsonl"
        self._redo_mark = CHECKPOINTS / f"{dataset.name}-{grammar.name}.redo"
        # It holds the trials until the results are committed.
        self.run_folder = CHECKPOINTS / f"{dataset.name}-{self._fingerprint}"
        self.by_structure: dict[str, Entry] = {result["structure"]: result for result in self._committed()}

    @property
    def uncommitted_trials(self) -> int:
        """The number of trials that an interrupted run has left, and that need not be run again."""
        return len(RunFolder(self.run_folder, settings={}).trials)

    def add(self, result: Entry) -> None:
        self.by_structure[result["structure"]] = result

    def commit(self, structures: Sequence[str]) -> None:
        """Write the file, with the sampled structures first. Others stay, in case they are sampled again."""
        header = {"format": self._format, "dataset": self.dataset.name, "fingerprint": self._fingerprint}
        labelled = (structure for structure in structures if structure in self.by_structure)
        ordered = {structure: self.by_structure[structure] for structure in [*labelled, *self.by_structure]}
        write_text(self._path, "".join(as_line(entry) + "\n" for entry in [header, *ordered.values()]))
        self._redo_mark.unlink(missing_ok=True)
        shutil.rmtree(self.run_folder, ignore_errors=True)

    def mark_for_redo(self) -> None:
        """Have the next run compute everything again. The committed file stays until that run replaces it."""
        write_text(self._redo_mark, "")
        shutil.rmtree(self.run_folder, ignore_errors=True)

    def _committed(self) -> list[Entry]:
        if not self._path.exists() or self._redo_mark.exists():
            return []
        header, results = read_results(self._path)
        return results if header["fingerprint"] == self._fingerprint else []


def redo_is_under_way() -> bool:
    return any(CHECKPOINTS.glob("*.redo"))


def read_results(path: Path) -> tuple[Entry, list[Entry]]:
    """Return a committed file's header and results."""
    try:
        header, *results = map(json.loads, path.read_bytes().splitlines())
    except ValueError as error:
        raise PiperError(f"{path} is damaged. Restore it with git, or delete it to compute it again") from error
    if header.get("format") not in range(1, FORMAT + 1):
        raise PiperError(f"{path} has format {header.get('format')}, and this PIPER reads up to {FORMAT}")
    return header, results
