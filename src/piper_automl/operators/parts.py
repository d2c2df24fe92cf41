"""Building a pipeline from others. A structure sorts its branches, so the steps have to be sorted with them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from piper_automl.grammar.structure import Structure, term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION, Term, chain, combine, union
from piper_automl.operators.pipeline import Pipeline, Step


class Branch(NamedTuple):
    """A part of a structure, with its steps."""

    term: Term
    steps: tuple[Step, ...]

    @property
    def parts(self) -> list["Branch"]:
        steps = iter(self.steps)
        return [Branch(part, tuple(next(steps) for _ in range(part.size))) for part in self.term.parts]

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(Structure(self.term), self.steps)


def joined(kind: str, branches: Iterable[Branch]) -> Branch:
    flat = [part for each in branches for part in (each.parts if each.term.kind == kind else [each])]
    ordered = sorted(flat, key=lambda each: each.term.order) if kind == UNION else flat
    return Branch(combine(kind, [each.term for each in ordered]), tuple(s for each in ordered for s in each.steps))


def branch_order(branches: Sequence[Pipeline]) -> list[int]:
    """The positions of the branches, in the order in which `stacked` has them."""
    return sorted(range(len(branches)), key=lambda place: term_of(branches[place].structure).order)


def stacked(branches: Sequence[Pipeline], last: Step, passes_through: bool = False) -> Pipeline:
    """An estimator that reads the predictions of some pipelines, and the table too if it `passes_through`."""
    ordered = [branches[place] for place in branch_order(branches)]
    terms = [*[PASS] * passes_through, *(term_of(branch.structure) for branch in ordered)]
    steps = (step for branch in ordered for step in branch.steps)
    return Pipeline(Structure(chain([union(terms), SYMBOLS["e"]])), (*steps, last))


def chained(*parts: Pipeline) -> Pipeline:
    """Each part reads the output of the one before it."""
    steps = tuple(step for part in parts for step in part.steps)
    return Pipeline(Structure(chain(term_of(part.structure) for part in parts)), steps)


def alone(step: Step, symbol: str = "t") -> Pipeline:
    return Pipeline(Structure(SYMBOLS[symbol]), (step,))


def with_generator(pipeline: Pipeline, generator: Pipeline) -> Pipeline | None:
    """Put the generator's columns beside the table's. Return None if no branch passes the table itself on."""
    first, rest = _first_and_rest(pipeline)
    if all(branch.term != PASS for branch in first):
        return None
    added = Branch(term_of(generator.structure), generator.steps)
    return joined(CHAIN, [joined(UNION, [added, *first]), *rest]).pipeline


def _first_and_rest(pipeline: Pipeline) -> tuple[list[Branch], list[Branch]]:
    """The branches that read the table, and the parts of the chain after them."""
    whole = Branch(term_of(pipeline.structure), pipeline.steps)
    parts = whole.parts if whole.term.kind == CHAIN else [whole]
    return (parts[0].parts, parts[1:]) if parts[0].term.kind == UNION else ([Branch(PASS, ())], parts)
