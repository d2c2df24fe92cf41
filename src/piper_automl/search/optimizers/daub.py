"""Data allocation with upper bounds (Sabharwal et al. 2016), in terms of loss, so the bounds are lower ones.

A pipeline's bound is the line through its last three losses, carried on to all rows, or its training loss if that is
higher. Where a loss rises from one size to the next, both become their midpoint. The lowest bound gets its next size.
"""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import linear_regression
from typing import ClassVar

from piper_automl.errors import require_integer
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import Selection, Space

# Every pipeline starts on this many sizes, since its bound is a line through as many losses.
_FIRST_SIZES = 3


@dataclass(frozen=True, kw_only=True)
class DAUB:
    """The settings of data allocation using upper bounds, to pass as `optimizer=`.

    It chooses operators by comparing pipelines on growing samples of the rows. It does not tune their parameters.

    Parameters
    ----------
    candidates : int, default=50
        The number of random pipelines that it starts with, each on the three smallest samples. Another is added
        whenever none of them can still beat the best pipeline that has had all rows.
    """

    candidates: int = 50

    starts_on_samples: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_integer("candidates", self.candidates, 1)

    def __call__(self, space: Space, seed: int) -> Optimizer:
        return DataAllocation(self, space, seed)


def projected_loss(sizes: Sequence[int], losses: Sequence[float], training_loss: float) -> float:
    """Return the least loss to hope for at the last of `sizes`, given the losses at the first few of them."""
    curve = list(losses)
    for step in range(1, len(curve)):
        if curve[step] > curve[step - 1]:
            curve[step] = curve[step - 1] = (curve[step] + curve[step - 1]) / 2
    seen = sizes[: len(curve)]
    slope = linear_regression(seen[-_FIRST_SIZES:], curve[-_FIRST_SIZES:]).slope
    return max(training_loss, curve[-1] + (sizes[-1] - seen[-1]) * slope)


class DataAllocation:
    def __init__(self, settings: DAUB, space: Space, seed: int) -> None:
        self._space = space
        self._untried = space.selections(seed)
        self._first_sizes = space.sizes[:_FIRST_SIZES]
        self._opening: deque[tuple[Selection, int]] = deque()
        self._joining: deque[tuple[Selection, int]] = deque()
        self._results: dict[Selection, dict[int, Result]] = defaultdict(dict)
        # The bound, then the last loss, since the bound of every forest is its training loss of 0.
        self._by_bound: list[tuple[float, float, Selection]] = []
        self._best_finished = math.inf
        self._enrol(settings.candidates, self._opening)

    def ask(self) -> Proposal | None:
        if self._opening:
            return self._proposal(*self._opening.popleft())
        if self._by_bound and self._by_bound[0][0] < self._best_finished:
            *_, selection = heapq.heappop(self._by_bound)
            return self._proposal(selection, self._space.sizes[len(self._results[selection])])
        if not self._joining:
            self._enrol(1, self._joining)
        return self._proposal(*self._joining.popleft()) if self._joining else None

    def tell(self, proposal: Proposal, result: Result) -> None:
        selection, sizes = self._space.selection_of(proposal), self._space.sizes
        results = self._results[selection]
        results[proposal.rows or sizes[-1]] = result
        if proposal.rows is None:
            self._best_finished = min(self._best_finished, result.loss)
        if _FIRST_SIZES <= len(results) < len(sizes):
            curve = [results[size] for size in sizes[: len(results)]]
            losses = [point.loss for point in curve]
            if max(losses) < math.inf:
                bound = projected_loss(sizes, losses, curve[-1].training_loss or 0)
                heapq.heappush(self._by_bound, (bound, losses[-1], selection))

    def _enrol(self, count: int, queue: deque[tuple[Selection, int]]) -> None:
        queue.extend((selection, size) for selection in islice(self._untried, count) for size in self._first_sizes)

    def _proposal(self, selection: Selection, rows: int) -> Proposal:
        decides_a_bound = self._first_sizes[-1] <= rows < self._space.sizes[-1]
        return replace(self._space.at_defaults(selection, rows), wants_training_loss=decides_a_bound)
