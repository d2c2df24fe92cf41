"""Writing an experiment's tables and plots, and logging them to MLflow."""

import hashlib
from collections.abc import Mapping

import mlflow
import pandas as pd

from benchmarks.papers.command import Experiment
from benchmarks.papers.comparison import ROWS, Comparison
from benchmarks.papers.plots import plot_losses, plot_ranks
from benchmarks.papers.runs import checkpoints
from piper_automl.utils.atomic_writes import write_text
from piper_automl.utils.mlflow_store import tracking_uri


def report(experiment: Experiment, comparison: Comparison, loss_name: str, tables: Mapping[str, pd.DataFrame]) -> None:
    folder, budget = experiment.folder, comparison.budget
    finals = {
        f"Final {loss_name} on the {words}": comparison.losses(rows, budget).round(4) for rows, words in ROWS.items()
    }
    heading = f"# {experiment.name}\n\nBudget: {budget:g} s. Runs: {comparison.seeds}. "
    heading += "Each ± is a 95% interval across datasets.\n"
    sections = {"Summary": comparison.summary(), **tables, **finals}
    text = heading + "".join(f"\n## {title}\n\n{_markdown(table)}\n" for title, table in sections.items())
    write_text(folder / "tables.md", text)
    print(text)
    plot_ranks(comparison, folder / "ranks.png")
    for rows in ROWS:
        plot_losses(comparison, rows, loss_name, folder / f"{rows}.png")
    _log(experiment, comparison)


def _markdown(table: pd.DataFrame) -> str:
    return table.reset_index(names=[name or "" for name in table.index.names]).to_markdown(index=False)


def _log(experiment: Experiment, comparison: Comparison) -> None:
    """One MLflow run for each system, with steps in milliseconds. Results that the store already has are skipped."""
    mlflow.set_tracking_uri(tracking_uri())
    mlflow.set_experiment(experiment.name)
    digest = hashlib.sha256(repr(comparison.runs).encode()).hexdigest()[:16]
    for system in comparison.systems:
        if len(mlflow.search_runs(filter_string=f"tags.results = '{digest}' and params.system = '{system}'")):
            continue
        with mlflow.start_run(run_name=system):
            settings = {"budget": comparison.budget, "runs": comparison.seeds, "datasets": experiment.scale.datasets}
            mlflow.log_params({"system": system, **settings})
            for seconds in checkpoints(comparison.budget):
                metrics = {}
                for rows in ROWS:
                    losses = comparison.losses(rows, seconds)[system]
                    metrics |= {f"{rows}_loss/{dataset}": loss for dataset, loss in losses.items()}
                    metrics |= {
                        f"{rows}_loss": losses.mean(),
                        f"{rows}_rank": comparison.ranks(rows, seconds)[system].mean(),
                    }
                mlflow.log_metrics(metrics, step=round(seconds * 1000))
            for path in [experiment.folder / "tables.md", *experiment.folder.glob("*.png")]:
                mlflow.log_artifact(str(path))
            mlflow.set_tag("results", digest)  # Last, so that a run which was cut short does not count.
