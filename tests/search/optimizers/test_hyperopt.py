import math
from statistics import fmean

import pandas as pd
import pytest
from hyperopt import Domain, Trials, hp, tpe
from scipy.stats import ks_2samp
from synthetic import drive, last_parameters, numbered_space, numbers, paper_space

from piper_automl.operators.ranges import Choice, Integer
from piper_automl.search.optimizers.protocol import Result
from piper_automl.search.optimizers.random import RandomSearch
from piper_automl.search.optimizers.tpe import Hyperopt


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


# So fine that a value gives its position back.
STEPS = 10**9
FINE, COLOUR = Integer(0, STEPS - 1, 0), Choice(("red", "green", "blue"))


def in_hyperopts_terms(proposal):
    values = {}
    for node, (operator, step) in enumerate(zip(numbers(proposal), proposal.pipeline.steps, strict=True)):
        values[str(node)] = operator
        for name, value in dict(step.parameters).items():
            values[f"{node} {operator} {name}"] = COLOUR.options.index(value) if name == "colour" else value / STEPS
    return values


def ours_and_hyperopts(structure, ranges, seed, told):
    """Our optimizer and a call of `tpe.suggest`, both after the same trials."""

    def parameter(label, values):
        return hp.choice(label, list(values.options)) if values is COLOUR else hp.uniform(label, 0, 1)

    space = numbered_space(structure, choices=3, ranges=ranges)
    nodes = [
        hp.choice(
            str(node),
            [
                [parameter(f"{node} {nth} {name}", values) for name, values in operator.ranges.items()]
                for nth, operator in enumerate(operators)
            ],
        )
        for node, operators in enumerate(space.choices)
    ]
    ours, domain, trials = Hyperopt(space, seed, random_trials=told), Domain(None, nodes), Trials()
    for tid in range(told):
        values = in_hyperopts_terms(proposal := ours.ask())
        loss = sum(abs(value - 0.8) for value in values.values()) + tid / 1000
        ours.tell(proposal, Result(loss))
        misc = {
            "tid": tid,
            "cmd": domain.cmd,
            "idxs": {label: [tid] * (label in values) for label in domain.params},
            "vals": {label: [values[label]] if label in values else [] for label in domain.params},
        }
        trials.insert_trial_docs(trials.new_trial_docs([tid], [None], [{"status": "ok", "loss": loss}], [misc]))
    trials.refresh()

    def suggest(seed):
        (suggested,) = tpe.suggest([told], domain, trials, seed, n_startup_jobs=0, verbose=False)
        return {label: values[0] for label, values in suggested["misc"]["vals"].items() if values}

    return ours, suggest


@pytest.mark.parametrize("told", [5, 30, 120])
def test_where_the_draws_come_in_one_order_it_suggests_exactly_what_hyperopt_does(told):
    for seed in range(5):
        ours, suggest = ours_and_hyperopts("N>e", {"x": FINE}, seed, told)
        assert in_hyperopts_terms(ours.ask()) == pytest.approx(suggest(seed), abs=1e-6)


def test_on_a_graph_each_variable_is_suggested_as_hyperopt_suggests_it():
    ours, suggest = ours_and_hyperopts("t>e", {"x": FINE, "y": FINE, "colour": COLOUR}, seed=0, told=40)
    mine = pd.DataFrame(in_hyperopts_terms(ours.ask()) for _ in range(60))
    theirs = pd.DataFrame(map(suggest, range(60)))
    assert set(mine) == set(theirs)
    for label in mine:
        assert ks_2samp(mine[label].dropna(), theirs[label].dropna()).pvalue > 0.01, label
