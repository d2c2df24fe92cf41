"""Gather the files of the manual's website in build/manual/, from which Zensical builds it.

The pages are written to be read in the repository, so they link to files outside docs/. The site therefore has the
repository's layout, and takes in every file that a page links to. Source files and folders get a page that shows them.
"""

import importlib
import os
import re
import shutil
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parent.parent
GATHERED = ROOT / "build/manual"
# This matches the path in a relative link or image, without any anchor.
_LINKED_PATH = re.compile(r'(?:(?<=\]\()|(?<=<img src="))(?!\w+:)[^)#"\s]+')
_PUBLISHED_AS_THEY_ARE = (".md", ".png", ".svg", ".css")
_LANGUAGES = {".py": "python", ".yaml": "yaml", ".toml": "toml"}


def main() -> None:
    shutil.rmtree(GATHERED, ignore_errors=True)
    for path in _published_paths():
        copy = GATHERED / _name_in_site(path.relative_to(ROOT).as_posix())
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".md":
            copy.write_text(_LINKED_PATH.sub(lambda link: _name_in_site(link[0]), path.read_text("utf-8")), "utf-8")
        elif path.suffix in _PUBLISHED_AS_THEY_ARE:
            shutil.copyfile(path, copy)
        else:
            copy.write_text(_page_that_shows(path), "utf-8")


def _published_paths() -> list[Path]:
    """List the manual's pages, and all that can be reached from them. The build reports a link to a missing file."""
    paths = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.*"))]
    for path in paths:  # The list grows while it is read.
        links = _LINKED_PATH.findall(path.read_text("utf-8")) if path.suffix == ".md" else []
        targets = dict.fromkeys(Path(os.path.normpath(path.parent / link)) for link in links)
        paths += [each for each in targets if each.exists() and each not in paths]
    return paths


def _name_in_site(path: str) -> str:
    return path if path.endswith(_PUBLISHED_AS_THEY_ARE) else f"{path.rstrip('/')}.md"


def _page_that_shows(path: Path) -> str:
    if path.is_dir():
        text = "\n".join(sorted(each.name for each in path.iterdir() if each.name != "__pycache__"))
    else:
        text = path.read_text("utf-8")
    header = f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(ROOT).as_posix()}`"
    return f"{header}\n\n````{_LANGUAGES.get(path.suffix, 'text')}\n{text}\n````\n"


class ComposedDocstrings(griffe.Extension):
    """The estimators put their docstrings together from shared parts, which only importing them can show."""

    def on_class_members(self, *, cls: griffe.Class, agent: griffe.Visitor | griffe.Inspector, **_: object) -> None:
        if "__doc__" in cls.members:
            text = getattr(importlib.import_module(cls.module.path), cls.name).__doc__
            cls.docstring = griffe.Docstring(
                text, parent=cls, parser=agent.docstring_parser, parser_options=agent.docstring_options
            )


if __name__ == "__main__":
    main()
