"""MLflow's way into a logged PIPER model, which carries a copy of this file beside an archive of the source."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

SOURCE = "source.zip"


def _load_pyfunc(path: str) -> Any:
    """The archive comes last, so a PIPER that is installed is not shadowed."""
    if (archive := str(Path(path).parent.parent / "code" / SOURCE)) not in sys.path:
        sys.path.append(archive)
    return import_module("piper_automl.pyfunc")._load_pyfunc(path)
