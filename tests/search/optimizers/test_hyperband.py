from itertools import groupby

from synthetic import drive, last_parameters, numbered_space

from piper_automl.operators.ranges import Real
from piper_automl.search.optimizers.hyperband import Hyperband

SPACE = numbered_space(rows=800, ranges={"x": Real(0.1, 0.99, 0.5)})


def loss(proposal):
    return last_parameters(proposal)["x"]


def test_its_brackets_have_the_published_shapes_and_then_start_again():
    proposals = drive(Hyperband(SPACE, 0), loss, 43)
    rungs = [(rows, len(list(each))) for rows, each in groupby(proposal.rows for proposal in proposals)]
    first, second = [(100, 8), (200, 4), (400, 2), (None, 1)], [(200, 6), (400, 3), (None, 1)]
    assert rungs == [*first, *second, (400, 4), (None, 2 + 4), (100, 8)]


def test_the_better_half_goes_on():
    proposals = drive(Hyperband(SPACE, 0), loss, 15)
    ranked = [proposal.pipeline for proposal in sorted(proposals[:8], key=loss)]
    assert [proposal.pipeline for proposal in proposals[8:]] == ranked[:4] + ranked[:2] + ranked[:1]
