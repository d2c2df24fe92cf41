import pytest
from synthetic import drive, numbered_space, numbers, rows_of

from piper_automl import DAUB
from piper_automl.search.optimizers.daub import projected_loss
from piper_automl.search.optimizers.protocol import Result

SIZES = (100, 200, 400, 800, 1000)


@pytest.mark.parametrize(
    ("losses", "training_loss", "bound"),
    [
        ([0.5, 0.49, 0.47], 0, 0.41),
        ([0.5, 0.49, 0.47], 0.45, 0.45),
        ([0.9, 0.49, 0.47, 0.43], 0, 0.41),  # Only the last three count.
        ([0.3, 0.2, 0.4], 0, 0.3),  # The rise is levelled to 0.3 and 0.3.
    ],
)
def test_the_bound_is_the_projected_loss_or_the_training_loss(losses, training_loss, bound):
    assert projected_loss(SIZES, losses, training_loss) == pytest.approx(bound)


def curves(proposal):
    """e0 leads and is flat. e1 trails and will win. e2 falls as fast, but cannot even fit its training rows."""
    falling = 0.4 - rows_of(proposal) / 10_000
    by_estimator = {0: Result(0.2, 0.2), 1: Result(falling, 0), 2: Result(falling, 0.35)}
    return by_estimator.get(numbers(proposal)[-1], Result(0.5, 0.5))


def test_after_three_sizes_for_all_only_the_steepest_hope_gets_more_rows():
    proposals = drive(DAUB()(numbered_space("N>e"), 0), curves, 100)
    assert sorted((*numbers(p), p.rows) for p in proposals[:18]) == [(e, n) for e in range(6) for n in SIZES[:3]]
    assert [(*numbers(p), p.rows) for p in proposals[18:]] == [(1, 800), (1, 1600), (1, None)]
    assert {p.rows for p in proposals if p.wants_training_loss} == {400, 800, 1600}


def test_it_starts_on_a_sample_of_a_large_space_and_takes_more_in_later():
    proposals = drive(DAUB(candidates=12)(numbered_space(), 0), curves, 200)
    first_beyond = next(place for place, proposal in enumerate(proposals) if rows_of(proposal) > 400)
    assert first_beyond == 36 and len(set(map(numbers, proposals))) > 40
