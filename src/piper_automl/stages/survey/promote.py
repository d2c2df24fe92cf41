"""Make the best variant the champion, if it does better than the champion does."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from piper_automl.files import read_json, write_json
from piper_automl.stages import project
from piper_automl.stages.project import Params, read_csv, run_stage, say
from piper_automl.stages.survey.heuristics import variants_in
from piper_automl.stages.survey.origin import settings_of
from piper_automl.stages.survey.variant import verdict_on
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import FILE_NAME
from piper_automl.surrogate.surrogate import Surrogate

_KEY = ["dataset", "structure"]


@dataclass(frozen=True)
class Contender:
    """A surrogate, and what it predicted for each of its datasets when it was trained without that one."""

    surrogate: Surrogate
    verdict: Verdict

    @classmethod
    def read(cls, surrogate: Path, verdict: Path) -> "Contender":
        return cls(Surrogate.read(surrogate), Verdict.read(verdict))

    def predictions(self, rows: pd.DataFrame) -> pd.Series:
        """Only those that owe nothing to the row's own dataset. The others are NaN."""
        predicted = rows[_KEY].merge(self.verdict.left_out, how="left", on=_KEY)["predicted"].set_axis(rows.index)
        unseen = ~rows["dataset"].isin(self.surrogate.datasets)
        if unseen.any() and set(self.surrogate.features) <= set(rows.columns):
            predicted[unseen] = self.surrogate.predict(rows[unseen])
        is_mostly_known = predicted.notna().groupby(rows["dataset"]).transform("mean") >= 0.5
        return predicted.where(is_mostly_known)

    def beats(self, champion: "Contender", rows: pd.DataFrame) -> bool:
        """By mean Spearman, on the rows that both have a prediction for."""
        ours, theirs = self.predictions(rows), champion.predictions(rows)
        if not (both := ours.notna() & theirs.notna()).any():
            say("The champion has no prediction for these datasets, so nothing shows that another does better")
            return False
        challenging, reigning = (verdict_on(rows[both], each[both]).metrics["spearman"] for each in (ours, theirs))
        say(f"Spearman on left-out datasets: {challenging:.3f}, against the champion's {reigning:.3f}")
        return challenging > reigning


def contenders(params: Params) -> dict[str, Contender]:
    folders = {name: project.VARIANTS / name for name in variants_in(params)}
    return {
        name: Contender.read(each / FILE_NAME, each) for name, each in folders.items() if (each / FILE_NAME).exists()
    }


def promote(params: Params) -> None:
    rows, field, name = read_csv(project.SURVEY_DATASET), contenders(params), params["register"]["name"]
    best = max(field, key=lambda each: field[each].verdict.metrics["spearman"])
    winner, champion = field[best], _champion_of(name)
    if champion and champion.surrogate.digest != winner.surrogate.digest and not winner.beats(champion, rows):
        say(f"The champion stays. The best variant is {best}")
        if (predicted := champion.predictions(rows)).notna().any():
            verdict_on(rows, predicted).write(project.CHAMPION_VERDICT)
        return
    winner.verdict.write(project.CHAMPION_VERDICT)
    winner.surrogate.save(project.CHAMPION)
    origin = {"name": name, "digest": winner.surrogate.digest, "variant": best, "settings": settings_of(best, params)}
    write_json(project.CHAMPION_ORIGIN, {"format": 1, **origin, "metrics": winner.verdict.metrics})
    say(f"The champion is {best}")


def _champion_of(name: str) -> Contender | None:
    """One that won under another name, or whose origin is unknown, has no title to defend."""
    if not (project.CHAMPION.exists() and project.CHAMPION_ORIGIN.exists()):
        return None
    champion, origin = Contender.read(project.CHAMPION, project.CHAMPION_VERDICT), read_json(project.CHAMPION_ORIGIN)
    return champion if (origin["name"], origin["digest"]) == (name, champion.surrogate.digest) else None


if __name__ == "__main__":
    run_stage(promote)
