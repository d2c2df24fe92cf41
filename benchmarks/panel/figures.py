"""Write the figures that the results hold, each beside its target, and fail if one is missed."""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.panel.tables import RESULTS, TABLES

LEVEL = 1.02
# Added to a classifier's loss, so that a table that is nearly solved decides nothing.
FLOOR = 0.001
OURS = ("piper", "piper-without-generators")
PLAIN_PEERS, PRESETS = ("lightgbm", "forest", "ridge"), ("autogluon-default", "autogluon-best")


@dataclass(frozen=True)
class Comparison:
    """A ratio of losses for each table. The target is a `most_mean`, or a `least_share` that is level or ahead."""

    name: str
    ratios: pd.Series
    most_mean: float = np.inf
    least_share: float = 0

    @property
    def mean(self) -> float:
        return float(np.exp(np.log(self.ratios).mean()))

    @property
    def is_met(self) -> bool:
        return self.mean <= self.most_mean and (self.ratios <= LEVEL).mean() >= self.least_share

    def row(self) -> dict:
        means = np.random.default_rng(0).choice(np.log(self.ratios), (10_000, len(self.ratios))).mean(axis=1)
        low, high = np.exp(np.quantile(means, [0.025, 0.975]))
        target = f"{self.least_share:.0%} level" if self.least_share else f"{self.most_mean:.3g}"
        return {
            "Comparison": self.name,
            "Mean ratio": f"{self.mean:.3f} ({low:.3f} to {high:.3f})",
            "Level or ahead": f"{(self.ratios <= LEVEL).sum()} of {len(self.ratios)}",
            "Worst": f"{self.ratios.idxmax()} {self.ratios.max():.3f}",
            "Target": "" if target == "inf" else f"{target}: {'met' if self.is_met else 'missed'}",
        }


def runs(system: str, budget: int = 0) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{system}.csv").query("budget == @budget").set_index(["table", "seed"])


def losses(system: str, budget: int = 0, column: str = "loss") -> pd.Series:
    own = runs(system, budget)[column]
    return own + FLOOR * (TABLES.problem[own.index.get_level_values("table")] == "classification").to_numpy()


def ratios(ours: pd.Series, theirs: pd.Series, tables: str) -> pd.Series:
    by_table = np.exp(np.log(ours / theirs).dropna().groupby("table").mean())
    return by_table[by_table.index.isin(TABLES.query(tables).index)]


def against_lightgbm() -> pd.DataFrame:
    rows = pd.concat(pd.read_csv(RESULTS / f"against-lightgbm-{cores}.csv").assign(cores=cores) for cores in (1, 2))
    floors = FLOOR * (rows["classes"] > 0)
    return rows.assign(ratio=(rows["piper"] + floors) / (rows["lightgbm"] + floors)).reset_index(drop=True)


def comparisons() -> list[Comparison]:
    ten, minute = (losses("piper", budget) for budget in (10, 60))
    without, catboost = losses("piper-without-generators", 10), losses("catboost")
    # With each table's better preset, which it could not have known beforehand.
    autogluon = pd.concat([losses(each, 60) for each in PRESETS], axis=1).min(axis=1)
    plain = pd.concat(map(losses, PLAIN_PEERS), axis=1).min(axis=1)
    panel, others, large = "business and in_panel", "business and not in_panel", "in_panel and rows > 5000"
    lightgbm = against_lightgbm()
    lightgbm = lightgbm.set_index(lightgbm["table"] + " on " + lightgbm["cores"].astype(str))["ratio"]
    in_time = lightgbm.index.str.contains("latest")
    expected, expected_without = (losses(each, 10, "validation") for each in ("piper", "piper-without-generators"))
    found = [
        Comparison("60 s against CatBoost, all business", ratios(minute, catboost, "business"), least_share=0.9),
        Comparison("60 s against CatBoost, business panel", ratios(minute, catboost, panel), least_share=0.9),
        Comparison("60 s against CatBoost, other business", ratios(minute, catboost, others), least_share=0.9),
        Comparison("10 s against CatBoost, business panel", ratios(ten, catboost, panel)),
        Comparison("10 s against CatBoost, other business", ratios(ten, catboost, others)),
        Comparison("60 s against AutoGluon's 60 s, all business", ratios(minute, autogluon, "business")),
        Comparison("60 s against AutoGluon's 60 s, business panel", ratios(minute, autogluon, panel), least_share=0.85),
        Comparison(
            "60 s against AutoGluon's 60 s, other business", ratios(minute, autogluon, others), least_share=0.85
        ),
        Comparison("Generators against none at 10 s, all business", ratios(ten, without, "business"), 1 / 1.05),
        Comparison("Generators against none at 10 s, business panel", ratios(ten, without, panel), 1 / 1.05),
        Comparison("Generators against none at 10 s, other business", ratios(ten, without, others), 1 / 1.05),
        Comparison(
            "Generators against none at 10 s, plain panel", ratios(ten, without, "in_panel and not business"), LEVEL
        ),
        Comparison("Test against validation at 10 s, business, with generators", ratios(ten, expected, "business")),
        Comparison("The same without generators", ratios(without, expected_without, "business")),
        Comparison("60 s against 10 s, panel over 5,000 rows", ratios(minute, ten, large), 0.97),
        Comparison("Against LightGBM, 100,000 and a million rows", lightgbm[~in_time], least_share=1),
        Comparison("Against LightGBM, latest rows", lightgbm[in_time], least_share=1),
        Comparison("10 s against the best plain peer, numbers", ratios(ten, plain, "rows > 0"), least_share=0.9),
        Comparison("60 s against a default forest, business numbers", ratios(minute, losses("forest"), "business")),
    ]
    return [each for each in found if len(each.ratios)]


def main() -> None:
    found, lightgbm = comparisons(), against_lightgbm()
    ours = pd.concat([*(pd.read_csv(RESULTS / f"{each}.csv") for each in OURS), lightgbm])
    late = int((ours["seconds"] > ours["budget"]).sum())
    systems = {f"PIPER {budget} s": runs("piper", budget) for budget in (10, 60)}
    systems |= {"No generators 10 s": runs("piper-without-generators", 10), "CatBoost": runs("catboost")}
    systems |= {each: runs(each, 60) for each in PRESETS}
    by_table = pd.DataFrame({name: own["loss"].groupby("table").mean() for name, own in systems.items()})
    busy = pd.read_csv(RESULTS / "piper.csv")["busy"]
    parts = [
        pd.DataFrame([each.row() for each in found]).to_markdown(index=False),
        f"{late} of PIPER's {len(ours)} fits were late. "
        f"Workers were {busy.mean():.0%} busy, and at least {busy.min():.0%}.",
        by_table.map(lambda loss: "" if np.isnan(loss) else f"{loss:.5g}").to_markdown(disable_numparse=True),
        lightgbm.drop(columns="classes").round(4).to_markdown(index=False),
    ]
    (RESULTS / "figures.md").write_text("\n\n".join(parts) + "\n")
    print(*parts[:2], sep="\n\n")
    if late or not all(each.is_met for each in found):
        sys.exit("A target is missed")


if __name__ == "__main__":
    main()
