"""The values that a parameter may take. Optimizers see each range as the interval from 0 to 1."""

import math
from dataclasses import dataclass

Value = bool | int | float | str


@dataclass(frozen=True)
class Real:
    low: float
    high: float
    default: float
    log: bool = False

    def at(self, position: float) -> float:
        # Two digits are enough to tune on. They print well, and make equal nodes likely enough to cache.
        return float(f"{_between(self.low, self.high, position, self.log):.2g}")

    def position_of(self, value: Value) -> float:
        return _position(self.low, self.high, float(value), self.log)


@dataclass(frozen=True)
class Integer:
    low: int
    high: int
    default: int
    log: bool = False

    def at(self, position: float) -> int:
        return min(int(_between(self.low, self.high + 1, position, self.log)), self.high)

    def position_of(self, value: Value) -> float:
        return _position(self.low, self.high + 1, float(value) + 0.5, self.log)


@dataclass(frozen=True)
class Choice:
    """Unordered options, of which the first is the default."""

    options: tuple[Value, ...]

    @property
    def default(self) -> Value:
        return self.options[0]

    def index_at(self, position: float) -> int:
        return min(int(position * len(self.options)), len(self.options) - 1)

    def at(self, position: float) -> Value:
        return self.options[self.index_at(position)]

    def position_of(self, value: Value) -> float:
        return (self.options.index(value) + 0.5) / len(self.options)


Range = Real | Integer | Choice


def _between(low: float, high: float, position: float, log: bool) -> float:
    return low * (high / low) ** position if log else low + (high - low) * position


def _position(low: float, high: float, value: float, log: bool) -> float:
    return math.log(value / low) / math.log(high / low) if log else (value - low) / (high - low)
