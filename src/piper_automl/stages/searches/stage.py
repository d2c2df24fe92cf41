"""Run the searches that have no result yet.

A result is out of date once its surrogate has been trained anew. That happens with any change to a forest, so such a
search is run again only if `searches.repeat_outdated` asks for it.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import quoted
from piper_automl.stages.project import SEARCHES, Params, say
from piper_automl.stages.record.tables import ListedTable, inputs_of
from piper_automl.stages.searches.results import SearchResult, StoredSearches
from piper_automl.stages.searches.search import SearchSplit, search
from piper_automl.stages.searches.settings import Searches
from piper_automl.stages.surrogates import file_to_judge_on, surrogate_files


@dataclass(frozen=True)
class _Wanted:
    variant: str
    table: ListedTable
    seed: int


def searches(params: Params, folder: Path = SEARCHES) -> None:
    settings = Searches.of(params)
    stored = {name: StoredSearches(folder, name) for name in settings.variants}
    contents = {table: table.content(params) for table in settings.tables}
    everything = [_Wanted(name, table, seed) for table in contents for seed in settings.seeds for name in stored]

    def result_of(wanted: _Wanted) -> SearchResult | None:
        result = stored[wanted.variant].results.get((wanted.table.name, wanted.seed))
        is_as_asked = result and result.settings == settings.fingerprint(wanted.variant, wanted.table)
        return result if result and is_as_asked and contents[wanted.table] in (None, result.content) else None

    outdated = [
        each for each in everything if (old := result_of(each)) and old.digest != settings.digests.get(each.variant)
    ]
    repeated = outdated if params["searches"]["repeat_outdated"] else []
    todo = [each for each in everything if not result_of(each) or each in repeated]
    if absent := dict.fromkeys(each.table.source for each in todo if not contents[each.table]):
        say(f"No search can run on these tables, which the folder {params['folder']!r} lacks: {quoted(absent)}")
    if outdated and not repeated:
        say(
            f"The surrogates of {quoted(dict.fromkeys(each.variant for each in outdated))} have changed, so "
            f"{len(outdated)} results are out of date. To repeat those searches, set searches.repeat_outdated to true"
        )
    todo = [each for each in todo if contents[each.table]]
    at_once = max(worker_count(params["n_jobs"]) // settings.cores, 1)
    say(f"{len(todo)} searches to run. Expect about {tqdm.format_interval(len(todo) * settings.seconds / at_once)}.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        run = Parallel(at_once if todo else 1, return_as="generator", batch_size=1)
        for wanted, found in zip(todo, run(_tasks(todo, settings, params, Path(scratch))), strict=True):
            asked = settings.fingerprint(wanted.variant, wanted.table), str(contents[wanted.table])
            result = SearchResult(wanted.table.name, wanted.seed, *asked, settings.digests.get(wanted.variant), **found)
            stored[wanted.variant].add(result)
            say(
                f"  {wanted.variant} on {result.dataset}: a test loss of {result.test_loss:.4g} with {result.structure}"
            )


def _tasks(todo: list[_Wanted], settings: Searches, params: Params, scratch: Path) -> Iterator[Any]:
    """All is read and trained before the first search, since that would take processor time from those that run."""
    files = surrogate_files(params)

    @cache
    def split_of(table: ListedTable, seed: int) -> SearchSplit:
        return SearchSplit.of(inputs_of(table, params), seed)

    @cache
    def surrogate_for(name: str | None, table: str) -> str | Path | None:
        return file_to_judge_on(table, name, scratch, params) if name and name in files else name

    tasks = []
    for wanted in todo:
        variant = settings.variants[wanted.variant]
        surrogate, split = surrogate_for(variant.surrogate, wanted.table.name), split_of(wanted.table, wanted.seed)
        tasks.append(delayed(search)(variant, surrogate, split, wanted.seed, settings.seconds, settings.cores))
    return iter(tasks)
