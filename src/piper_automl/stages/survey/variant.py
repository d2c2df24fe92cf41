"""Judge the variant that the command line names on left-out datasets, and train it on all."""

import sys
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.grammar import Structure
from piper_automl.search.best_first import BestFirst, Frontier
from piper_automl.stages.project import SURVEY_DATASET, VARIANTS, Params, read_csv, run_stage, say
from piper_automl.stages.survey.design import derivations_for, grammar_bounds, groups_of
from piper_automl.stages.survey.heuristics import Heuristic, Variant
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import FILE_NAME
from piper_automl.surrogate.surrogate import Surrogate


def run_variant(name: str, params: Params) -> None:
    variant, rows = Variant.named(name, params), read_csv(SURVEY_DATASET)
    predicted = pd.Series(0.0, rows.index)
    for group in groups_of(list(rows["dataset"].unique()), params):
        left_out = rows["dataset"].isin(group)
        heuristic = variant.learn(rows[~left_out], params)
        for _, own in rows[left_out].groupby("dataset"):
            is_searched = variant.search is not None
            predicted[own.index] = (
                _by_search(heuristic, own, variant, params) if is_searched else heuristic.predict(own)
            )
    verdict, whole = verdict_on(rows, predicted), variant.learn(rows, params)
    verdict.write(VARIANTS / name)
    # The settings of a search are no part of a surrogate, so such a variant cannot become the champion.
    if isinstance(whole, Surrogate) and variant.search is None:
        whole.save(VARIANTS / name / FILE_NAME)
    else:
        (VARIANTS / name / FILE_NAME).unlink(missing_ok=True)
    say("{}: Spearman {spearman:.2f}, regret {regret:.4f}, random {random_regret:.4f}".format(name, **verdict.metrics))


def verdict_on(rows: pd.DataFrame, predicted: pd.Series | np.ndarray) -> Verdict:
    """Rows without a prediction are left out."""
    return Verdict(rows[["dataset", "structure"]].assign(predicted=predicted, measured=-rows["log_loss"]).dropna())


def _by_search(heuristic: Heuristic, own: pd.DataFrame, variant: Variant, params: Params) -> list[float]:
    """The order in which a best-first search reaches the measured structures, when it may go only towards those.

    Its random completions still range over the whole grammar.
    """
    if not isinstance(heuristic, Surrogate):
        raise PiperError(f"A variant with `search` needs a model that learns; got {variant.model!r}")
    try:
        settings = BestFirst(**grammar_bounds(params) | (variant.search or {}))
    except TypeError as error:
        raise PiperError(f"A variant's `search` takes the settings of BestFirst: {error}") from error
    children: dict[Structure, list[Structure]] = {}
    for derivation in derivations_for(own["dataset"].iloc[0], params).values():
        for parent, child in pairwise(derivation):
            children.setdefault(parent, []).append(child)
    frontier = Frontier(settings, heuristic.given(own.iloc[0].to_dict()), params["seed"], children.__getitem__)
    waiting, reached = set(own["structure"]), []
    while waiting:
        reached.append(str(frontier.next_structure()))
        waiting.discard(reached[-1])
    return [-reached.index(structure) for structure in own["structure"]]


if __name__ == "__main__":
    run_stage(partial(run_variant, sys.argv[1]))
