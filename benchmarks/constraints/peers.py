"""LightGBM with the same constraints or with an offset, and a GLM. Both are tuned by cross-validation."""

import time
from collections.abc import Iterator

import lightgbm
import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from benchmarks.constraints.tasks import Task

_FOLDS = 3
_PENALTIES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3)


def tuned_lightgbm(train: Task, test: Task, seconds: float, seed: int) -> np.ndarray:
    """Search at random for so many CPU seconds, with early stopping, and refit the best on all rows after that."""
    stop_at = time.process_time() + seconds
    X = train.X.drop(columns=train.exposure or [])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    fixed = {"num_threads": 1, "verbose": -1, "seed": seed, "bagging_freq": 1, "feature_pre_filter": False}
    offset = None
    if train.exposure:
        rate = train.y.sum() / train.X[train.exposure].sum()
        offset = np.log(rate * train.X[train.exposure])
        tweedie = {"objective": "tweedie", "tweedie_variance_power": train.power}
        fixed |= {"objective": "poisson"} if train.power == 1 else tweedie
    else:
        fixed["objective"] = "binary" if train.has_classes else "regression"
        fixed["monotone_constraints"] = [train.monotone.get(name, 0) for name in X]
    data = lightgbm.Dataset(X, train.y, init_score=offset, params=fixed, free_raw_data=False)
    tried = []
    for settings in _settings_to_try(seed):
        stopping = [lightgbm.early_stopping(30, verbose=False)]
        found = lightgbm.cv(
            fixed | settings, data, 3000, nfold=_FOLDS, stratified=train.has_classes, callbacks=stopping
        )
        losses = next(iter(found.values()))
        tried.append((losses[-1], len(tried), round(1.15 * len(losses)), settings))
        if time.process_time() > stop_at:
            break
    *_, rounds, settings = min(tried)
    predicted = lightgbm.train(fixed | settings, data, rounds).predict(
        test.X[X.columns].astype(dict.fromkeys(X.select_dtypes("category"), "category"))
    )
    return predicted * rate * test.X[test.exposure].to_numpy() if test.exposure else predicted


def _settings_to_try(seed: int) -> Iterator[dict]:
    """Begin with LightGBM's own size of tree and with small trees.

    Its "advanced" way of constraining them is left out, since a round of it may never end.
    """
    random = np.random.default_rng(seed)
    usual = {"learning_rate": 0.05, "monotone_constraints_method": "intermediate", "colsample_bytree": 0.7}
    yield usual
    yield usual | {"num_leaves": 4, "learning_rate": 0.1}
    while True:
        yield {
            "learning_rate": random.choice([0.05, 0.1]),
            "num_leaves": int(np.exp(random.uniform(np.log(3), np.log(100)))),
            "min_child_samples": int(np.exp(random.uniform(np.log(3), np.log(200)))),
            "colsample_bytree": random.uniform(0.3, 1),
            "subsample": random.uniform(0.6, 1),
            "reg_lambda": np.exp(random.uniform(np.log(0.01), np.log(100))),
            "max_cat_to_onehot": random.choice([4, 10_000]),
            "monotone_constraints_method": random.choice(["basic", "intermediate"]),
        }


def tuned_glm(train: Task, test: Task, seed: int) -> np.ndarray:
    """Fit cubic splines of the numbers and indicators of the categories, with an offset."""
    columns = make_column_transformer(
        (SplineTransformer(knots="quantile"), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    X = columns.fit_transform(train.X.drop(columns=train.exposure))
    exposure = train.X[train.exposure].to_numpy()
    # The penalties suit counts. In this unit, a claim's amount is about 1 too.
    unit = train.y[train.y > 0].mean()

    def fitted(rows: np.ndarray, penalty: float) -> TweedieRegressor:
        """These weights make the rate's deviance equal to that of the total, so this is a fit with an offset."""
        model = TweedieRegressor(power=train.power, link="log", alpha=penalty, solver="newton-cholesky", tol=1e-6)
        rates = train.y.to_numpy()[rows] / exposure[rows] / unit
        return model.fit(X[rows], rates, exposure[rows] ** (2 - train.power))

    def validation_loss(penalty: float) -> float:
        predicted = np.empty(len(X))
        for rows, others in KFold(_FOLDS, shuffle=True, random_state=seed).split(X):
            predicted[others] = fitted(rows, penalty).predict(X[others])
        return train.loss(predicted * exposure * unit)

    model = fitted(np.arange(len(X)), min(_PENALTIES, key=validation_loss))
    return (
        model.predict(columns.transform(test.X.drop(columns=test.exposure))) * test.X[test.exposure].to_numpy() * unit
    )
