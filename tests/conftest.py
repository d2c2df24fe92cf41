import os

import pytest
from hypothesis import settings
from support import credit_table, quick

for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[name]
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The DVC tests take a third of the time. Begun late, they would leave the other core idle."""
    items.sort(key=lambda item: item.path.name != "test_dvc.py")


@pytest.fixture(scope="session")
def credit():
    return credit_table()


@pytest.fixture(scope="session")
def credit_model(credit):
    return quick(structure=None, search="piper", max_trials=3).fit(*credit)
