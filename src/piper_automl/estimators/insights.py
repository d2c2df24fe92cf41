"""TEMPORARY."""

from typing import Any

from piper_automl.errors import PiperError


def focus_for(model: Any, label: Any, role: str) -> int | None:
    return model.focus_for(label, role)


def focus_to_rank_by(focus: int | None, role: str) -> int:
    if focus is None:
        raise PiperError(f"Among more than two classes, name the one to rank the rows by with {role}")
    return focus
