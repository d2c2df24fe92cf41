"""One dataset's labels. The committed file has a JSON line with a header, and then one for each structure."""

import json
from collections.abc import Sequence

from piper_automl.errors import PiperError
from piper_automl.files import write_text
from piper_automl.stages.datasets import Dataset, split_fingerprint
from piper_automl.stages.project import CHECKPOINTS, RESULTS, Params, fingerprint
from piper_automl.stages.trials import Checkpoint, Entry, as_line

FORMAT = 1


class Results:
    """What is known about a dataset under the current settings. Results of other settings stay until replaced."""

    def __init__(self, dataset: Dataset, params: Params) -> None:
        self.dataset = dataset
        self._fingerprint = fingerprint(split_fingerprint(dataset, params), params["labels"])
        self._path = RESULTS / f"{dataset.name}.jsonl"
        self._redo_mark = CHECKPOINTS / f"{dataset.name}.redo"
        self.checkpoint = Checkpoint(dataset.name, self._fingerprint)
        finished = [*self._committed(), *(line["result"] for line in self.checkpoint.lines if "result" in line)]
        self.by_structure: dict[str, Entry] = {result["structure"]: result for result in finished}

    @property
    def loose_trials(self) -> int:
        """Of structures that a kill left unfinished."""
        return sum(str(pipeline.structure) not in self.by_structure for pipeline in self.checkpoint.trials)

    def add(self, result: Entry) -> None:
        self.by_structure[result["structure"]] = result
        self.checkpoint.append({"result": result})

    def commit(self, structures: Sequence[str]) -> None:
        """Write the file, with the sampled structures first. Others stay, in case they are sampled again."""
        header = {"format": FORMAT, "dataset": self.dataset.name, "fingerprint": self._fingerprint}
        ordered = {structure: self.by_structure[structure] for structure in [*structures, *self.by_structure]}
        write_text(self._path, "".join(as_line(entry) + "\n" for entry in [header, *ordered.values()]))
        self._redo_mark.unlink(missing_ok=True)
        self.checkpoint.discard()

    def mark_for_redo(self) -> None:
        """Have the next run compute everything again. The committed file stays until that run replaces it."""
        write_text(self._redo_mark, "")
        self.checkpoint.discard()

    def _committed(self) -> list[Entry]:
        if not self._path.exists() or self._redo_mark.exists():
            return []
        header, results = read_results(self.dataset.name)
        return results if header["fingerprint"] == self._fingerprint else []


def redo_is_under_way() -> bool:
    return any(CHECKPOINTS.glob("*.redo"))


def read_results(dataset: str) -> tuple[Entry, list[Entry]]:
    """A committed file's header and results."""
    path = RESULTS / f"{dataset}.jsonl"
    try:
        header, *results = map(json.loads, path.read_bytes().splitlines())
    except ValueError as error:
        raise PiperError(f"{path} is damaged. Restore it with git, or delete it to compute it again") from error
    if header.get("format") != FORMAT:
        raise PiperError(f"{path} has format {header.get('format')}, and this PIPER reads format {FORMAT}")
    return header, results
