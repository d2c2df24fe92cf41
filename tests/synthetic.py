"""Made-up spaces and objectives with known answers, and a loop that runs an optimizer on them."""

from random import Random

from support import PAPER

from piper_automl import Structure
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.search.optimizers.proposal_cache import ProposalCache
from piper_automl.search.optimizers.protocol import Result
from piper_automl.search.optimizers.space import Space

ROWS = 3200


def paper_space(structure, rows=ROWS):
    return Space(Structure.parse(structure), PAPER, rows)


def numbered_space(structure="t>t>t>e", choices=6, rows=ROWS, ranges=None, **settings):
    """Its operators are t0, t1, ... and e0, e1, ..., and only the estimators have parameters."""
    operators = [Operator(f"t{number}", "t", object) for number in range(choices)]
    operators += [Operator(f"e{number}", "e", object, ranges or {}) for number in range(choices)]
    return Space(Structure.parse(structure), Catalogue(tuple(operators)), rows, **settings)


def numbers(proposal):
    return tuple(int(name[1:]) for name in proposal.operators)


def last_parameters(proposal):
    return dict(proposal.pipeline.steps[-1].parameters)


def rows_of(proposal):
    return proposal.rows or ROWS


def wrong_nodes(proposal):
    """Each node that is not operator 3 costs 0.1, and so does a small sample."""
    return 0.1 * sum(number != 3 for number in numbers(proposal)) + 10 / rows_of(proposal)


def drive(optimizer, objective, count, at_once=1, seed=0):
    """The distinct proposals, in order. `at_once` are outstanding, and they are answered in a random order."""
    memory, random, asked, running = ProposalCache(), Random(seed), [], []
    while len(asked) < count:
        if len(running) < at_once and (proposal := memory.next_from(optimizer)):
            asked.append(proposal)
            running.append(proposal)
        elif not running:
            break
        else:
            answered = running.pop(random.randrange(len(running)))
            result = objective(answered)
            memory.deliver(answered, result if isinstance(result, Result) else Result(result))
    return asked


def rows_until(proposals, is_the_answer):
    """The training rows spent up to the first proposal that has the answer on all rows."""
    spent = 0
    for proposal in proposals:
        spent += rows_of(proposal)
        if proposal.rows is None and is_the_answer(proposal):
            return spent
    return float("inf")
