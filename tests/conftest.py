import gc
import os
import runpy
import sys

import pytest
from hypothesis import settings
from support import STARTUP, credit_table, python_path, quick

for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[name]
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="1")
os.environ["PYTHONPATH"] = python_path(*filter(None, [os.environ.get("PYTHONPATH")]))
runpy.run_path(str(STARTUP / "sitecustomize.py"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A worker takes a file at a time. A long one that is begun late would leave the other core idle.
LONGEST_FIRST = (
    *("test_dvc.py", "test_init.py", "test_auto.py", "test_contract.py", "test_tracking.py", "test_sklearn_checks.py"),
    *("test_faults.py", "test_run_folder.py", "test_honest_scores.py", "test_regression.py", "test_cluster.py"),
    *("test_docs.py", "test_serving.py", "test_estimator.py", "test_cli.py", "test_variants.py"),
)


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def pytest_collection_finish():
    """By now every library is imported, and the collector need not walk through them again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _forget_the_mlflow_store():
    """A stage points its whole process at a store, which later tests and their subprocesses would inherit."""
    yield
    os.environ.pop("MLFLOW_EXPERIMENT_ID", None)
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session")
def credit():
    return credit_table()


@pytest.fixture(scope="session")
def credit_model(credit):
    return quick(structure=None, search="piper", max_trials=3).fit(*credit)
