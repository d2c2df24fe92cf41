"""Building a pipeline from others, with the steps kept in step with the canonical order of branches."""

from collections.abc import Sequence

from piper_automl.grammar.structure import Structure, term_of
from piper_automl.grammar.terms import PASS, SYMBOLS, chain, union
from piper_automl.operators.pipeline import Pipeline, Step


def branch_order(branches: Sequence[Pipeline]) -> list[int]:
    """The positions of the branches, in the order in which `stacked` has them."""
    return sorted(range(len(branches)), key=lambda place: term_of(branches[place].structure).order)


def stacked(branches: Sequence[Pipeline], last: Step, passes_through: bool = False) -> Pipeline:
    """An estimator that reads the class scores of some pipelines, and the table too if it `passes_through`."""
    ordered = [branches[place] for place in branch_order(branches)]
    terms = [*[PASS] * passes_through, *(term_of(branch.structure) for branch in ordered)]
    steps = (step for branch in ordered for step in branch.steps)
    return Pipeline(Structure(chain([union(terms), SYMBOLS["e"]])), (*steps, last))
