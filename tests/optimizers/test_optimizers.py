import math
from statistics import fmean

import pytest

from piper_automl import Structure
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.paper import PAPER
from piper_automl.optimizers.named import OPTIMIZERS
from piper_automl.optimizers.space import Space

each_optimizer = pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"auto"}))


def space(structure, catalogue=PAPER):
    return Space(Structure.parse(structure), catalogue)


def loss(pipeline):
    """Least with PCA first and logistic regression last, at C = 10."""
    first, last = pipeline.steps[0], pipeline.steps[-1]
    tuning = abs(math.log10(dict(last.parameters)["C"]) - 1) / 3 if last.operator == "LogisticRegression" else 2
    return (first.operator != "PCA") + tuning


def asked(optimizer, count, objective=loss, at_once=1):
    pipelines = []
    while len(pipelines) < count:
        batch = [optimizer.ask() for _ in range(at_once)]
        for pipeline in reversed(batch):
            optimizer.tell(pipeline, objective(pipeline))
        pipelines += batch
    return pipelines


@each_optimizer
def test_pipelines_are_new_valid_and_repeatable_with_answers_outstanding(name):
    first, again, other = (asked(OPTIMIZERS[name](space("(t&e)>e"), seed), 24, at_once=4) for seed in (0, 0, 1))
    assert first == again != other and len(set(first)) == 24
    for pipeline in first:
        assert [PAPER[step.operator].symbol for step in pipeline.steps] == ["t", "e", "e"]
        for step in pipeline.steps:
            assert dict(step.parameters).keys() == PAPER[step.operator].ranges.keys()


@each_optimizer
def test_failures_do_not_stop_it(name):
    assert len(set(asked(OPTIMIZERS[name](space("t>e"), 0), 20, lambda pipeline: None))) == 20


@each_optimizer
def test_it_says_when_the_space_is_exhausted(name):
    optimizer = OPTIMIZERS[name](space("t>e", Catalogue((PAPER["Normalizer"], PAPER["KNeighbors"]))), 0)
    pipelines = list(iter(optimizer.ask, None))
    assert 200 < len(set(pipelines)) == len(pipelines) <= 3 * 50 * 2


def test_hyperopt_learns_operators_and_parameters_where_random_search_does_not():
    def late_loss(name):
        return fmean(loss(p) for seed in range(3) for p in asked(OPTIMIZERS[name](space("(t&e)>e"), seed), 60)[30:])

    assert late_loss("hyperopt") < late_loss("random") - 0.5


def test_random_trials_are_paired_across_structures_and_try_every_estimator():
    small, large = (asked(OPTIMIZERS["hyperopt"](space(text), 0), 8) for text in ("t>e", "((t&t)&e)>e"))
    assert [(p.steps[0], p.steps[-1]) for p in small] == [(p.steps[0], p.steps[-1]) for p in large]
    assert len({pipeline.steps[-1].operator for pipeline in small}) == 8
