"""Reading pipelines as a leaderboard prints them. That is Python's syntax, which is parsed and never run."""

import ast

from piper_automl.errors import PiperError
from piper_automl.grammar.structure import slots
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, UNION
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Operator
from piper_automl.operators.parts import Branch, joined
from piper_automl.operators.pipeline import Pipeline, Step, require_fit_for_trials


def read_pipelines(text: str) -> list[Pipeline]:
    """Read one pipeline from each line. A line of the form `name = ...` names a branch for the lines after it.

    >>> [each.outline for each in read_pipelines("both = Dates & N\\nboth > LightGBM(num_leaves=8)")]
    ['(N & Dates) > LightGBM']
    """
    return read_sections(text)[""]


def read_sections(text: str) -> dict[str, list[Pipeline]]:
    """Read pipelines under headings. A line in quotes is the heading of the lines after it."""
    named, sections, heading = {"N": Branch(PASS, ())}, {"": list[Pipeline]()}, ""
    for line in ast.parse(text).body:
        match line:
            case ast.Assign([ast.Name(name)], value):
                named[name] = _branch(value, named)
            case ast.Expr(ast.Constant(str(heading))):
                sections[heading] = []
            case _:
                sections[heading].append(_branch(getattr(line, "value", line), named).pipeline)
    return sections


def checked(pipeline: Pipeline) -> Pipeline:
    """Return the pipeline if each of its steps is a default operator with valid parameters, and raise an error
    otherwise.
    """
    require_fit_for_trials(pipeline.structure)
    for symbol, step in zip(slots(pipeline.structure), pipeline.steps, strict=True):
        operators = _operators_called(step.operator)
        ranges = {name: values for each in operators for name, values in each.ranges.items()}
        if operators[0].symbol != symbol or not step.arguments.keys() <= ranges.keys():
            raise PiperError(f"{step} does not suit its place in {pipeline.structure}, or has other parameters")
        for name, value in step.arguments.items():
            ranges[name].position_of(value)
    return pipeline


def _branch(node: ast.AST, named: dict[str, Branch]) -> Branch:
    match node:
        case ast.Compare(first, signs, rest) if all(isinstance(sign, ast.Gt) for sign in signs):
            return joined(CHAIN, (_branch(each, named) for each in (first, *rest)))
        case ast.BinOp(left, ast.BitAnd(), right):
            return joined(UNION, (_branch(each, named) for each in (left, right)))
        case ast.Name(name):
            return named.get(name) or _lone(Step(name))
        case ast.Call(ast.Name(name), [], keywords):
            return _lone(Step.from_data(name, {str(each.arg): ast.literal_eval(each.value) for each in keywords}))
    raise PiperError(f"{ast.unparse(node)!r} is no part of a pipeline")


def _lone(step: Step) -> Branch:
    return Branch(SYMBOLS[_operators_called(step.operator)[0].symbol], (step,))


def _operators_called(name: str) -> list[Operator]:
    if found := [each["default"][name] for each in CATALOGUES.values() if name in each["default"]]:
        return found
    raise PiperError(f"It needs an operator that this PIPER lacks: {name!r}")
