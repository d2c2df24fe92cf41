"""Writing a DVC project for a team's own tables."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from string import Template

from dvc.repo import Repo
from dvc.scm import SCM, SCMError
from scmrepo.git import Git

from piper_automl.cli.output import say
from piper_automl.errors import PiperError, quoted
from piper_automl.problems.by_name import PROBLEMS
from piper_automl.stages.record.tables import ListedTable, inputs_of
from piper_automl.utils.atomic_writes import write_text

_TEMPLATES = Path(__file__).with_name("template")
# Under their own names, DVC and git would take some of them for a part of the repository that holds this package.
_FILES = {
    "dvc.yaml": "dvc.yaml.in",
    "params.yaml": "params.yaml.in",
    ".gitignore": "gitignore.in",
    "my_heuristics.py": "my_heuristics.py",
    "README.md": "README.md",
}
# These fill the template of params.yaml, without --small and with it.
_FULL = {
    "candidates": 84,
    "max_rows": 8000,
    "seconds": [1, 2, 5, 10, 20, 60],
    "structures": 30,
    "trials": 10,
    "search_seconds": 20,
}
_SMALL = {
    "candidates": 30,
    "max_rows": 1500,
    "seconds": [0.2, 0.5, 1, 2, 5],
    "structures": 10,
    "trials": 5,
    "search_seconds": 5,
}


def write_project(folder: Path, tables: Sequence[str], is_small: bool) -> None:
    """Every table is read first, so that a mistake leaves nothing behind."""
    if taken := [name for name in (*_FILES, ".dvc") if (folder / name).exists()]:
        raise PiperError(f"{folder} has {quoted(taken)} already. Give a new folder")
    everything = _with_distinct_names([_checked(table, folder) for table in tables])
    if len(everything) < 2:
        raise PiperError("Give at least two tables, so that one can be left out to judge a heuristic")
    entries = "\n".join(f"    - {_as_yaml(each)}" for each in everything)
    for name, template in _FILES.items():
        text = (_TEMPLATES / template).read_text(encoding="utf-8")
        filled = (
            Template(text).substitute(_SMALL if is_small else _FULL, datasets=entries)
            if name == "params.yaml"
            else text
        )
        write_text(folder / name, filled)
    _start_dvc(folder.resolve())


def _checked(table: str, folder: Path) -> ListedTable:
    """A file's name and a column's may both have a colon."""
    rest, _, problem = table.rpartition(":")
    rest, given = (rest, {"problem": problem}) if problem in PROBLEMS and ":" in rest else (table, {})
    parts = rest.split(":")
    ways = ((":".join(parts[:count]), ":".join(parts[count:])) for count in range(1, len(parts)))
    source, target = next(((file, column) for file, column in ways if Path(file).expanduser().is_file()), ("", ""))
    if not target:
        raise PiperError(f"--table takes a file that exists and its target, such as churn.csv:churned; got {table!r}")
    listed = ListedTable.of({"source": Path(source).expanduser(), "target": target, **given})
    inputs = inputs_of(listed, {"folder": ".", "download": {}})
    say(f"{listed.name}: {len(inputs.truth)} rows, {inputs.problem.name}")
    relative = os.path.relpath(Path(listed.source).resolve(), folder.resolve())
    return replace(listed, source=relative, problem=inputs.problem.name)


def _with_distinct_names(everything: list[ListedTable]) -> list[ListedTable]:
    everything = list(dict.fromkeys(everything))
    seen = Counter[str]()
    for place, each in enumerate(everything):
        name = each.name.casefold()
        seen[name] += 1
        everything[place] = replace(each, name=f"{each.name}-{seen[name]}") if seen[name] > 1 else each
    return everything


def _as_yaml(listed: ListedTable) -> str:
    """JSON is YAML, and its quotes keep a target such as `no` a text."""
    entries = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in asdict(listed).items()]
    return "{" + ", ".join(entries) + "}"


def _start_dvc(folder: Path) -> None:
    """Start DVC within the git repository that holds the folder, or else in a new one."""
    root = None
    with suppress(SCMError):
        root = Path(SCM(str(folder)).root_dir).resolve()
    if root is None:
        Git.init(str(folder))
    with Repo.init(str(folder), subdir=root not in (None, folder)) as repo, repo.config.edit() as config:
        config["core"].update(analytics=False, check_update=False)
