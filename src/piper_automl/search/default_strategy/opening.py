"""The pipelines that the default strategy has to choose from before it knows any result."""

from dataclasses import dataclass, replace

from piper_automl.operators.catalogues import CATALOGUES, built_in
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Pipeline, Step, simplest_structure
from piper_automl.search.settings import DefaultStrategySettings
from piper_automl.surrogate.portfolio.additions import for_huge_table, for_many_categories, with_unmeasured
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.surrogate.portfolio.portfolio import kind_of
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class Opening:
    """`first` are those that no surrogate may put off, and `others` follow in the portfolio's order.

    On a huge table, only the operators that are `for_huge_table` are tried until there has been time for all rows. The
    others convert the table to dense floats, and would take most of the memory to learn from a small sample.
    """

    first: tuple[Pipeline, ...]
    others: tuple[Pipeline, ...]
    for_huge_table: frozenset[str] = frozenset()

    @classmethod
    def for_table(cls, table: Table, strategy: DefaultStrategySettings) -> "Opening":
        """The user's own operators come first, and so do the pipelines for kinds of table that the portfolio lacks.

        Every estimator that the user chose is tried, even if the portfolio lacks it.
        """
        catalogue = strategy.catalogue
        blocks = table.encoder.blocks
        estimators = catalogue.for_symbol("e")
        own = [each for each in catalogue.operators if each.name not in built_in(strategy.problem)]
        if strategy.digest is None:
            own += estimators
        huge = for_huge_table(len(table), strategy.default_operators)
        combining = for_many_categories(blocks, strategy.default_operators)
        first = [*(_trying(each, catalogue) for each in own), *huge, *combining]
        others = strategy.portfolio.pipelines_for(len(table), strategy.default_operators, blocks, table.problem.outputs)
        # A portfolio of the user's own may leave pipelines out on purpose.
        if strategy.portfolio.digest == portfolio_for(strategy.problem).digest:
            others = with_unmeasured(others, kind_of(len(table), blocks), strategy.default_operators)
        if estimators != CATALOGUES[strategy.problem]["default"].for_blocks(blocks).for_symbol("e"):
            tried = {pipeline.steps[-1].operator for pipeline in (*first, *others)}
            others += [_trying(each, catalogue) for each in estimators if each.name not in tried]
        others = [each for each in dict.fromkeys(others) if each not in first]
        operators_if_huge = frozenset(step.operator for each in first for step in each.steps if huge)
        return cls(tuple(dict.fromkeys(first)), tuple(others), operators_if_huge)

    @property
    def pipelines(self) -> tuple[Pipeline, ...]:
        return self.first + self.others


def _trying(operator: Operator, catalogue: Catalogue) -> Pipeline:
    """Return the simplest pipeline that has the operator, with its default parameters."""
    plain = Pipeline.at_defaults(simplest_structure(catalogue), catalogue)
    step = Step.of(operator.name, operator.defaults)
    return replace(plain, steps=(*plain.steps[:-1], step) if operator.symbol == "e" else (step, plain.steps[-1]))
