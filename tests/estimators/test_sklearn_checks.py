import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from piper_automl import PiperClassifier, PiperRegressor

_WHY = "Folds, scalers and the sizes of leaves count rows, so a weight of 2 is not the same as two rows"
EXPECTED_TO_FAIL = {f"check_sample_weight_equivalence_on_{kind}_data": _WHY for kind in ("dense", "sparse")}


# The default strategy, with the fewest trials that make an ensemble.
@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@parametrize_with_checks(
    [kind(None, max_trials=3, cv=2, n_jobs=1, random_state=0) for kind in (PiperClassifier, PiperRegressor)],
    expected_failed_checks=lambda _: EXPECTED_TO_FAIL,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
