"""The stored results of the searches: for each variant a file, with a JSON line for each table and seed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from piper_automl.errors import PiperError
from piper_automl.stages.trials import as_line
from piper_automl.utils.atomic_writes import write_text

FORMAT = 1


@dataclass(frozen=True)
class SearchResult:
    """`settings` is the fingerprint of what was asked, `content` that of the table, and `digest` the surrogate's.

    `curve` has the seconds at which the best validation loss fell, each with that loss.
    """

    dataset: str
    seed: int
    settings: str
    content: str
    digest: str | None
    problem: str
    structure: str
    test_loss: float
    seconds: float
    trials: int
    curve: list[tuple[float, float]]


class StoredSearches:
    """One variant's results. A later one for the same table and seed replaces the earlier."""

    def __init__(self, folder: Path, variant: str) -> None:
        self._path = folder / f"{variant}.jsonl"
        self.results = {(each.dataset, each.seed): each for each in self._read()} if self._path.exists() else {}

    def add(self, result: SearchResult) -> None:
        """The file is replaced in one step, so a kill loses only the searches that were running."""
        self.results[result.dataset, result.seed] = result
        lines = [{"format": FORMAT}, *(asdict(self.results[key]) for key in sorted(self.results))]
        write_text(self._path, "".join(as_line(line) + "\n" for line in lines))

    def _read(self) -> list[SearchResult]:
        try:
            header, *lines = map(json.loads, self._path.read_bytes().splitlines())
            if header["format"] > FORMAT:
                raise PiperError(f"{self._path} has format {header['format']}, and this PIPER reads up to {FORMAT}")
            return [SearchResult(**line) for line in lines]
        except PiperError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise PiperError(f"{self._path} is damaged. Restore it with git, or delete it to search again") from error
