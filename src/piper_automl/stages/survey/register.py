"""Log each variant as an MLflow run, register the surrogates, point `champion` at the champion, and package it.

What the store already has is not logged again.
"""

from functools import partial

import mlflow

from piper_automl.errors import PiperError
from piper_automl.files import read_json
from piper_automl.stages import project
from piper_automl.stages.project import Params, fingerprint, run_stage
from piper_automl.stages.registration import (
    in_store,
    log_metrics,
    log_settings,
    log_verdict,
    package,
    register_surrogate,
    use_experiment,
)
from piper_automl.stages.survey import plots
from piper_automl.stages.survey.heuristics import variants_in
from piper_automl.stages.survey.origin import settings_of
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import FILE_NAME
from piper_automl.surrogate.surrogate import Surrogate

_ALIAS = "champion"


def register(params: Params) -> None:
    name, origin = params["register"]["name"], read_json(project.CHAMPION_ORIGIN)
    if (origin["name"], origin["digest"]) != (name, Surrogate.read(project.CHAMPION).digest):
        raise PiperError(f"{project.CHAMPION} has not been promoted under the name {name}. Run `dvc repro`")
    with in_store("log the variants to"):
        use_experiment(params["register"]["variants_experiment"])
        for variant in variants_in(params):
            run = _log_once(variant, params)
            if (path := project.VARIANTS / variant / FILE_NAME).exists():
                register_surrogate(path, variant, name, [], partial(str, run))
    register_surrogate(project.CHAMPION, origin["variant"], name, [_ALIAS], partial(_log_earlier_champion, origin))
    package(project.CHAMPION, _ALIAS)


def _log_once(name: str, params: Params) -> str:
    """The id of the run."""
    settings, folder = settings_of(name, params), project.VARIANTS / name
    tags = {"fingerprint": fingerprint(name, settings, (folder / "left_out.csv").read_bytes().decode())}
    query = f"tags.fingerprint = '{tags['fingerprint']}' and attributes.status = 'FINISHED'"
    if logged := mlflow.search_runs(filter_string=query, output_format="list"):
        return str(logged[0].info.run_id)
    with mlflow.start_run(run_name=name, tags=tags) as run:
        log_settings(settings)
        log_verdict(folder)
        mlflow.log_metric("ceiling", read_json(project.SURVEY_METRICS)["ceiling"])
        for plot in (plots.spearman_by_dataset, plots.predicted_and_measured):
            mlflow.log_figure(plot(name, Verdict.read(folder)), f"{plot.__name__}.png")
        return str(run.info.run_id)


def _log_earlier_champion(origin: Params) -> str:
    """No present variant made it, so its run has the settings and the metrics that it won with."""
    with mlflow.start_run(run_name=f"{origin['variant']} (earlier champion)") as run:
        log_settings(origin["settings"])
        log_metrics(origin["metrics"])
        return str(run.info.run_id)


if __name__ == "__main__":
    run_stage(register)
