"""The comparison of searches in MLflow: a parent run for each variant, and a child run for each of its searches."""

import time
from dataclasses import asdict

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from piper_automl.stages.project import Params, fingerprint
from piper_automl.stages.registration import DESCRIPTION, experiment_tags, in_store, is_experiment, use_experiment
from piper_automl.stages.searches.comparison import SearchComparison
from piper_automl.stages.searches.results import SearchResult
from piper_automl.stages.surrogates import left_out_metrics


def log_searches(comparison: SearchComparison, params: Params) -> None:
    """A variant whose results the store has is not logged again, but its name always gives its present standing."""
    with in_store("log the searches to") as client:
        experiment, project = use_experiment(params["searches"]["experiment"]), params["register"]["name"]
        # MLflow lists the newest hundred runs. So the winner is logged last, and all children are dated before it.
        began = round(1000 * time.time())
        runs = {
            name: _parent(client, experiment, name, comparison, params, began) for name in reversed(comparison.ratios)
        }
        if is_experiment():
            return
        for earlier in client.search_runs(
            [experiment], f"tags.is_current = 'true' and tags.registered_as = '{project}'"
        ):
            if earlier.info.run_id not in runs.values():
                client.update_run(earlier.info.run_id, name=f"{earlier.data.params['variant']} (earlier results)")
                client.set_tag(earlier.info.run_id, "is_current", "false")
        for rank, name in enumerate(comparison.ratios, start=1):
            is_up_to_date = comparison.is_up_to_date(name)
            # MLflow cuts a long name short, so the ratio comes before the variant.
            title = f"{'Winner: ' * (rank == 1)}{comparison.ratios[name].mean:.3f} {name}"
            client.update_run(runs[name], name=title if is_up_to_date else f"{title}, out of date")
            for key, value in {"rank": rank, "is_current": "true", "up_to_date": str(is_up_to_date).lower()}.items():
                client.set_tag(runs[name], key, value)
        summary = f"The variant '{next(iter(comparison.ratios))}' has the least loss. A run's name gives its ratio. "
        client.set_experiment_tag(experiment, DESCRIPTION, summary + comparison.caption)


def _parent(
    client: MlflowClient, experiment: str, name: str, comparison: SearchComparison, params: Params, began: int
) -> str:
    settings, results, project = comparison.settings, comparison.results[name], params["register"]["name"]
    both = [list(map(asdict, comparison.results[each])) for each in (name, settings.against)]
    tags = {"fingerprint": fingerprint(project, name, both), "registered_as": project}
    query = f"tags.fingerprint = '{tags['fingerprint']}' and attributes.status = 'FINISHED'"
    if logged := client.search_runs([experiment], query):
        return str(logged[0].info.run_id)
    tags |= {DESCRIPTION: f"`loss_ratio`: {comparison.caption}", **experiment_tags()}
    run, variant = client.create_run(experiment, tags=tags, run_name=name).info.run_id, settings.variants[name]
    ratio, ranking = comparison.ratios[name], left_out_metrics(str(variant.surrogate), params)
    metrics = {"loss_ratio": ratio.mean, "loss_ratio_low": ratio.low, "loss_ratio_high": ratio.high, **ranking}
    given = {"variant": name, **variant.given, "seconds": settings.seconds, "cores": settings.cores}
    _log(client, run, given, metrics)
    client.log_figure(run, comparison.time_figure([name]), "loss_against_time.png")
    for result in results:
        _child(client, experiment, run, name, result, began)
    client.set_terminated(run)
    return str(run)


def _child(client: MlflowClient, experiment: str, parent: str, variant: str, result: SearchResult, began: int) -> None:
    name = f"{variant} on {result.dataset}, seed {result.seed}"
    run = client.create_run(experiment, began, tags={"mlflow.parentRunId": parent}, run_name=name).info.run_id
    given = {"variant": variant, "dataset": result.dataset, "seed": result.seed, "structure": result.structure}
    _log(client, run, given, {"test_loss": result.test_loss, "trials": result.trials, "seconds": result.seconds})
    client.set_terminated(run)


def _log(client: MlflowClient, run: str, given: Params, metrics: dict[str, float]) -> None:
    now = client.get_run(run).info.start_time
    logged = [Metric(key, value, now, 0) for key, value in metrics.items()]
    client.log_batch(run, logged, [Param(key, str(value)) for key, value in given.items()])
