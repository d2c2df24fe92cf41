"""Log the portfolio to MLflow and register it."""

from functools import partial

import mlflow

from piper_automl.files import read_json
from piper_automl.portfolio.loading import load_portfolio
from piper_automl.portfolio.portfolio import Portfolio
from piper_automl.stages.project import PORTFOLIO, PORTFOLIO_BY_DATASET, PORTFOLIO_METRICS, Params, run_stage
from piper_automl.stages.registration import log_settings, register_once, use_experiment


def register(params: Params) -> None:
    portfolio, settings = Portfolio.read(PORTFOLIO), params["portfolio"]["register"]
    log = partial(_log_and_register, portfolio, params)
    tags = {"digest": portfolio.digest, "tables": ", ".join(portfolio.datasets)}
    register_once(settings["name"], tags, settings["aliases"], log, load_portfolio)


def _log_and_register(portfolio: Portfolio, params: Params) -> str:
    settings, client = params["portfolio"], mlflow.MlflowClient()
    name = settings["register"]["name"]
    use_experiment(settings["register"]["experiment"])
    with mlflow.start_run(run_name=f"portfolio-{portfolio.digest[:8]}") as run:
        log_settings({key: settings[key] for key in ("candidates", "measure", "choose")} | {"seed": params["seed"]})
        mlflow.log_metrics(read_json(PORTFOLIO_METRICS))
        mlflow.log_artifact(str(PORTFOLIO_BY_DATASET))
        mlflow.log_artifact(str(PORTFOLIO), "portfolio")
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        source = mlflow.get_artifact_uri("portfolio")
        return str(client.create_model_version(name, source, run.info.run_id).version)


if __name__ == "__main__":
    run_stage(register)
