# Needs only Python 3.11 or later, make and a package index. `make setup` puts everything in .tools and .venv.
PYTHON ?= python3
PORT ?= 5000
UV := .tools/bin/uv
RUN := $(UV) run --frozen --no-sync

export DVC_NO_ANALYTICS := 1
export GIT_PYTHON_REFRESH := quiet
export MLFLOW_DISABLE_TELEMETRY ?= true

.PHONY: setup demo test lint repro compare relabel mlflow piper-paper blds-poster optimizers peers ablation heuristics reliability reading regression

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

setup: $(UV)
	$(UV) sync --frozen --quiet --python .tools/bin/python
	$(RUN) python -m compileall -q src

demo: setup
	$(RUN) python scripts/demo.py

test: setup
	$(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports --no-logo

repro: setup
	$(RUN) dvc repro

compare: repro
	$(RUN) python -m piper_automl.stages.survey.compare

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

# uv gives each peer an environment of its own. AutoGluon's takes several GB.
peers: setup
	$(RUN) python -m benchmarks.peers $(ARGS)

ablation: setup
	$(RUN) python -m benchmarks.ablation $(ARGS)

heuristics: setup
	$(RUN) python -m benchmarks.heuristics $(ARGS)

reliability: setup
	$(RUN) python -m benchmarks.reliability $(ARGS)

reading: setup
	$(RUN) python -m benchmarks.reading

# Pass the folder of tables as ARGS.
regression: setup
	$(RUN) python -m benchmarks.regression $(ARGS)
