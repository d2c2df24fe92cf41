"""How a trial ended."""

from enum import StrEnum


class Status(StrEnum):
    """The leaderboard shows these values, and run folders and model files hold them."""

    OK = "ok"
    FAILED = "failed"  # An operator or the scorer raised an error.
    CRASHED = "crashed"  # Its worker died, or took too much memory.
    TIMEOUT = "timeout"  # It used up the time that it was given.
    STOPPED = "stopped"  # The run ended while it was running.
    OUTDATED = "outdated"  # A later call in the same run folder validates in another way.
    FALLBACK = "fallback"  # It is the small forest that is fitted when no trial succeeds.
