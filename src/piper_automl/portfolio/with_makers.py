"""Pipelines with makers, and with the learners that came with them. They are chosen by judgement, and unmeasured."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from piper_automl.operators.operator import Catalogue
from piper_automl.operators.parts import alone, chained, stacked
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.ranges import Value
from piper_automl.portfolio.portfolio import LARGE_FROM
from piper_automl.tables.features import Block
from piper_automl.validation.table import Table

# From so many rows on, time ends a boosting before the rows do, so each round has to do more.
_HUGE_FROM = 100_000
_MANY_LEVELS = 20
_RICH_OPENING, _PLAIN_OPENING = 11, 6


class _Builder:
    """What needs an operator that the catalogue lacks is None, and a pipeline does without a branch that is None."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def maker(self, name: str, **parameters: Value) -> Pipeline | None:
        return alone(self._step(name, parameters)) if name in self._catalogue else None

    def beside_table(self, learner: str, *branches: Pipeline | None, **parameters: Value) -> Pipeline | None:
        if learner not in self._catalogue:
            return None
        step, present = self._step(learner, parameters), [each for each in branches if each]
        return stacked(present, step, passes_through=True) if present else alone(step, "e")

    def linear(self, *branches: Pipeline | None, **parameters: Value) -> Pipeline | None:
        """It reads only the branches, of which the first has to be there."""
        if "SparseLinear" not in self._catalogue or not branches[0]:
            return None
        return stacked([each for each in branches if each], self._step("SparseLinear", parameters))

    @property
    def sparse(self) -> Pipeline | None:
        return self.maker("Words") or self.maker("Entries")

    @property
    def projected(self) -> Pipeline | None:
        projection = self.maker("Projection")
        return chained(self.sparse, projection) if self.sparse and projection else None

    @property
    def reading(self) -> Pipeline | None:
        """What a linear model makes of the texts alone. Trees gain more from that than from any reduced form."""
        return self.linear(self.sparse, freedom=3)

    def _step(self, name: str, parameters: dict[str, Value]) -> Step:
        return Step.of(name, self._catalogue[name].defaults | parameters)


def branches_to_add(catalogue: Catalogue) -> list[Pipeline]:
    """Those that may go beside the table in any pipeline."""
    build = _Builder(catalogue)
    lone = map(build.maker, ("Dates", "TargetMeans", "Combinations", "Aggregates", "Arithmetic", "Crosses"))
    return [each for each in (*lone, build.projected, build.reading) if each]


def with_makers(learned: Sequence[Pipeline], catalogue: Catalogue, table: Table, leads: bool) -> list[Pipeline]:
    """Among the learned ones, and on a table with much to make before them.

    A user's own portfolio keeps its order, so unless ours `leads` they only follow it, on such a table.
    """
    build, blocks = _Builder(catalogue), table.encoder.blocks
    has_much_to_make = any(map(_is_rich, blocks))
    made = _for_rich_tables(build, len(table)) if has_much_to_make else _for_plain_tables(build, len(table))
    ours = list(dict.fromkeys(each for each in made if each))
    if not leads:
        return [*learned, *(ours if has_much_to_make else ())]
    if has_much_to_make:
        return [*ours[:_RICH_OPENING], *_in_turns(ours[_RICH_OPENING:], 1, learned, 1)]
    first, rest = (ours[:1], ours[1:]) if len(table) >= LARGE_FROM else ([], ours)
    return [*first, *learned[:_PLAIN_OPENING], *_in_turns(rest, 1, learned[_PLAIN_OPENING:], 2)]


def _is_rich(block: Block) -> bool:
    return block.kind in ("text", "moment", "entries") or block.indicators > _MANY_LEVELS


def _boosting_for(rows: int) -> dict[str, Value]:
    if rows >= _HUGE_FROM:
        return {"num_leaves": 100, "min_child_samples": 40, "learning_rate": 0.14, "colsample_bytree": 0.7}
    return {"num_leaves": 31, "min_child_samples": 20} if rows >= LARGE_FROM else {"num_leaves": 10}


def _for_rich_tables(build: _Builder, rows: int) -> list[Pipeline | None]:
    dates, cycles, means = build.maker("Dates"), build.maker("Dates", cycles=True), build.maker("TargetMeans")
    aggregates, arithmetic, combinations = map(build.maker, ("Aggregates", "Arithmetic", "Combinations"))
    linear = build.linear(build.maker("Indicators", strength=0.25), build.sparse, cycles, freedom=4)
    reading, usual = build.reading, _boosting_for(rows)
    careful: dict[str, Value] = {"learning_rate": 0.05, "colsample_bytree": 0.35, "reg_lambda": 10, "subsample": 0.85}

    def boosting(*branches: Pipeline | None, **parameters: Value) -> Pipeline | None:
        return build.beside_table("LightGBM", *branches, **usual | {"categories": "one-hot"} | parameters)

    return [
        boosting(dates, means),
        linear,
        boosting(dates, aggregates, reading, categories="native"),
        build.beside_table("EmbeddingNetwork", cycles, means, reading),
        boosting(dates, means, linear, num_leaves=16, **careful),
        boosting(dates, means, reading, arithmetic, num_leaves=100, min_child_samples=10, colsample_bytree=0.4),
        build.beside_table("ExtraTrees", dates, means, reading, min_samples_leaf=3, columns_exponent=0.65),
        boosting(dates, means, aggregates, build.projected, reading, extra_trees=True, num_leaves=64, **careful),
        boosting(dates, categories="native", num_leaves=80, min_child_samples=5, colsample_bytree=0.4),
        boosting(dates, means, combinations, reading, **careful),
        build.linear(build.maker("Indicators", pairs=150), build.sparse, cycles),
        build.beside_table("EmbeddingNetwork", cycles, reading, layers=3, dropout=0.05, frequency=1),
        boosting(dates, build.maker("TargetMeans", numbers=True), reading, aggregates, num_leaves=7, **careful),
        boosting(dates, aggregates, arithmetic, num_leaves=128, min_child_samples=5, learning_rate=0.05),
        build.beside_table("RandomForest", dates, means, aggregates, reading, min_samples_leaf=5),
        build.beside_table("EmbeddingNetwork", cycles, means, linear, learning_rate=0.002, dropout=0.3),
    ]


def _for_plain_tables(build: _Builder, rows: int) -> list[Pipeline | None]:
    usual, arithmetic = _boosting_for(rows), build.maker("Arithmetic")
    return [
        build.beside_table("LightGBM", **usual) if rows >= LARGE_FROM else None,
        build.beside_table("EmbeddingNetwork", dropout=0.05),
        build.beside_table("LightGBM", arithmetic, **usual | {"learning_rate": 0.06, "colsample_bytree": 0.5}),
        build.beside_table("EmbeddingNetwork", layers=3, units=192, dropout=0.05, frequency=1, weight_decay=0.03),
        build.beside_table("LightGBM", build.maker("Combinations"), arithmetic, **usual),
        build.linear(build.maker("Indicators", pairs=100)),
    ]


def _in_turns(first: Sequence[Pipeline], of_first: int, second: Sequence[Pipeline], of_second: int) -> list[Pipeline]:
    turns = zip_longest(*[iter(first)] * of_first, *[iter(second)] * of_second)
    return [each for each in chain.from_iterable(turns) if each]
