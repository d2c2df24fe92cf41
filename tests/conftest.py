import os

import pytest
from hypothesis import settings
from support import credit_table, quick

for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[name]
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def credit():
    return credit_table()


@pytest.fixture(scope="session")
def credit_model(credit):
    return quick(structure=None, search="piper", max_trials=3).fit(*credit)
