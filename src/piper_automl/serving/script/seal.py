"""The last line of a script, by which to tell that nobody has edited it."""

import hashlib

_LABEL = "# PIPER's digest of the lines above: "


def sealed(script: str) -> str:
    return f"{script}\n{_LABEL}{hashlib.sha256(script.encode()).hexdigest()[:16]}\n"


def has_seal(script: str) -> bool:
    return _LABEL in script


def is_as_sealed(script: str) -> bool:
    return script == sealed(script.rpartition(f"\n{_LABEL}")[0])
