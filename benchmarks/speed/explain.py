"""How long `explain` takes for a row, and how close it comes to the Shapley values, here and in another checkout.

    python -m benchmarks.speed.explain OTHER_CHECKOUT MODEL TABLE.parquet [MODEL TABLE.parquet ...]

Both checkouts must be able to read the models. The reference values come from many paths through the whole model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.insights.column_paths import Paths
from piper_automl.model.batch import Batch
from piper_automl.model.file import read_model
from piper_automl.model.model import Model
from piper_automl.tables.summaries import rows_like

HERE = Path(__file__).parents[2]
TIMED_ROWS = 1000
COMPARED_ROWS = 30
REFERENCE_PATHS = 400
# The time includes preparing the explainer. It is processor time, on one thread.
PROGRAM = """
import sys, time, pandas, piper_automl
model = piper_automl.load(sys.argv[1]).set_params(n_jobs=1)
X = pandas.read_parquet(sys.argv[2])
model.predict(X)
began = time.process_time()
contributions = model.explain(X)
print(time.process_time() - began)
contributions.to_parquet(sys.argv[3])
"""


def explained_by(checkout: Path, model: Path, X: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """Return the milliseconds for a row, and the contributions."""
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "given.parquet")
        found = Path(folder, "found.parquet")
        X.to_parquet(given)
        command = [sys.executable, "-W", "ignore", "-c", PROGRAM, model, given, found]
        seconds = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout / "src")})
        return 1000 * float(seconds) / len(X), pd.read_parquet(found)


def reference_values(model: Model, X: pd.DataFrame) -> pd.DataFrame:
    encoder = model.info.encoder
    rows, predictions = next(model.predicted_batches(X, 1))
    starts = Batch.of(encoder, rows_like(model.summary, REFERENCE_PATHS, seed=7))
    ends, paths = np.divmod(np.arange(len(X) * REFERENCE_PATHS), REFERENCE_PATHS)
    orders = np.random.default_rng(7).permuted(np.tile(np.arange(len(encoder.columns)), (len(ends), 1)), axis=1)
    outputs = model.focus_of_rows(predictions, model.focus)[ends, None]

    def outcomes(features):
        return model.outcomes(features, 1)

    all_paths = Paths(outcomes, encoder, starts, rows, np.column_stack([paths, ends]), orders, outputs)
    steps = all_paths.steps(outcomes(starts.features), outcomes(rows.features))
    means = steps.reshape(len(X), REFERENCE_PATHS, -1).mean(axis=1)
    return pd.DataFrame(means, X.index, [column.name for column in encoder.columns])


def error_of(found: pd.DataFrame, reference: pd.DataFrame) -> float:
    """The sum of the absolute errors, as a share of that of the absolute values."""
    errors = found.loc[reference.index, reference.columns] - reference
    return errors.abs().sum().sum() / reference.abs().sum().sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other_checkout", type=Path)
    parser.add_argument("models_and_tables", type=Path, nargs="+")
    given = parser.parse_args()
    for model, table in zip(given.models_and_tables[::2], given.models_and_tables[1::2], strict=True):
        X = pd.read_parquet(table).sample(TIMED_ROWS, random_state=1).reset_index(drop=True)
        reference = reference_values(read_model(model), X[:COMPARED_ROWS])
        other_time, others = explained_by(given.other_checkout, model, X)
        own_time, own = explained_by(HERE, model, X)
        print(
            f"{table.stem}: {own_time:.2f} ms a row against {other_time:.2f}, a ratio of {own_time / other_time:.2f}. "
            f"Errors of {error_of(own, reference):.1%} against {error_of(others, reference):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
