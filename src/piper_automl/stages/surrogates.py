"""Every surrogate that the stages train, by its name in params.yaml."""

from pathlib import Path

from piper_automl.stages import project
from piper_automl.stages.family_forests import family_forests_in, file_of_forest, groups_of_tables
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import FAMILY_GRAMMAR
from piper_automl.stages.project import Params, fingerprint
from piper_automl.stages.record.stage import read_record
from piper_automl.stages.replay.listed_heuristics import PaperForestEntry, heuristics_in
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.by_name import FILE_NAME, StoredSurrogate
from piper_automl.surrogate.portfolio import portfolio
from piper_automl.utils.atomic_writes import read_json


def surrogate_files(params: Params) -> dict[str, Path]:
    of_steps = {name: project.HEURISTICS / name / FILE_NAME for name in heuristics_in(params)}
    of_families = {name: file_of_forest(name) for name in family_forests_in(params)}
    return of_steps | of_families | ({"paper": project.SURROGATE} if "paper" in of_steps else {})


def left_out_metrics(name: str, params: Params) -> dict[str, float]:
    """Say how well a surrogate orders the structures of tables left out. A heuristic has no such figures."""
    if name != "paper" and name not in family_forests_in(params):
        return {}
    metrics = read_json(
        (project.PAPER_EVALUATION if name == "paper" else project.FAMILY_EVALUATIONS / name) / "metrics.json"
    )
    return {key: metrics[key] for key in ("spearman", "regret", "random_regret")}


def file_to_judge_on(table: str, name: str, scratch: Path, params: Params) -> Path:
    """Return the file of a surrogate that has not learned from the table.

    If the named one has, it is trained again without the table's group, and saved in the folder `scratch`.
    """
    trained = surrogate_files(params)[name]
    if table not in summary_of(trained)[1]:
        return trained.absolute()
    group = left_out_with(table, params)
    if not (path := scratch / f"{name}-{fingerprint(group)}.npz").exists():
        trained_without(name, group, params).save(path)
    return path


def left_out_with(table: str, params: Params) -> tuple[str, ...]:
    """List the tables that a surrogate must not have learned from, if it is to be judged on this one."""
    groups = groups_of_tables(read_meta_dataset(FAMILY_GRAMMAR)[0], params) if "families" in params else []
    return tuple(next((group for group in groups if table in group), [table]))


def trained_without(name: str, tables: tuple[str, ...], params: Params) -> StoredSurrogate:
    if forest := family_forests_in(params).get(name):
        return forest.learn(read_meta_dataset(FAMILY_GRAMMAR)[0], params, without=tables)
    entry = heuristics_in(params)[name]
    if isinstance(entry, PaperForestEntry):
        return entry.without(tables, params)
    seen = [each for each in read_record() if each.dataset not in tables]
    return entry.learn(seen, portfolio.read_portfolios(project.PORTFOLIO / portfolio.FILE_NAME), params)
