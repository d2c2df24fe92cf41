"""The tables, each with the constraints that someone who knows its field would ask for."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score, root_mean_squared_error

_RAISE_RISK = (
    *("debt_to_income", "delinq_2y", "inquiries_last_12m", "num_collections_last_12m", "tax_liens", "term"),
    *("num_historical_failed_to_pay", "public_record_bankrupt"),
)
# Each table's target, the values of it that are the positive class if it has classes, and its constraints.
MONOTONE = {
    "loan_grades": (
        "grade",
        lambda grade: ~grade.isin(["A", "B", "C"]),
        dict.fromkeys(_RAISE_RISK, 1) | {"annual_income": -1, "account_never_delinq_percent": -1},
    ),
    "telco_churn": ("churn", lambda churn: churn == "Yes", {"tenure": -1, "monthly_charges": 1, "dependents": -1}),
    "california_housing": ("medianHouseValue", None, {"medianIncome": 1, "totalRooms": 1, "population": -1}),
    "used_cars_india": ("selling_price", None, {"year": 1, "km_driven": -1, "max_power": 1}),
    "concrete": ("strength", None, {"cement": 1, "slag": 1, "water": -1, "age": 1}),
}
EXPOSURE = ("motorcycle_claims", "generated_counts", "generated_amounts")
_GENERATED_POLICIES = 40_000


@dataclass(frozen=True)
class Task:
    """`power` is that of the Tweedie deviance, for a table with an `exposure`."""

    X: pd.DataFrame
    y: pd.Series
    monotone: dict[str, int] = field(default_factory=dict)
    exposure: str | None = None
    power: float = 1

    @property
    def has_classes(self) -> bool:
        return self.y.dtype == bool

    def take(self, rows: np.ndarray) -> "Task":
        return Task(self.X.iloc[rows], self.y.iloc[rows], self.monotone, self.exposure, self.power)

    def loss(self, predictions: np.ndarray) -> float:
        if self.exposure:
            return mean_tweedie_deviance(self.y, predictions, power=self.power)
        return (
            1 - roc_auc_score(self.y, predictions) if self.has_classes else root_mean_squared_error(self.y, predictions)
        )


def task_named(name: str, folder: Path) -> Task:
    if name.startswith("generated"):
        return _generated_claims(as_amounts=name == "generated_amounts")
    X = pd.read_parquet(folder / f"{name}.parquet")
    if name == "motorcycle_claims":  # No deviance is defined for a policy that was never in force.
        X = X[X["duration"] > 0]
        return Task(X.drop(columns="antskad"), X["antskad"], exposure="duration")
    target, is_positive, monotone = MONOTONE[name]
    y = X.pop(target)
    if name == "used_cars_india":  # PIPER reads "74 bhp" as a number, and the peer should have that too.
        for column in ("mileage", "engine", "max_power"):
            X[column] = pd.to_numeric(X[column].str.split().str[0], errors="coerce")
    return Task(X, is_positive(y) if is_positive else y, monotone)


def _generated_claims(as_amounts: bool) -> Task:
    """Motor policies with curved effects, 60 regions, two interactions, and risks that no column shows."""
    random = np.random.default_rng(0)
    rows = _GENERATED_POLICIES
    region = random.choice(60, rows, p=random.dirichlet(np.full(60, 2)))
    X = pd.DataFrame(
        {
            "driver_age": (18 + random.gamma(3, 9, rows)).clip(max=90).round(),
            "car_age": random.geometric(0.13, rows) - 1,
            "power": random.lognormal(4.5, 0.35, rows).round(),
            "density": random.lognormal(6, 1.5, rows).round(),
            "bonus": random.integers(1, 8, rows),
            "fuel": pd.Categorical(random.choice(["petrol", "diesel", "electric"], rows, p=[0.55, 0.35, 0.1])),
            "region": pd.Categorical([f"region {each}" for each in region]),
            "years": np.where(random.random(rows) < 0.4, 1, random.uniform(0.01, 1, rows)).round(3),
        }
    )
    youth = np.exp((18 - X["driver_age"]) / 9)
    power = np.log(X["power"] / 90)
    risk = 1.2 * youth + 0.5 * (X["driver_age"] > 70) + 0.4 * power + 1.5 * youth * power - 0.03 * X["car_age"]
    risk += 0.12 * np.log(X["density"]) * np.where(X["fuel"] == "diesel", 1.5, 1) - 0.1 * X["bonus"]
    risk += random.normal(0, 0.2, 60)[region]
    claims = random.poisson(0.08 * np.exp(risk) * X["years"] * random.gamma(3, 1 / 3, rows))
    if not as_amounts:
        return Task(X, pd.Series(claims), exposure="years")
    amounts = random.gamma(1.5 * claims, 1000 * np.exp(0.5 * power - 0.02 * X["car_age"]))
    return Task(X, pd.Series(amounts.round(2)), exposure="years", power=1.5)
