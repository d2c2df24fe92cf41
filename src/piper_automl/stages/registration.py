"""What registering a surrogate and a portfolio have in common."""

from collections.abc import Callable, Sequence

import mlflow
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.registry import asking_store, tracking_uri, without_password
from piper_automl.stages.project import Params, say


def register_once(
    name: str, digest: str, aliases: Sequence[str], log: Callable[[], str], load: Callable[[str], object]
) -> None:
    """`log` makes a new version and returns its number. If the store has the digest, only the aliases are set."""
    with asking_store(f"register {name} in") as client:
        mlflow.set_tracking_uri(tracking_uri())
        versions = client.search_model_versions(f"name = '{name}' and tags.digest = '{digest}'")
        number = versions[0].version if versions else log()
        try:
            load(f"models:/{name}/{number}")
        except PiperError as error:
            raise PiperError(
                f"{error}\nAn embedded store holds absolute paths. If this folder has moved, move mlflow.db and "
                "mlruns away and run `dvc repro` again"
            ) from error
        for alias in aliases:
            client.set_registered_model_alias(name, alias, number)
            say(f"models:/{name}@{alias} is version {number} in {without_password(tracking_uri())}")


def log_settings(settings: Params) -> None:
    mlflow.log_params(pd.json_normalize(settings).to_dict("records")[0])
