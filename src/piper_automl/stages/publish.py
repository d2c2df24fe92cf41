"""Log the searches and the replays as MLflow runs, and register the heuristics, the champion and the portfolio.

What the store already has is not logged again. A heuristic's name is its alias. With `--package`, the portfolio and
the best surrogate that needs no trust are also written into PIPER's source.
"""

import math
import sys
from dataclasses import asdict
from functools import partial

import mlflow

from piper_automl.stages import project
from piper_automl.stages.champion import ranked_surrogates, save_surrogate
from piper_automl.stages.project import Params, copy, fingerprint, run_stage, say
from piper_automl.stages.register import log_family_forest
from piper_automl.stages.registration import (
    DESCRIPTION,
    experiment_tags,
    in_store,
    is_experiment,
    log_settings,
    register_once,
    register_surrogate,
    use_experiment,
)
from piper_automl.stages.replay.comparison import ReplayComparison
from piper_automl.stages.replay.listed_heuristics import OwnClassEntry, heuristics_in
from piper_automl.stages.searches.comparison import SearchComparison
from piper_automl.stages.searches.mlflow_runs import log_searches
from piper_automl.stages.surrogates import surrogate_files
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.heuristic import names_to_trust
from piper_automl.surrogate.portfolio import portfolio

_BASELINES = {
    "portfolio": "A baseline: the fixed order, which is the greedy portfolio's own.",
    "random": "A baseline: random orders.",
    "oracle": "A baseline: an order that knows every step's cost and validation result.",
}
_METRICS = (
    "Whole searches were replayed on {} datasets, each left out of its training. `loss_ratio` is the test loss over "
    "the portfolio's, as a mean over {} seconds of search. Less is better."
)


def publish(packages: bool, params: Params) -> None:
    replays, searches = ReplayComparison.read(params), SearchComparison.read(params) if "searches" in params else None
    ranked = ranked_surrogates(replays, searches)
    _publish_replays(replays, ranked[0], params)
    if packages and not is_experiment():
        entries = heuristics_in(params)
        plain = next(name for name in [*ranked, "portfolio"] if not isinstance(entries.get(name), OwnClassEntry))
        save_surrogate(plain, replays, params, project.PACKAGE / "surrogate/packaged/champion.npz")
        copy(project.PORTFOLIO / portfolio.FILE_NAME, project.PACKAGE / "surrogate/portfolio" / portfolio.FILE_NAME)
    print(replays.table().to_string(index_names=False))
    print("\nTest loss over the portfolio's in replays on datasets left out, with 95% intervals. Less is better.\n")
    if searches:
        log_searches(searches, params)
        print(f"{searches.table().to_string(index_names=False)}\n\n{searches.caption}\n")
    print(f"The champion {'would be' if is_experiment() else 'is'} the surrogate '{ranked[0]}'.")


def _publish_replays(comparison: ReplayComparison, champion: str, params: Params) -> None:
    entries, files, name = heuristics_in(params), surrogate_files(params), params["register"]["name"]
    with in_store("log the heuristics to") as client:
        use_experiment(params["register"]["variants_experiment"])
        runs = {each: _log_once(each, text, {}, comparison, params) for each, text in _BASELINES.items()}
        for each in (each for each in reversed(comparison.ranked) if each in entries):
            own = asdict(entries[each]) | {"digest": summary_of(files[each])[0]}
            runs[each] = _log_once(each, entries[each].description, own, comparison, params)
            # The paper's forest has its aliases from the stage `register`.
            register_surrogate(files[each], each, name, [each] * (each != "paper"), partial(str, runs[each]))
            if names := names_to_trust(files[each]):
                say(f"  To use it, give {' '.join(f'--trust {each}' for each in names)}")
        if is_experiment():
            return
        log_champion = (
            partial(str, runs[champion]) if champion in runs else partial(log_family_forest, champion, params)
        )
        register_surrogate(project.CHAMPION, champion, name, ["champion"], log_champion)
        _mark_champion(client, runs.get(champion), name)
        _register_portfolio(client, runs["portfolio"], params["register"]["portfolio_name"])


def _log_once(name: str, description: str, settings: Params, comparison: ReplayComparison, params: Params) -> str:
    """Log a heuristic's replays unless the store has them, and return the id of the run."""
    losses, project_name = comparison.log_losses[name].map(math.exp), params["register"]["name"]
    portfolio_digest = project.file_hash(project.PORTFOLIO / portfolio.FILE_NAME)[:16]
    settings = settings | {"replay": params["replay"], "seed": params["seed"], "portfolio_sha256": portfolio_digest}
    tags = {"fingerprint": fingerprint(project_name, name, settings, losses.to_csv()), "registered_as": project_name}
    query = f"tags.fingerprint = '{tags['fingerprint']}' and attributes.status = 'FINISHED'"
    if logged := mlflow.search_runs(filter_string=query, output_format="list"):
        return str(logged[0].info.run_id)
    seconds = ", ".join(f"{each:g}" for each in losses.columns)
    tags[DESCRIPTION] = f"{description} {_METRICS.format(len(losses), seconds)}"
    with mlflow.start_run(run_name=name, tags=tags | experiment_tags()) as run:
        log_settings(settings)
        mlflow.log_metrics(comparison.metrics(name))
        mlflow.log_figure(comparison.figure([name]), "loss_against_time.png")
        mlflow.log_text(losses.to_csv(float_format="%.6g"), "losses_by_dataset.csv")
        return str(run.info.run_id)


def _mark_champion(client: mlflow.MlflowClient, run: str | None, name: str) -> None:
    """A champion that was not replayed has no run here."""
    query = f"tags.champion = 'true' and tags.registered_as = '{name}'"
    for earlier in mlflow.search_runs(filter_string=query, output_format="list"):
        client.delete_tag(earlier.info.run_id, "champion")
    if run:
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
    run_stage(partial(publish, "--package" in sys.argv))
