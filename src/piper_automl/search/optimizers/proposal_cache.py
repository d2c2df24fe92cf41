"""Answering repeated proposals from memory, so that none is run twice."""

from collections.abc import Callable

from piper_automl.errors import PiperError
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result

# An optimizer has nothing new to offer after this many repeats in a row.
_PATIENCE = 1000


class ProposalCache:
    """Stands between any number of optimizers and whoever runs trials. `recall` knows results of earlier runs."""

    def __init__(self, recall: Callable[[Proposal], Result | None] = lambda proposal: None) -> None:
        self._recall = recall
        self._results: dict[Proposal, Result] = {}
        self._listeners: dict[Proposal, list[Optimizer]] = {}

    def admit(self, proposal: Proposal) -> bool:
        """Whether the proposal is new. If so, the caller has to run it and `deliver` the result."""
        if proposal in self._results or proposal in self._listeners:
            return False
        if result := self._recall(proposal):
            self._results[proposal] = result
            return False
        self._listeners[proposal] = []
        return True

    def next_from(self, optimizer: Optimizer, has_time: Callable[[], bool] = lambda: True) -> Proposal | None:
        repeats = 0
        while repeats < _PATIENCE:
            proposal = optimizer.ask()
            if proposal is None:
                break
            if not isinstance(proposal, Proposal):
                raise PiperError(f"An optimizer's ask must return what space.propose does, or None; got {proposal!r}")
            repeats = repeats + 1 if proposal in self._results or proposal in self._listeners else 0
            is_new = self.admit(proposal)
            if proposal in self._results:
                optimizer.tell(proposal, self._results[proposal])
            else:
                self._listeners[proposal].append(optimizer)
            if is_new:
                return proposal
            if not has_time():
                break
        return None

    def deliver(self, proposal: Proposal, result: Result) -> None:
        self._results[proposal] = result
        for optimizer in self._listeners.pop(proposal):
            optimizer.tell(proposal, result)

    def owes(self, optimizer: Optimizer) -> bool:
        return any(listener is optimizer for listeners in self._listeners.values() for listener in listeners)
