"""The pipelines of additions.txt, which are used beside those of the portfolio."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.notation import read_sections
from piper_automl.surrogate.portfolio.portfolio import MANY_CATEGORIES
from piper_automl.tables.features import Block

# From so many rows on, a table is far larger than any that the portfolio learned from.
_HUGE_FROM = 100_000
# Fewer columns have few combinations, which the portfolio's pipelines find too.
_FEWEST_COLUMNS_TO_COMBINE = 3
_HEADING_OF_UNMEASURED = re.compile(r"unmeasured, for (?P<kinds>.+) tables(?: that suit (?P<operator>\w+))?")
# Pipelines that were never measured take every third place from the third on, so the portfolio keeps most of the time.
_FIRST_PLACE = 2
_SPACING = 3


def pipelines_under(heading: str, catalogue: Catalogue) -> list[Pipeline]:
    """Return the pipelines under that heading, as far as the catalogue has their operators."""
    return [pipeline for each in _sections()[heading] if (pipeline := suited(each, catalogue))]


def for_huge_table(rows: int, catalogue: Catalogue) -> list[Pipeline]:
    """Return the pipelines that go before the portfolio if the table is huge."""
    return pipelines_under("huge tables", catalogue) if rows >= _HUGE_FROM else []


def for_many_categories(blocks: Sequence[Block], catalogue: Catalogue) -> list[Pipeline]:
    """Return the pipelines that go before the portfolio if most of the table's columns have many categories."""
    count = sum(block.indicators > MANY_CATEGORIES for block in blocks)
    applies = count >= _FEWEST_COLUMNS_TO_COMBINE and 2 * count > len(blocks)
    return pipelines_under("tables of many categories", catalogue) if applies else []


def with_unmeasured(order: Sequence[Pipeline], kind: str, catalogue: Catalogue) -> list[Pipeline]:
    """Give early places in a portfolio's order to the pipelines for that kind of table which it was learned without."""
    offered: list[Pipeline] = []
    for heading in filter(None, map(_HEADING_OF_UNMEASURED.fullmatch, _sections())):
        if kind in heading["kinds"].split(" or ") and (not heading["operator"] or heading["operator"] in catalogue):
            offered += pipelines_under(heading.string, catalogue)
    woven = list(order)
    for nth, pipeline in enumerate(each for each in dict.fromkeys(offered) if each not in order):
        woven.insert(_FIRST_PLACE + _SPACING * nth, pipeline)
    return woven


@cache
def _sections() -> dict[str, list[Pipeline]]:
    return read_sections(Path(__file__).with_suffix(".txt").read_text())
