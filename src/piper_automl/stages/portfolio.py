"""Learn the portfolio and the cost model from the stored predictions, and replay the three baselines on tables left
out.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.classification import Classification
from piper_automl.stages.project import PORTFOLIO, Params, run_stage, say
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.stage import candidates_in, read_openings, read_record
from piper_automl.stages.replay.learned_costs import error_factor, learn_costs
from piper_automl.stages.replay.left_out_groups import BASELINES, in_turns, write_losses
from piper_automl.stages.replay.portfolio_order import corrected_order
from piper_automl.stages.replay.prediction_arrays import PredictionArrays
from piper_automl.stages.replay.replayed_search import ReplayedSearch, as_oracle, at_random, in_portfolio_order
from piper_automl.surrogate.portfolio.portfolio import KINDS, MANY_CLASSES, Portfolio, kind_of, write_portfolios

# There are few tables of each kind and problem, so the others still have some say in its order.
_WEIGHT_OF_OTHER_KIND = 0.1
_WEIGHT_OF_OTHER_PROBLEM = 0.4
# The random baseline is a mean over many tables already, so few orders on each are enough.
_RANDOM_ORDERS = 2


def learn_portfolio(everything: Sequence[PredictionArrays], candidates: Sequence[Pipeline], problem: str) -> Portfolio:
    recordings, openings = [each.recording for each in everything], read_openings()
    weights = np.array([1 if each.problem_name == problem else _WEIGHT_OF_OTHER_PROBLEM for each in recordings])

    def order(kind: str) -> tuple[Pipeline, ...]:
        opening = (each for each in openings.get(kind) or openings[f"{kind} {problem}"] if each in candidates)
        judged = list(map(candidates.index, dict.fromkeys([*opening, *candidates])))
        of_kind = [1 if kind in _kinds_of(each) else _WEIGHT_OF_OTHER_KIND for each in recordings]
        return tuple(candidates[place] for place in corrected_order(judged, everything, (weights * of_kind).tolist()))

    datasets = tuple(sorted(each.dataset for each in recordings))
    orders = {kind: order(kind) for kind in KINDS if kind != MANY_CLASSES or problem == Classification.name}
    return Portfolio(orders, learn_costs(everything, (weights**3).tolist()), datasets)


def _kinds_of(recording: Recording) -> tuple[str, str]:
    """A table of many classes also teaches the order for its size and its columns."""
    size = recording.size
    return kind_of(recording.rows, size.blocks), kind_of(recording.rows, size.blocks, size.outputs)


def portfolio(params: Params) -> None:
    record = read_record()
    # Measurements of format 1 have candidates of their own.
    earlier = (pipeline for each in record if not each.content for pipeline in each.by_pipeline)
    candidates = list(dict.fromkeys([*candidates_in(params), *earlier]))
    problems = sorted({each.problem_name for each in record})
    turns = in_turns(partial(_turn, candidates, problems, params), record, params)
    judged = {dataset: result for turn in turns for dataset, result in turn.items()}
    for nth, baseline in enumerate(BASELINES):
        write_losses(PORTFOLIO / f"{baseline}.csv", {name: losses[nth] for name, (losses, _) in judged.items()}, params)
    factor = geometric_mean(factor for _, factor in judged.values())
    say(f"On datasets left out, a predicted cost is off by a factor of {factor:.2f}")


def _turn(
    candidates: list[Pipeline],
    problems: list[str],
    params: Params,
    seen: list[Recording],
    left_out: list[Recording],
    path: Path,
) -> dict[str, tuple[list[list[float]], float]]:
    """For each table left out, return the losses of each baseline, and the factor by which the predicted costs
    are off.
    """
    everything, judged = [PredictionArrays(each, candidates) for each in seen], {}
    portfolios = {problem: learn_portfolio(everything, candidates, problem) for problem in problems}
    write_portfolios(path, portfolios)
    for recording in left_out:
        replay = ReplayedSearch(recording, own := portfolios[recording.problem_name])
        run = partial(replay.run, seconds=params["replay"]["seconds"], workers=params["replay"]["workers"])
        shuffled = [run(at_random(params["seed"] + nth)) for nth in range(_RANDOM_ORDERS)]
        losses = [run(in_portfolio_order), np.exp(np.log(shuffled).mean(axis=0)).tolist(), run(as_oracle)]
        judged[recording.dataset] = losses, error_factor(own.costs, replay.recorded)
    return judged


if __name__ == "__main__":
    run_stage(portfolio)
