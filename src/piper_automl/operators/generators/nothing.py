"""What a maker is where it finds nothing to make."""

import numpy as np

from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored


@stored("nothing made")
class NothingMade:
    """Its input passes through, since the next step needs some."""

    def output(self, features: Features) -> np.ndarray:
        return features.dense
