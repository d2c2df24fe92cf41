"""Suiting a pipeline to the operators that a table and a user allow."""

from dataclasses import replace

from piper_automl.grammar.structure import term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.parts import Branch, joined
from piper_automl.operators.pipeline import Pipeline, Step


def suited(pipeline: Pipeline, catalogue: Catalogue) -> Pipeline | None:
    """Drop the branches and parameters that the catalogue lacks, and add its defaults. Nothing may be left."""
    branch = _suited(Branch(term_of(pipeline.structure), pipeline.steps), catalogue)
    return branch.pipeline if branch else None


def _suited(branch: Branch, catalogue: Catalogue) -> Branch | None:
    if branch.term is PASS:
        return branch
    if branch.term.kind in (CHAIN, UNION):
        kept = [each for part in branch.parts if (each := _suited(part, catalogue))]
        is_enough = len(kept) == len(branch.term.parts) if branch.term.kind == CHAIN else bool(kept)
        return joined(branch.term.kind, kept) if is_enough else None
    (step,) = branch.steps
    # A pipeline owes its place in the portfolio to its learner's parameters, so only a transformer may stand in.
    stand_ins = (each for each in catalogue.for_symbol("t") if each.stands_in_for == step.operator)
    operator = catalogue[step.operator] if step.operator in catalogue else next(stand_ins, None)
    if operator is None:
        return None
    parameters = {name: value for name, value in step.arguments.items() if name in operator.ranges}
    new = replace(Step.of(operator.name, operator.defaults | parameters), seed_offset=step.seed_offset)
    return Branch(SYMBOLS[operator.symbol], (new,))
