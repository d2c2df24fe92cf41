"""Suiting a pipeline to the operators that a table and a user allow."""

from piper_automl.grammar.structure import term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION
from piper_automl.operators.generators.entries import ENTRIES
from piper_automl.operators.generators.words import WORDS
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.parts import Branch, joined
from piper_automl.operators.pipeline import SEED, Pipeline, Step


def suited(pipeline: Pipeline, catalogue: Catalogue) -> Pipeline | None:
    """Without the branches and parameters that the catalogue lacks, and with its defaults. None if nothing is left."""
    branch = _suited(Branch(term_of(pipeline.structure), pipeline.steps), catalogue)
    return branch.pipeline if branch else None


def _suited(branch: Branch, catalogue: Catalogue) -> Branch | None:
    if branch.term is PASS:
        return branch
    if branch.term.kind in (CHAIN, UNION):
        kept = [each for part in branch.parts if (each := _suited(part, catalogue))]
        is_enough = len(kept) == len(branch.term.parts) if branch.term.kind == CHAIN else bool(kept)
        return joined(branch.term.kind, kept) if is_enough else None
    name, given = branch.steps[0].operator, branch.steps[0].parameters
    if name == WORDS.name and name not in catalogue:  # A sparse matrix is read as a text's words are.
        name = ENTRIES.name
    if name not in catalogue:
        return None
    operator = catalogue[name]
    parameters = {key: value for key, value in given if key in operator.ranges or key == SEED}
    return Branch(SYMBOLS[operator.symbol], (Step.of(name, operator.defaults | parameters),))
