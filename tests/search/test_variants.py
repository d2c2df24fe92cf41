"""The three searches, through real fits."""

from functools import partial

import pytest
from support import CHEAP, DATA, credit_table, info_of, quick

from piper_automl import ADMM, BestFirst, PiperError, Structure
from piper_automl.search.progress import Progress
from piper_automl.utils.deadline import Deadline


def fit(credit, search, trials, **parameters):
    settings = {"operators": CHEAP, "surrogate": DATA / "surrogate-v1.npz", "cv": 2} | parameters
    model = quick(structure=None, search=search, max_trials=trials, **settings).fit(*credit)
    return model, model.leaderboard_.sort_values("trial")


def test_piper_optimizes_one_structure(credit):
    _, board = fit(credit, BestFirst("piper", max_length=3), 8)
    assert len(board) == 8 and board["structure"].nunique() == 1


def test_piper_x_tries_one_pipeline_of_each_structure_and_optimizes_the_best(credit):
    model, board = fit(credit, BestFirst("piper-x", max_length=3, max_width=2), 48, scoring="neg_log_loss")
    sampled, rest = board[:4], board[4:]
    winner = sampled.loc[sampled["score"].idxmax(), "structure"]
    assert sampled["structure"].nunique() == 4 and list(rest["structure"]) == [winner] * 44
    assert winner == info_of(model).history.search.found


def test_piper_z_gives_each_structure_a_24th(credit):
    model, board = fit(credit, BestFirst("piper-z", max_length=4, max_width=2, max_operators=3), 72)
    turns = board[1:].groupby("structure", sort=False).head(3)
    assert list(turns["trial"][:24]) == list(range(2, 26)) and turns["structure"][:24].nunique() == 8
    assert len(board) == 72 and model.structure_ == info_of(model).history.search.found


def test_when_the_grammar_runs_out_piper_z_goes_on_with_the_best_structure(credit):
    _, board = fit(credit, BestFirst("piper-z", max_length=2), 12)
    turns = board[:5].sort_values(["score", "log_loss"], ascending=[False, True])
    assert (
        set(turns["structure"]) == {"N>e", "t>e"} and list(board["structure"][5:]) == [turns["structure"].iloc[0]] * 7
    )


@pytest.mark.parametrize("search", ["piper-x", "piper-z"])
def test_they_search_on_a_clock_too(credit, search, monkeypatch):
    """Each trial that ends moves the clock on by 100 seconds."""
    ended = []
    monkeypatch.setattr(Progress, "on_trial", lambda _, trial, journal: ended.append(trial))
    monkeypatch.setattr("piper_automl.estimators.fit.Deadline", partial(Deadline, clock=lambda: 100 * len(ended)))
    model, board = fit(credit, search, None, time_budget=3000)
    assert board["structure"].nunique() > 1 and model.score(*credit_table(seed=1)) > 0.8


@pytest.mark.parametrize("search", ["piper", "piper-x", "piper-z"])
@pytest.mark.slow
def test_their_automatic_optimizer_is_admm_and_a_seed_repeats_on_any_cores(credit, search):
    def pipelines(**parameters):
        return list(fit(credit, BestFirst(search, max_length=3), 7, **parameters)[1]["pipeline"])

    assert pipelines(n_jobs=1) == pipelines(optimizer=ADMM(), n_jobs=3) != pipelines(optimizer="hyperopt")


def test_a_grammar_of_ones_own_decides_the_structures(credit):
    search = BestFirst("piper-z", grammar=["t", "d&(t>e)"], max_operators=6)
    _, board = fit(credit, search, 12)
    assert set(map(Structure.parse, board["structure"])) == {
        Structure.parse(text) for text in ("t>e", "t&(t>e)>e", "t&(t>e)&(t>e)>e")
    }


@pytest.mark.parametrize(
    ("grammar", "message"),
    [
        (["d&e"], "a rule without a d"),
        ([], "a rule without a d"),
        (["t>t>t>t>t>t"], "within the bounds"),
        (["t", "x"], "column 1"),
        (["t", 1], "list of what d may become"),
    ],
)
def test_a_grammar_that_derives_nothing_is_refused(grammar, message):
    with pytest.raises(PiperError, match=message):
        BestFirst(grammar=grammar)
