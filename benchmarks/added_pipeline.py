"""What one more pipeline adds to the ensemble of all that the record has measured on a table.

It is fitted on the record's own split, so no other pipeline has to be. Run it in the project's folder. The folder that
it takes holds the record's files. It goes on from where it stopped.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.ensemble.selection import select_weights
from piper_automl.stages.project import PARAMS, RECORD
from piper_automl.stages.record.measurement import measured
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.tables import ListedTable, SplitTable, checked_tables
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.notation import read_pipelines

RESULTS = Path(__file__).with_name("results") / "added-pipeline.csv"
# Any two pipelines err on much the same rows.
_LEAST_CORRELATION = 0.2


def loss_inputs_of(recording: Recording, pipelines: list[Pipeline]) -> np.ndarray:
    results = (recording.by_pipeline[each].loss_inputs(recording.problem_name) for each in pipelines)
    return np.array([each for each in results if each is not None])


def ensemble_loss(recording: Recording, pipelines: list[Pipeline]) -> float:
    """Weigh the pipelines on the validation rows, and return the log loss or the RMSE on the test rows."""
    problem, count = recording.problem, recording.validation_rows
    validation, test = np.hsplit(loss_inputs_of(recording, pipelines), [count])
    weights = select_weights(problem, validation, np.full(count, 1 / count), [1] * len(validation))
    return problem.in_users_unit(float(problem.losses(weights @ test).mean()) + problem.small_loss)


def ratios_of(candidate: Pipeline, listed: ListedTable, params: dict) -> dict[str, float]:
    recording = Recording.read(RECORD / f"{listed.name}.npz")
    pipeline = suited(candidate, recording.catalogue)
    if not pipeline:
        sys.exit(f"The pipeline does not suit {listed.name}")
    others = [each for each in recording.by_pipeline if each != pipeline]
    with tempfile.TemporaryDirectory() as folder:
        recording = measured(recording, [pipeline], SplitTable.of(listed, params), Path(folder, "new.npz"), params)
    if recording.by_pipeline[pipeline].codes is None:
        sys.exit(f"The pipeline failed on {listed.name}")
    new, old = (loss_inputs_of(recording, each).mean(axis=0) for each in ([pipeline], others))
    if len(new) != len(old) or np.corrcoef(new, old)[0, 1] < _LEAST_CORRELATION:
        # Errors of different rows would cancel, and look like a gain.
        sys.exit(f"{listed.name} is no longer split as it was recorded. Measure its record again")
    before = ensemble_loss(recording, others)
    return {
        "alone": ensemble_loss(recording, [pipeline]) / before,
        "added": ensemble_loss(recording, [*others, pipeline]) / before,
        "seconds": sum(recording.by_pipeline[pipeline].seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pipeline", help="as a leaderboard prints it")
    parser.add_argument("tables", nargs="+", help="names in the record")
    given = parser.parse_args()
    params = yaml.safe_load(PARAMS.read_text()) | {"folder": given.folder}
    listed = {each.name: each for each in checked_tables(params["record"]["datasets"], "record.datasets")}
    if unknown := set(given.tables) - listed.keys():
        parser.error(f"The record lacks {sorted(unknown)}")
    (pipeline,) = read_pipelines(given.pipeline)
    rows = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    for name in given.tables:
        run = {"pipeline": given.pipeline, "table": name}
        if not any(run.items() <= row.items() for row in rows):
            rows.append(run | ratios_of(pipeline, listed[name], params))
            pd.DataFrame(rows).to_csv(RESULTS, index=False, float_format="%.4g")
    asked = pd.DataFrame(rows).set_index(["pipeline", "table"]).loc[given.pipeline].loc[given.tables]
    print(pd.concat([asked, np.exp(np.log(asked).mean()).to_frame("geometric mean").T]).round(3).to_string())


if __name__ == "__main__":
    main()
