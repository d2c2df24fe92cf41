import math
from statistics import fmean

from synthetic import drive, last_parameters, paper_space

from piper_automl.optimizers.random import RandomSearch
from piper_automl.optimizers.tpe import Hyperopt


def loss(proposal):
    """Least with PCA first and logistic regression last, at C = 10."""
    first, *_, last = proposal.operators
    tuning = abs(math.log10(last_parameters(proposal)["C"]) - 1) / 3 if last == "LogisticRegression" else 2
    return (first != "PCA") + tuning


def test_it_learns_operators_and_parameters_where_random_search_does_not():
    def late_loss(new):
        return fmean(loss(p) for seed in range(3) for p in drive(new(paper_space("(t&e)>e"), seed), loss, 60)[30:])

    assert late_loss(Hyperopt) < late_loss(RandomSearch) - 0.5


def test_random_trials_are_paired_across_structures_and_try_every_estimator():
    def ends(structure):
        pipelines = (proposal.pipeline for proposal in drive(Hyperopt(paper_space(structure), 0), loss, 8))
        return [(pipeline.steps[0], pipeline.steps[-1]) for pipeline in pipelines]

    assert ends("t>e") == ends("((t&t)&e)>e")
    assert len({last.operator for _, last in ends("t>e")}) == 8
