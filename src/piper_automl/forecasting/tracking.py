"""A forecaster in MLflow. It holds its series' history, so the model is uploaded only if the user allows rows."""

import json
from functools import partial
from pathlib import Path

from piper_automl.errors import require_boolean, warn
from piper_automl.forecasting.file import write_forecaster
from piper_automl.forecasting.forecaster import Forecaster
from piper_automl.forecasting.summary import summary_data
from piper_automl.serving.tracking import tracked_fit, without_autologging
from piper_automl.serving.tracking.model_folder import save_file_for_mlflow
from piper_automl.serving.tracking.runs import RunContent
from piper_automl.serving.tracking.signature import QUANTILES
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import quietly

_WITHOUT_MODEL = (
    "A forecaster holds the recent history of every series, so the MLflow run has its scores and no model. To upload "
    "it with those rows, give mlflow_whole_model=True, whole_model=True or --mlflow-whole-model"
)


def log_forecaster(forecaster: Forecaster, experiment: str, whole_model: bool) -> str:
    """Log it as a new run, and return the run's id."""
    require_boolean("whole_model", whole_model)
    settings = forecaster.info.parameters | {"seed": forecaster.info.history.seed, "mlflow_experiment": experiment}
    with without_autologging(), tracked_fit(experiment, settings, Deadline(None), copies=False) as tracked:
        return tracked.upload(partial(run_content, forecaster, whole_model))


def run_content(forecaster: Forecaster, whole_model: bool, scratch: Path) -> RunContent:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import ParamSchema, ParamSpec

    info, history = forecaster.info, forecaster.info.history
    (folder := scratch / "artifacts").mkdir()
    info.leaderboard.to_csv(folder / "leaderboard.csv", index=False)
    (folder / "record.json").write_text(json.dumps(summary_data(info), indent=2))
    tags = {"piper.fitted_at": info.fitted_at, "piper.period": " to ".join(info.series.period)}
    if whole_model:
        write_forecaster(forecaster, file := scratch / "model.piper")
        signature = ModelSignature(params=ParamSchema([ParamSpec(QUANTILES, "double", [], (-1,))]))
        with quietly():
            save_file_for_mlflow(file, folder / "model", signature, None, set())
        tags["piper.model"] = "whole"
    else:
        warn(_WITHOUT_MODEL)
        tags |= {"piper.model": "none", "mlflow.note.content": _WITHOUT_MODEL}
    totals = vars(info.backtests.overall) | {
        "validation_score": -info.backtests.overall.mase,
        "seconds": history.seconds,
    }
    metrics = [
        *(("best_score", best.score or 0, last.elapsed, count) for count, last, best in history.best_so_far()),
        *((name, value, history.seconds, 0) for name, value in (totals | {"trials": len(history.trials)}).items()),
        *(("mase_by_step", each.mase, history.seconds, step) for step, each in info.backtests.by_step.items()),
    ]
    return RunContent(tags, metrics, folder)
