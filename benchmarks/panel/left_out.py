"""The portfolio and the surrogate that a fit gets if it must not have learned from its table.

They come from the project's stages, so run the benchmark in the project's folder.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from piper_automl.stages.project import PARAMS, PORTFOLIO
from piper_automl.stages.searches.comparison import SearchComparison
from piper_automl.stages.surrogates import file_to_judge_on
from piper_automl.surrogate.portfolio.portfolio import FILE_NAME, read_portfolios


def champion_of(params: dict) -> str:
    return SearchComparison.read(params).best_surrogates[0]


@contextmanager
def learned_without(table: str) -> Iterator[dict[str, Path]]:
    """Yield the settings `portfolio` and `surrogate`, each trained without this table's fifth of the tables.

    For a table that nothing was learned from, they are the same as the defaults.
    """
    params = yaml.safe_load(PARAMS.read_bytes())
    portfolios = [PORTFOLIO / FILE_NAME, *sorted(PORTFOLIO.glob("without-*.json"))]
    portfolio = next(path for path in portfolios if table not in read_portfolios(path)["classification"].datasets)
    with tempfile.TemporaryDirectory() as folder:
        yield {"portfolio": portfolio, "surrogate": file_to_judge_on(table, champion_of(params), Path(folder), params)}
