"""Where the default strategy's trials come from. Leaderboards and run folders store these names."""

from enum import StrEnum


class Origin(StrEnum):
    OPENING = "opening"
    PORTFOLIO = "portfolio"
    DEEPENING = "deepening"
    TUNING = "tuning"
    DERIVATION = "derivation"
    STACK = "stack"
    STRUCTURE = "structure"
    PROMOTION = "promotion"
    OPTIMIZER = "optimizer"
    EARLIER_CALL = "earlier call"
