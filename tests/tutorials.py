"""Following a tutorial's own text. It imports nothing of PIPER's until it runs a command, so any install will do."""

import io
import os
import re
import shlex
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
DECISION, SURROGATE = DOCS / "tutorial-decision.md", DOCS / "tutorial-surrogate.md"
CHURN, FORECAST = DOCS / "tutorial-churn.md", DOCS / "tutorial-forecast.md"


def sections_of(page: Path) -> dict[str, str]:
    return dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", page.read_text()))


def blocks_of(section: str) -> list[tuple[str, str]]:
    """Each is "sh", "python", or "text" that was printed. A file to save or to edit becomes Python that does so."""
    blocks = []
    for prose, language, code in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", section):
        if language == "py":
            (name,) = re.findall(r"Save this as `(.*?)`", prose)
            language, code = "python", f"from pathlib import Path\nPath({name!r}).write_text({code!r})\n"
        elif language == "yaml":
            ((name, old),) = re.findall(r"In `(.*?)`, replace `(.*?)` with", prose)
            edit = f"path.write_text(path.read_text().replace({old!r}, {code!r}))"
            language, code = "python", f"from pathlib import Path\npath = Path({name!r})\n{edit}\n"
        blocks.append((language, code))
    return blocks


def as_script(page: Path) -> str:
    """The whole page for bash, with nothing left out."""
    forms = {"sh": "{}", "python": "python - <<'END'\n{}END\n", "text": ""}
    return "set -eu\n" + "".join(forms[language].format(code) for language, code in blocks_of(page.read_text()))


def follow(section: str, run: Callable[..., str] | None = None, in_process: bool = True) -> str:
    """What it prints. Starting `piper` takes seconds, so it runs in this process, and `run` gets the other commands."""
    printed = io.BytesIO()
    with redirect_stdout(stream := io.TextIOWrapper(printed, "utf-8", write_through=True)):
        for language, code in blocks_of(section):
            if language == "python":
                exec(code, {})
            elif language == "text":
                _check_sample(code, printed.getvalue().decode())
            else:
                for program, *arguments in map(shlex.split, code.splitlines()):
                    if program == "cd":
                        os.chdir(*arguments)
                    elif program == "piper" and in_process:
                        from piper_automl.cli import main

                        main(arguments, standalone_mode=False)
                    else:
                        print(run(program, *arguments))
    return stream.detach().getvalue().decode()


def _check_sample(sample: str, printed: str) -> None:
    """Figures vary, so it is held only to the word with which each of its lines begins."""
    for word in re.findall(r"(?m)^ *([A-Za-z][\w,]*)", sample):
        assert word in printed, f"The tutorial shows {word!r}, which is not in:\n{printed}"
