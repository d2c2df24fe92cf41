"""Print the comparison of the variants."""

from collections.abc import Mapping

import pandas as pd
from scipy import stats

from piper_automl.files import read_json
from piper_automl.stages import project
from piper_automl.stages.project import Params, run_stage
from piper_automl.stages.survey.heuristics import variants_in
from piper_automl.stages.survey.promote import contenders
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.surrogate import Surrogate


def compare(params: Params) -> None:
    digest = Surrogate.read(project.CHAMPION).digest
    crowned = [name for name, each in contenders(params).items() if each.surrogate.digest == digest]
    champion = Verdict.read(project.CHAMPION_VERDICT)
    verdicts = {name: Verdict.read(project.VARIANTS / name) for name in variants_in(params) if name not in crowned}
    print(comparison({" ".join([*crowned, "(champion)"]): champion, **verdicts}, champion).to_string())
    print(f"\nMeans over {len(champion.by_dataset)} left-out datasets, with 95% intervals. Regret is in test log loss.")
    labels = read_json(project.SURVEY_METRICS)
    print(f"Two seeds agree with a Spearman of {labels['agreement']:.2f}, so the ceiling is {labels['ceiling']:.2f}.")


def comparison(verdicts: Mapping[str, Verdict], champion: Verdict) -> pd.DataFrame:
    """The best first. The gap to the champion is paired by dataset."""
    ranked = sorted(verdicts.items(), key=lambda named: -named[1].metrics["spearman"])
    lines = {
        name: {
            "Spearman": interval(verdict.by_dataset["spearman"], 2),
            "To the champion": interval(verdict.by_dataset["spearman"] - champion.by_dataset["spearman"], 2),
            "Regret of the first": interval(verdict.by_dataset["regret"], 3),
            "Of the best of five": interval(verdict.by_dataset["regret_of_five"], 3),
        }
        for name, verdict in ranked
    }
    return pd.DataFrame(lines).T


def interval(by_dataset: pd.Series, digits: int) -> str:
    half_width = stats.t.ppf(0.975, by_dataset.count() - 1) * by_dataset.sem()
    return f"{by_dataset.mean():z.{digits}f} ± {half_width:.{digits}f}"


if __name__ == "__main__":
    run_stage(compare)
