"""The two grammars that the stages serve: where each keeps its files, and which settings it reads.

The paper's settings are at the top of params.yaml. Those of the family grammar are under `families`, by the same keys.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from piper_automl.errors import require_one_of
from piper_automl.stages.project import Params, run_stage


@dataclass(frozen=True)
class GrammarFiles:
    name: str
    folder: Path

    @property
    def structures(self) -> Path:
        return self.folder / "structures.json"

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def meta_features(self) -> Path:
        return self.folder / "meta_features.json"

    @property
    def meta_dataset(self) -> Path:
        return self.folder / "meta_dataset.csv"

    def settings_in(self, params: Params) -> Params:
        return params if self == PAPER else params | params[self.name]


PAPER, FAMILY_GRAMMAR = GrammarFiles("paper", Path("data")), GrammarFiles("families", Path("data/families"))


def grammars_in(params: Params) -> list[GrammarFiles]:
    """A team's project has only the family grammar."""
    return [grammar for grammar, key in ((PAPER, "labels"), (FAMILY_GRAMMAR, "families")) if key in params]


def run_stage_of_grammar(stage: Callable[[GrammarFiles, Params], None]) -> None:
    """Run a stage for the grammar that the command line names, which by default is the paper's."""

    def run(params: Params) -> None:
        name, grammars = next(iter(sys.argv[1:]), PAPER.name), {each.name: each for each in grammars_in(params)}
        require_one_of("The grammar", name, grammars)
        stage(grammars[name], grammars[name].settings_in(params))

    run_stage(run)
