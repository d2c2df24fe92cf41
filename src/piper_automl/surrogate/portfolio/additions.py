"""The pipelines of additions.txt, which are used beside those of the portfolio."""

from functools import cache
from pathlib import Path

from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.notation import read_sections

# From so many rows on, a table is far larger than any that the portfolio learned from.
_HUGE_FROM = 100_000


def pipelines_under(heading: str, catalogue: Catalogue) -> list[Pipeline]:
    """Return the pipelines under that heading, as far as the catalogue has their operators."""
    return [pipeline for each in _sections()[heading] if (pipeline := suited(each, catalogue))]


def opening_for(rows: int, catalogue: Catalogue) -> list[Pipeline]:
    """Return the pipelines that go before the portfolio."""
    return pipelines_under("huge tables", catalogue) if rows >= _HUGE_FROM else []


@cache
def _sections() -> dict[str, list[Pipeline]]:
    return read_sections(Path(__file__).with_suffix(".txt").read_text())
