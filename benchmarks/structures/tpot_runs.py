"""TPOT with its own operators and five times the searches' seconds, on a third of their tables."""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits
from tpot import TPOTEstimator

from benchmarks.structures.figures import TPOT_RESULTS
from piper_automl.engine.processes.workers import worker_count
from piper_automl.stages.record.tables import SCORING, inputs_of
from piper_automl.stages.searches.search import SearchSplit
from piper_automl.stages.searches.settings import Searches
from piper_automl.tables.encoder import Encoder

TIMES_AS_LONG, EVERY_NTH_TABLE = 5, 3
# Its default of 50 would not finish one generation in this time, and with five folds few pipelines would finish.
POPULATION, VALIDATION_SHARE = 8, 0.25


def run_tpot(params: dict) -> None:
    settings = Searches.of(params)
    rows = pd.read_csv(TPOT_RESULTS).to_dict("records") if TPOT_RESULTS.exists() else []
    todo = [each for each in settings.tables[::EVERY_NTH_TABLE] if each.name not in {row["dataset"] for row in rows}]
    seed, seconds = settings.seeds[0], TIMES_AS_LONG * settings.seconds
    splits = [SearchSplit.of(inputs_of(table, params), seed) for table in todo]
    fit = partial(_fit, seconds=seconds, cores=settings.cores, seed=seed)
    # Dask cannot start its workers from within those of joblib.
    with ProcessPoolExecutor(worker_count(-1) // settings.cores, get_context("spawn")) as pool:
        for table, found in zip(todo, pool.map(fit, splits), strict=True):
            rows.append({"dataset": table.name, **found})
            pd.DataFrame(rows).to_csv(TPOT_RESULTS, index=False, float_format="%.6g")


def _fit(split: SearchSplit, seconds: float, cores: int, seed: int) -> dict:
    """TPOT needs numbers without missing values, so it gets the features that PIPER's own learners read.

    Its clock starts once its workers are up, and its last fit on all rows comes on top.
    """
    encoder, is_classification = Encoder.learn(split.X), split.problem == "classification"
    splitter = StratifiedShuffleSplit if is_classification else ShuffleSplit
    with (
        warnings.catch_warnings(action="ignore"),
        threadpool_limits(cores),
        LocalCluster(n_workers=cores, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        client.run(_import_tpot)
        search = TPOTEstimator(
            "linear",
            scorers=[SCORING[split.problem]],
            scorers_weights=[1],
            classification=is_classification,
            cv=splitter(1, test_size=VALIDATION_SHARE, random_state=seed),
            population_size=POPULATION,
            max_time_mins=seconds / 60,
            max_eval_time_mins=seconds / 4 / 60,
            n_jobs=cores,
            client=client,
            random_state=seed,
        )
        started = time.monotonic()
        try:
            search.fit(encoder.features_of(split.X).dense, split.y)
        except Exception as error:  # TPOT has no class of its own for this.
            if not str(error).startswith("No individuals could be evaluated"):
                raise
            return {"seconds": round(time.monotonic() - started), "test_loss": np.nan}
        spent = round(time.monotonic() - started)
        as_numbers = FunctionTransformer(lambda X: encoder.features_of(X).dense)
        return {"seconds": spent, "test_loss": split.test_loss(make_pipeline(as_numbers, search.fitted_pipeline_))}


def _import_tpot() -> None:
    import tpot  # noqa: F401

    warnings.simplefilter("ignore")
