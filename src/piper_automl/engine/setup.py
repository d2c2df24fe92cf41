"""How to run trials, whatever the table."""

from dataclasses import dataclass, field, replace
from typing import Any

from piper_automl.engine.eviction import SPARE_BYTES
from piper_automl.engine.processes.cluster import Cluster
from piper_automl.engine.processes.memory import default_memory_limit
from piper_automl.operators.operator import Catalogue


@dataclass(frozen=True)
class Setup:
    """The operators, the score, the seed and the resources of a run.

    `cache_bytes` bounds the stored nodes that nothing needs any more. Only the paper's stages turn `nests_stacks` off,
    because their labels were measured with all steps of a stack on the same folds.
    """

    catalogue: Catalogue
    scoring: Any
    seed: int
    worker_count: int
    cache_bytes: int = SPARE_BYTES
    memory_limit: int | None = None
    cluster: Cluster | None = None
    nests_stacks: bool = True
    _default_memory: int = field(default_factory=default_memory_limit)

    @property
    def memory_bytes(self) -> int:
        return self.memory_limit or self._default_memory

    def on(self, cluster: Cluster) -> "Setup":
        return replace(self, cluster=cluster, worker_count=sum(cluster.threads.values()))
