"""Taking a pipeline apart and putting it together, with each branch's steps kept beside its term."""

from collections.abc import Iterable
from typing import NamedTuple

from piper_automl.grammar.structure import Structure, term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION, Term, combine
from piper_automl.operators.makers.entries import ENTRIES
from piper_automl.operators.makers.words import WORDS
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import SEED, Pipeline, Step


class Branch(NamedTuple):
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
