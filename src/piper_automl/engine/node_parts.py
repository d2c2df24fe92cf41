"""The parts in which a store holds a fitted node."""

from enum import StrEnum


class Part(StrEnum):
    """The parts are written in this order. The cost comes last, so it also shows that a node is whole."""

    MODELS = "fitted"
    OUTPUT = "output"
    CUT_SHORT = "cut"  # Only a node whose rounds were stopped by the deadline has this part.
    COST = "cost"  # The CPU seconds that fitting took.

    def of(self, node_key: str) -> str:
        """Return the key under which this part of a node is stored."""
        return f"{node_key}-{self}"
