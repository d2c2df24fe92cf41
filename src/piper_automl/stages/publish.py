"""Log each heuristic and each mark as an MLflow run, and register the surrogates and the portfolio.

What the store already has is not logged again. A heuristic's name is its alias, and the best one is also `champion`.
"""

import math
from dataclasses import asdict
from functools import partial

import mlflow

from piper_automl.portfolio import portfolio
from piper_automl.stages import project
from piper_automl.stages.project import Params, fingerprint, run_stage, say
from piper_automl.stages.registration import (
    DESCRIPTION,
    in_store,
    log_settings,
    register_once,
    register_surrogate,
    use_experiment,
)
from piper_automl.stages.replay.comparison import Comparison
from piper_automl.stages.replay.contenders import contenders_in
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.heuristic import names_to_trust
from piper_automl.surrogate.loading import FILE_NAME

_MARKS = {
    "portfolio": "A mark: the fixed order, which is the greedy portfolio's own.",
    "random": "A mark: random orders.",
    "oracle": "A mark: an order that knows every step's cost and validation result.",
}
_METRICS = (
    "Whole searches were replayed on {} datasets, each left out of its training. `loss_ratio` is the test loss over "
    "the portfolio's, as a mean over {} seconds of search. Less is better."
)


def publish(params: Params) -> None:
    comparison, contenders, settings = Comparison.read(params), contenders_in(params), params["register"]
    champion, name = comparison.ranked[0], settings["name"]
    with in_store("log the heuristics to") as client:
        use_experiment(settings["variants_experiment"])
        runs = {each: _log_once(each, text, {}, comparison, params) for each, text in _MARKS.items()}
        for each in (each for each in reversed(comparison.ranked) if each in contenders):
            path = project.HEURISTICS / each / FILE_NAME
            own = asdict(contenders[each]) | {"digest": summary_of(path)[0]}
            runs[each] = _log_once(each, contenders[each].description, own, comparison, params)
            # The paper's forest has its aliases from the stage `register`.
            aliases = [each] * (each != "paper") + ["champion"] * (each == champion)
            register_surrogate(path, each, name, aliases, partial(str, runs[each]))
            if names := names_to_trust(path):
                say(f"  To use it, give {' '.join(f'--trust {each}' for each in names)}")
        if champion not in contenders:
            register_surrogate(project.CHAMPION, champion, name, ["champion"], partial(str, runs[champion]))
        _mark_champion(client, runs[champion], name)
        _register_portfolio(client, runs["portfolio"], settings["portfolio_name"])
    print(comparison.table().rename(index={champion: f"{champion} (champion)"}).to_string(index_names=False))
    print("\nTest loss over the portfolio's in replays on datasets left out, with 95% intervals. Less is better.")


def _log_once(name: str, description: str, settings: Params, comparison: Comparison, params: Params) -> str:
    """The id of the run."""
    losses, project_name = comparison.log_losses[name].map(math.exp), params["register"]["name"]
    portfolio_digest = project.file_hash(project.PORTFOLIO / portfolio.FILE_NAME)[:16]
    settings = settings | {"replay": params["replay"], "seed": params["seed"], "portfolio_sha256": portfolio_digest}
    tags = {"fingerprint": fingerprint(project_name, name, settings, losses.to_csv()), "registered_as": project_name}
    query = f"tags.fingerprint = '{tags['fingerprint']}' and attributes.status = 'FINISHED'"
    if logged := mlflow.search_runs(filter_string=query, output_format="list"):
        return str(logged[0].info.run_id)
    seconds = ", ".join(f"{each:g}" for each in losses.columns)
    tags[DESCRIPTION] = f"{description} {_METRICS.format(len(losses), seconds)}"
    with mlflow.start_run(run_name=name, tags=tags) as run:
        log_settings(settings)
        mlflow.log_metrics(comparison.metrics(name))
        mlflow.log_figure(comparison.figure([name]), "loss_against_time.png")
        mlflow.log_text(losses.to_csv(float_format="%.6g"), "losses_by_dataset.csv")
        return str(run.info.run_id)


def _mark_champion(client: mlflow.MlflowClient, run: str, name: str) -> None:
    query = f"tags.champion = 'true' and tags.registered_as = '{name}'"
    for earlier in mlflow.search_runs(filter_string=query, output_format="list"):
        client.delete_tag(earlier.info.run_id, "champion")
    client.set_tag(run, "champion", "true")


def _register_portfolio(client: mlflow.MlflowClient, run: str, name: str) -> None:
    path = project.PORTFOLIO / portfolio.FILE_NAME

    def log() -> str:
        client.log_artifact(run, str(path), "portfolio")
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        source = f"{client.get_run(run).info.artifact_uri}/portfolio"
        return str(client.create_model_version(name, source, run).version)

    learned = next(iter(portfolio.read_portfolios(path).values()))
    tags = {"digest": learned.digest, "variant": "portfolio", "tables": ", ".join(learned.datasets)}
    register_once(name, portfolio.FILE_NAME, tags, ["champion"], log)


if __name__ == "__main__":
    run_stage(publish)
