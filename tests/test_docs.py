import re

import pytest
from support import ROOT
from tutorials import CHURN, DECISION, SURROGATE

from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.cli import main
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.search.optimizers.by_name import OPTIMIZERS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [page.read_text() for page in PAGES if page not in (CHURN, DECISION, SURROGATE)]  # Others follow those.
    examples = [code for text in texts for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)]
    assert examples
    for code in examples:
        names = {}
        exec(code, names)
        assert names["model"].best_score_ > 0.8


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
