"""Building a pipeline from others, with the steps kept in step with the canonical order of branches."""

from collections.abc import Sequence

from piper_automl.grammar.structure import Structure, term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION, Term, chain, union
from piper_automl.operators.pipeline import Pipeline, Step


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
    """Each reads the output of the one before it."""
    steps = tuple(step for part in parts for step in part.steps)
    return Pipeline(Structure(chain(term_of(part.structure) for part in parts)), steps)


def alone(step: Step, symbol: str = "t") -> Pipeline:
    return Pipeline(Structure(SYMBOLS[symbol]), (step,))


def with_maker(pipeline: Pipeline, maker: Pipeline) -> Pipeline | None:
    """The maker's columns beside the table's, if the pipeline reads the table, alone or beside other branches."""
    first, rest = _first_and_rest(pipeline)
    if PASS not in first:
        return None
    steps = iter(pipeline.steps)
    branches = [(term, [next(steps) for _ in range(term.size)]) for term in first]
    branches = sorted([(term_of(maker.structure), list(maker.steps)), *branches], key=lambda each: each[0].order)
    structure = Structure(chain([union(term for term, _ in branches), *rest]))
    return Pipeline(structure, (*(step for _, own in branches for step in own), *steps))


def without_maker(pipeline: Pipeline) -> Pipeline:
    """Without its first step, if that is a lone transformer beside other branches."""
    first, rest = _first_and_rest(pipeline)
    if SYMBOLS["t"] not in first:
        return pipeline
    first.remove(SYMBOLS["t"])
    return Pipeline(Structure(chain([union(first), *rest])), pipeline.steps[1:])


def _first_and_rest(pipeline: Pipeline) -> tuple[list[Term], list[Term]]:
    """The branches that read the table, and the parts of the chain after them."""
    term = term_of(pipeline.structure)
    parts = list(term.parts) if term.kind == CHAIN else [term]
    if parts[0].kind == UNION:
        return list(parts[0].parts), parts[1:]
    return [PASS], [part for part in parts if part != PASS]
