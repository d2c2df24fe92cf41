"""Where the stages run their trials: on this machine's cores, or on the cluster that params.yaml names."""

from functools import cache

from piper_automl.engine.setup import Setup
from piper_automl.operators.operator import Catalogue
from piper_automl.runtime.cluster import Cluster
from piper_automl.runtime.workers import worker_count
from piper_automl.stages.project import Params

_connected = cache(Cluster)


def setup_for(catalogue: Catalogue, scoring: str, seed: int, params: Params) -> Setup:
    setup = Setup(catalogue, scoring, seed, worker_count(params["n_jobs"]), nests_stacks=False)
    return setup.on(_connected(params["cluster"])) if params.get("cluster") else setup
