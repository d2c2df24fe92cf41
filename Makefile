# Needs only Python 3.11 or later, make and a package index. `make setup` puts everything in .tools and .venv.
PYTHON ?= python3
PORT ?= 5000
UV := .tools/bin/uv
RUN := $(UV) run --frozen --no-sync

export DVC_NO_ANALYTICS := 1
export GIT_PYTHON_REFRESH := quiet
export MLFLOW_DISABLE_TELEMETRY ?= true

.PHONY: setup demo docs test test-slow test-all test-lowest lint repro relabel mlflow piper-paper blds-poster optimizers structures replay reliability reading panel published

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

setup: $(UV)
	$(UV) sync --frozen --quiet --python .tools/bin/python
	$(RUN) python -m compileall -q src

demo: setup
	$(RUN) python scripts/demo.py

# Tests often wait for other processes, so three of them keep two cores busy.
IN_PARALLEL := --numprocesses 3 --dist loadfile --no-loadscope-reorder
test: setup
	$(RUN) pytest $(IN_PARALLEL) -m "not slow"

test-slow: setup
	$(RUN) pytest $(IN_PARALLEL) -m slow

test-all: test test-slow

# The oldest versions that pyproject.toml allows, in an environment of their own. TESTS=tests runs all the quick tests.
LOWEST := .tools/lowest
INSTALL_IN_LOWEST := $(UV) pip install --quiet --no-compile-bytecode --python $(LOWEST)
TESTS ?= tests/tables/test_cells.py tests/files/test_workbooks.py tests/model/test_file.py tests/serving/test_onnx*.py
test-lowest: $(UV)
	$(UV) venv --quiet --clear --python .tools/bin/python $(LOWEST)
	$(INSTALL_IN_LOWEST) --resolution lowest-direct --all-extras --requirements pyproject.toml
	$(INSTALL_IN_LOWEST) --editable . --group dev
	$(LOWEST)/bin/pytest -q -p no:cacheprovider --disable-warnings -m "not slow" $(TESTS)

# What mypy infers for mixed types depends on the order of sets, so its hash seed is fixed.
lint: setup
	$(RUN) ruff check
	$(RUN) ruff format --check
	PYTHONHASHSEED=0 $(RUN) mypy
	$(RUN) lint-imports --no-logo

# The manual as a website, in site/. A broken link fails the build.
docs: setup
	$(RUN) python scripts/docs_site.py
	$(RUN) zensical build --clean --strict

repro: setup
	$(RUN) dvc repro

relabel: setup
	$(RUN) python -m piper_automl.stages.relabel
	$(RUN) dvc repro --force

mlflow: setup
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
	$(RUN) mlflow server --backend-store-uri sqlite:///mlflow.db --host 127.0.0.1 --port $(PORT) --workers 1

# The papers' experiments take hours, and go on from where they stopped. Pass options as ARGS="--full".
# TPOT stays out of the project's environment. One of its dependencies still imports pkg_resources.
piper-paper: setup
	$(RUN) --with tpot==1.1.0 --with 'setuptools<81' python -m benchmarks.papers.piper_paper $(ARGS)

blds-poster: setup
	$(RUN) python -m benchmarks.papers.blds_poster $(ARGS)

optimizers: setup
	$(RUN) python -m benchmarks.papers.optimizers $(ARGS)

# It takes about two hours, and goes on where it stopped.
published: setup
	$(RUN) python -m benchmarks.published $(ARGS)

# It takes about 40 minutes, needs the files of record.datasets in tables/, and goes on where it stopped.
structures: setup
	$(RUN) --with tpot==1.1.0 --with 'setuptools<81' python -m benchmarks.structures $(ARGS)

replay: setup
	$(RUN) python -m benchmarks.replay

reliability: setup
	$(RUN) python -m benchmarks.reliability $(ARGS)

reading: setup
	$(RUN) python -m benchmarks.reading

# TABLES is a folder with those of benchmarks/panel/tables.csv. It takes about three hours, and goes on where it stopped.
MEASURE = python -m benchmarks.panel.measure $(TABLES)
WITH_PEERS := $(UV) run --no-project --isolated --with pyarrow --with 'autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3'
panel: setup
	$(WITH_PEERS) $(MEASURE) catboost --tables business
	for each in default best; do $(WITH_PEERS) $(MEASURE) autogluon-$$each --budget 60 --tables business || exit; done
	for each in lightgbm forest ridge; do $(RUN) $(MEASURE) $$each --tables 'problem == "regression"' || exit; done
	$(RUN) $(MEASURE) piper --budget 10 --tables 'in_panel or business or problem == "regression"'
	$(RUN) $(MEASURE) piper-without-generators --budget 10 --tables 'in_panel or business'
	$(RUN) $(MEASURE) piper --budget 60 --tables 'business or not in_panel or rows > 5000'
	for each in 1 2; do $(RUN) python -m benchmarks.panel.against_lightgbm $(TABLES) --cores $$each || exit; done
	$(RUN) python -m benchmarks.panel.figures
