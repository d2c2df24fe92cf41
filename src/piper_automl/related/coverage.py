"""Whether a log covers the times that rows ask about. One that stops early makes every key look inactive."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.related.keys import key_codes
from piper_automl.related.times import DAY, TimeColumn, seconds_of, time_in_words

# A log may be quiet for a quarter longer than it ever was at fit.
_MARGIN = 1.25
# However busy a log is, being so far behind is only worth a warning, or not even that.
_LEAST_SECONDS_FOR_AN_ERROR = 28 * DAY
_LEAST_SECONDS_FOR_A_WARNING = 3 * DAY
# The earliest events may be strays, or placeholders such as the year 1900.
_SHARE_OF_STRAYS = 0.02
# This many events show where a log begins, and whether it has many keys.
_EVENTS_AT_A_GLANCE = 100_000
# The events of fewer keys than this may just be those of a few customers who have gone quiet.
ENOUGH_KEYS = 20


@dataclass(frozen=True)
class Coverage:
    """What a log was like at fit.

    `longest_silence` is the most seconds without an event, in the log or before the last row. It began on the day
    `start`, in seconds since 1970, and covered `span` seconds. `keys` counts its keys, up to `ENOUGH_KEYS`.
    """

    longest_silence: float
    start: float
    span: float
    keys: int

    @classmethod
    def at_fit(cls, name: str, time: TimeColumn, events: np.ndarray, last: float, keys: int) -> "Coverage":
        """The last row sees the events before `last`, in seconds since 1970."""
        start, end = _start_of(events), _end_of(events)
        hours = np.sort(seconds_of(pd.unique(events.astype("M8[h]"))))
        hours = hours[hours < last]
        silence = float(np.diff(hours[hours >= start]).max(initial=0))
        if last - end > max(_MARGIN * silence, _LEAST_SECONDS_FOR_AN_ERROR):
            warn(
                f"The related table {name!r} ends long before the latest rows. If it is out of date, their keys only "
                "seem to be inactive",
                detail=f"Its last event is at {time_in_words(end, time)}",
            )
        return cls(
            float(max(silence, last - hours[-1] if len(hours) else 0)),
            start,
            max(min(last, end) // DAY * DAY - start, 0),
            keys,
        )

    def check(self, name: str, time: TimeColumn, events: np.ndarray, last: float, keys: int) -> None:
        """A log of fewer keys than at fit may be quiet by chance, so it draws no error."""
        if np.isnat(events).all():
            warn(f"The related table {name!r} has no events, so every row is predicted as if its key were new")
            return
        start, end = _start_of(events), _end_of(events)
        # One mistyped date far ahead must not make an old log look current.
        is_visible = events < np.datetime64(round(last * 1e6), "us")
        if is_visible.any() and (last_visible := _end_of(events[is_visible])) >= self.start:
            end = last_visible
        allowed = _MARGIN * self.longest_silence
        ending = f"The related table {name!r} ends at {time_in_words(end, time)}"
        if keys >= self.keys and last - end > max(allowed, _LEAST_SECONDS_FOR_AN_ERROR):
            raise PiperError(
                f"{ending}, and the rows need its events up to {time_in_words(last, time)}. It is out of date, so "
                "every key would look inactive. Give its newer events too"
            )
        if last - end > max(allowed, _LEAST_SECONDS_FOR_A_WARNING):
            warn(f"{ending}, before the latest rows. If it is out of date, their keys only seem to be inactive")
        if keys >= self.keys and _end_of(events) - start < self.span / 2 < start - self.start:
            warn(
                f"The related table {name!r} begins at {time_in_words(start, time)}, much later than at fit. If its "
                "earlier events were cut off, every key seems to have a shorter history than it has"
            )


def count_keys(keys: pd.DataFrame) -> int:
    """Count the distinct keys, up to `ENOUGH_KEYS`."""
    return min(int(key_codes(keys.iloc[:: 1 + len(keys) // _EVENTS_AT_A_GLANCE]).max(initial=-1)) + 1, ENOUGH_KEYS)


def _start_of(events: np.ndarray) -> float:
    some = seconds_of(events[:: 1 + len(events) // _EVENTS_AT_A_GLANCE])
    return float(np.nanquantile(np.append(some, _end_of(events)), _SHARE_OF_STRAYS, method="lower") // DAY * DAY)


def _end_of(events: np.ndarray) -> float:
    return float(seconds_of(np.fmax.reduce(events)))
