"""Log each variant as an MLflow run, register the surrogates, move `champion` if that is due, and package it.

What the store already has is not logged again.
"""

import hashlib
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import mlflow

from piper_automl.files import read_json
from piper_automl.registry import asking_store, tracking_uri
from piper_automl.stages import project
from piper_automl.stages.project import Params, fingerprint, read_csv, run_stage, say
from piper_automl.stages.registration import log_settings, log_surrogate, log_verdict, package, register_once
from piper_automl.stages.survey import plots
from piper_automl.stages.survey.heuristics import Variant
from piper_automl.stages.survey.promote import Contender
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import FILE_NAME, load_surrogate
from piper_automl.surrogate.surrogate import Surrogate

_ALIAS = "champion"


def register(params: Params) -> None:
    name, champion = params["register"]["name"], Contender.read(project.CHAMPION, project.CHAMPION_VERDICT)
    with asking_store("log the variants to") as client:
        mlflow.set_tracking_uri(tracking_uri())
        mlflow.set_experiment(params["register"]["variants_experiment"])
        for variant in params["variants"]:
            folder = project.VARIANTS / variant
            run = _log_once(variant, _in_effect(Variant.named(variant, params), folder), folder, params)
            if (path := folder / FILE_NAME).exists():
                register_once(
                    name, Surrogate.read(path).digest, [], partial(_register, run, path, name), load_surrogate
                )
        aliases = [_ALIAS] if _may_take_the_alias(champion, name, client) else []

    def register_earlier_champion() -> str:
        return _register(_log_once("earlier champion", {}, project.CHAMPION_VERDICT, params), project.CHAMPION, name)

    register_once(name, champion.surrogate.digest, aliases, register_earlier_champion, load_surrogate)
    package(project.CHAMPION, _ALIAS)


def _in_effect(variant: Variant, folder: Path) -> Params:
    """The paper's forest has features and a label of its own, and a baseline has neither."""
    if variant.model == "paper":
        return asdict(variant) | {"features": "counts table", "label": "accuracy"}
    if variant.search is None and not (folder / FILE_NAME).exists():
        return {"model": variant.model}
    return asdict(variant) | {"features": " ".join(variant.features)}


def _log_once(name: str, variant: Params, folder: Path, params: Params) -> str:
    """The id of the run."""
    hashed = {"meta_dataset_sha256": hashlib.sha256(project.SURVEY_DATASET.read_bytes()).hexdigest()}
    settings = variant | hashed | {key: params[key] for key in ("seed", "survey")}
    tags = {"fingerprint": fingerprint(name, settings, (folder / "left_out.csv").read_bytes().decode())}
    query = f"tags.fingerprint = '{tags['fingerprint']}' and attributes.status = 'FINISHED'"
    if logged := mlflow.search_runs(filter_string=query, output_format="list"):
        return str(logged[0].info.run_id)
    with mlflow.start_run(run_name=name, tags=tags) as run:
        log_settings({key: value for key, value in settings.items() if value is not None})
        log_verdict(folder)
        mlflow.log_metric("ceiling", read_json(project.SURVEY_METRICS)["ceiling"])
        for plot in (plots.spearman_by_dataset, plots.predicted_and_measured):
            mlflow.log_figure(plot(name, Verdict.read(folder)), f"{plot.__name__}.png")
        return str(run.info.run_id)


def _register(run: str, path: Path, name: str) -> str:
    with mlflow.start_run(run):
        return log_surrogate(path, name)


def _may_take_the_alias(ours: Contender, name: str, client: Any) -> bool:
    """A shared store may have a better champion than this project has."""
    if not (number := client.get_registered_model(name).aliases.get(_ALIAS)):
        return True
    surrogate = load_surrogate(f"models:/{name}/{number}")[0]
    if surrogate.digest == ours.surrogate.digest:
        return True
    with tempfile.TemporaryDirectory() as folder:
        client.download_artifacts(client.get_model_version(name, number).run_id, "left_out.csv", folder)
        theirs = Contender(surrogate, Verdict.read(Path(folder)))
    if not (is_better := ours.beats(theirs, read_csv(project.SURVEY_DATASET))):
        say(f"models:/{name}@{_ALIAS} stays at version {number}")
    return is_better


if __name__ == "__main__":
    run_stage(register)
