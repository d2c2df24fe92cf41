"""Draw the pipelines that compete for a place in the portfolio.

None is a stack. Candidates are measured on shared folds, which flatter a stack and hide what its nested folds cost.
"""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice
from random import Random

from piper_automl.errors import require_integer, require_one_of
from piper_automl.files import read_json, write_json
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.project import CANDIDATES, Params, run_stage

# A structure with its branches in canonical order, and the operators of all its nodes but the last.
Shape = tuple[str, ...]

_RAW = ("N>e",)
_SQUASHED, _QUANTILES = ("t>e", "SquashingScaler"), ("t>e", "QuantileScaler")
_STANDARD, _RANGED = ("t>e", "StandardScaler"), ("t>e", "MinMaxScaler")
_ROTATED = ("t>t>e", "StandardScaler", "PCA")
_CROSSED = ("(N&t)>e", "Crosses")
_WITH_COMPONENTS = ("(N&(t>t))>e", "StandardScaler", "PCA")
_CROSSED_AND_SCALED = ("(N&t)>t>e", "Crosses", "QuantileScaler")
_SCALED = (_SQUASHED, _QUANTILES, _STANDARD, _RANGED, _SQUASHED, _ROTATED, _QUANTILES, _CROSSED_AND_SCALED)
_SHAPES: dict[str, tuple[Shape, ...]] = {
    "LightGBM": (_RAW, _RAW, _CROSSED, _RAW, _RAW, _WITH_COMPONENTS, _RAW),
    "ExtraTrees": (_RAW, _CROSSED, _QUANTILES, _WITH_COMPONENTS, _RAW),
    "RandomForest": (_RAW, _CROSSED, _RAW, _WITH_COMPONENTS),
    "LogisticRegression": (*_SCALED, ("t>(N&t)>e", "SquashingScaler", "Nystroem")),
    "GaussianNB": (_QUANTILES, _ROTATED),
    "MultinomialNB": (_RAW, _QUANTILES),
}
# A family's estimator, if it has another name, and ranges to draw from in place of the estimator's own. The narrow
# ones are corners that do well and that few draws from the whole would reach.
_CORNERS: dict[str, tuple[str, dict[str, Range]]] = {
    "Network": ("Network", {"epochs": Integer(8, 120, 30, log=True), "units": Integer(32, 192, 96, log=True)}),
    "deep networks": (
        "Network",
        {
            "layers": Integer(2, 3, 3),
            "units": Integer(64, 128, 96),
            "epochs": Integer(50, 130, 70),
            "learning_rate": Real(0.01, 0.025, 0.018),
            "weight_decay": Real(0.05, 0.6, 0.15, log=True),
            "dropout": Real(0, 0.2, 0.05),
        },
    ),
    "sharp kernels": (
        "KernelRidge",
        {
            "kernel": Choice(("laplace",)),
            "ridge": Real(0.003, 0.05, 0.01, log=True),
            "width": Real(0.7, 4, 2, log=True),
        },
    ),
    "wide boosting": (
        "LightGBM",
        {
            "num_leaves": Integer(40, 160, 100),
            "learning_rate": Real(0.06, 0.15, 0.1),
            "max_bin": Choice((255,)),
            "extra_trees": Choice((False,)),
        },
    ),
}
# Stored measurements name the maker TargetMeans as a way of LightGBM's.
_AS_STORED: dict[str, Range] = {"categories": Choice(("native", "one-hot", "target"))}
_MOST_DRAWS = 10_000


def draw_candidates(params: Params) -> None:
    families = [*(estimator.name for estimator in MEASURED.for_symbol("e")), *_CORNERS]
    drawn: list[Pipeline] = []
    for family, number in params["portfolio"]["candidates"].items():
        require_one_of("A family of portfolio.candidates", family, families)
        require_integer(f"portfolio.candidates.{family}", number, 0)
        drawn += islice(_distinct(_family(family, Random(f"{params['seed']} {family}"))), number)
    write_json(CANDIDATES, [[str(pipeline.structure), pipeline.steps_as_data()] for pipeline in drawn])


def read_candidates() -> list[Pipeline]:
    return [Pipeline.from_data(*entry) for entry in read_json(CANDIDATES)]


def _family(family: str, random: Random) -> Iterator[Pipeline]:
    """The first of a family has the default parameters, and the others have random ones."""
    estimator, ranges = _CORNERS.get(family, (family, {}))
    for number, (structure, *names) in enumerate(cycle(_SHAPES.get(estimator, _SCALED))):
        steps = [_step(name, random if name in ("PCA", "Nystroem") else None, {}) for name in names]
        yield Pipeline(Structure.parse(structure), (*steps, _step(estimator, random if number else None, ranges)))


def _step(name: str, random: Random | None, narrowed: Mapping[str, Range]) -> Step:
    ranges = {**MEASURED[name].ranges, **(_AS_STORED if name == "LightGBM" else {}), **narrowed}
    return Step.of(name, {key: each.at(random.random()) if random else each.default for key, each in ranges.items()})


def _distinct(pipelines: Iterator[Pipeline]) -> Iterator[Pipeline]:
    seen = set()
    for pipeline in islice(pipelines, _MOST_DRAWS):
        if pipeline not in seen:
            seen.add(pipeline)
            yield pipeline


if __name__ == "__main__":
    run_stage(draw_candidates)
