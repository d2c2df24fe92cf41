"""The manual's examples run, its commands and links are valid, and its reference leaves nothing out."""

import doctest
import re
import shlex

import click
import pytest
from support import ROOT

import piper_automl
from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.cli import main
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.search.optimizers.by_name import OPTIMIZERS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_in(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def pages_with(language):
    """Other tests follow the tutorials, whose blocks depend on their commands."""
    return [page for page in PAGES if blocks_in(page, language) and not page.name.startswith("tutorial-")]


@pytest.mark.parametrize("page", pages_with("python"), ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks_in(page, "python"):
        exec(code, names)
        if isinstance(model := names.get("model"), PiperClassifier | PiperRegressor):
            assert model.best_score_ > 0.8


@pytest.mark.parametrize("page", pages_with("pycon"), ids=lambda page: page.name)
def test_the_sessions_print_what_they_show(page):
    session = doctest.DocTestParser().get_doctest("".join(blocks_in(page, "pycon")), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner().run(session)
    assert result.attempted and not result.failed


def test_every_command_in_the_manual_has_valid_options():
    lines = [
        line
        for page in PAGES
        for line in re.findall(
            r"(?m)^(?: {4}|\$ )?(?:\w+=\S+ |\.venv/bin/)?piper (\w.*)", page.read_text().replace("\\\n", "")
        )
        if line.split()[0] in main.commands or "--" in line
    ]
    assert len(lines) > 50
    for line in lines:
        name, *arguments = shlex.split(line.partition("||")[0], comments=True)
        try:
            main.commands[name].make_context(name, arguments)
        except click.UsageError as error:
            pytest.fail(f"piper {line}: {error.format_message()}")


def test_the_modules_and_tests_that_the_pages_for_contributors_name_exist():
    text = (ROOT / "docs/papers.md").read_text() + (ROOT / "docs/architecture.md").read_text()
    paths = set(re.findall(r"`(\w+/[\w/]+\.(?:py|txt))`", text)) - {"operators/learners/random_waves.py"}
    folders = (ROOT, ROOT / "src/piper_automl", ROOT / "tests")
    assert len(paths) > 50
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def test_the_websites_navigation_lists_every_page():
    listed = re.findall(r"(?m)^ +- (?:.*: )?(\S+\.md)$", (ROOT / "mkdocs.yml").read_text())
    assert sorted(ROOT / path for path in listed) == sorted(PAGES)


def test_the_python_reference_has_every_public_name():
    listed = re.findall(r"(?m)^::: piper_automl\.(\w+)", (ROOT / "docs/reference.md").read_text())
    assert sorted(listed) == sorted(piper_automl.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert all((page.parent / path).exists() for path in re.findall(r'<img src="(.*?)"', page.read_text()))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_names_every_parameter_command_operator_and_optimizer():
    operators = [each.name for sets in CATALOGUES.values() for own in sets.values() for each in own.operators]
    pages = {
        "parameters": PiperClassifier().get_params() | PiperRegressor().get_params(),
        "commands": main.commands,
        "operators": operators,
        "optimizers": OPTIMIZERS,
    }
    for page, names in pages.items():
        assert set(names) <= set(re.findall(r"[\w-]+", (ROOT / f"docs/{page}.md").read_text()))
