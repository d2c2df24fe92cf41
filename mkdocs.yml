# `make docs` builds the manual as a website in site/, with Zensical. scripts/docs_site.py first gathers the pages in
# the repository's layout, so a path in `nav` starts at the top of the repository.
site_name: PIPER
docs_dir: build/manual
use_directory_urls: false

nav:
  - Overview: README.md
  - Tutorials:
      - docs/tutorial-decision.md
      - docs/tutorial-surrogate.md
      - docs/tutorial-churn.md
      - docs/tutorial-forecast.md
  - Background:
      - docs/how-it-works.md
      - docs/papers.md
      - docs/glossary.md
      - docs/figures.md
  - Fitting and using a model:
      - docs/tables.md
      - docs/related.md
      - docs/history.md
      - docs/forecasting.md
      - docs/scores.md
      - docs/decisions.md
      - docs/quantiles.md
      - docs/constraints.md
      - docs/approval.md
      - docs/production.md
      - docs/running.md
  - Working on the search:
      - docs/surrogate.md
      - docs/searches.md
      - docs/heuristics.md
  - Reference:
      - docs/commands.md
      - docs/parameters.md
      - docs/reference.md
      - docs/operators.md
      - docs/optimizers.md
      - docs/short-budgets.md
      - docs/compatibility.md
      - docs/architecture.md
      - CHANGELOG.md

theme:
  font: false  # The site loads nothing from other hosts.
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/docs_site.py:ComposedDocstrings]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
