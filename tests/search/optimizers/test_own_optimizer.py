import pickle
from functools import partial
from types import SimpleNamespace

import pytest
from sklearn.base import clone
from support import credit_table, quick

from piper_automl import ADMM, BLDS, CMAB, DAUB, PiperError, load


class Scripted:
    """Proposes what it is given, one at a time, and keeps what it is told."""

    def __init__(self, script, told, space, seed):
        self.proposals = (space.propose(*arguments) for arguments in script)
        self.told = told

    def ask(self):
        return next(self.proposals, None)

    def tell(self, proposal, result):
        self.told.append((proposal.operators, proposal.rows, result.loss))


def fit(credit, *script, **parameters):
    told = []
    model = quick(structure="t>e", max_trials=20, optimizer=partial(Scripted, script, told), **parameters)
    return model.fit(*credit), told


@pytest.mark.parametrize(("scoring", "perfect"), [("accuracy", 1), ("neg_log_loss", 0), ("roc_auc", 1)])
def test_it_is_told_how_far_its_pipeline_is_from_perfect(credit, scoring, perfect):
    model, told = fit(credit, (["PCA", "KNeighbors"], [{}, {"n_neighbors": 1}], 50), scoring=scoring)
    trial = model.leaderboard_.set_index("trial").loc[2]
    assert "KNeighbors(n_neighbors=50, weights='uniform')" in trial["pipeline"] and trial["sample_rows"] == 50
    assert told == [(("PCA", "KNeighbors"), 50, pytest.approx(perfect - trial["score"]))]


def test_a_repeated_proposal_is_answered_and_not_run_again(credit):
    default, other = (["StandardScaler", "LightGBM"],), (["PCA", "GaussianNB"],)
    model, told = fit(credit, default, other, other, (*other, None, 10**6))
    assert len(model.leaderboard_) == 2 and len(told) == 4 and len(set(told)) == 2


def test_one_that_only_repeats_itself_ends(credit):
    model, _ = fit(credit, *[(["PCA", "GaussianNB"],)] * 5000, (["PCA", "KNeighbors"],))
    assert len(model.leaderboard_) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["PCA"],), "one entry for each of 2 nodes"),
        ((["PCA", "PCA"],), "operator of node 1 must be one of 'LightGBM'"),
        ((["PCA", "GaussianNB"], [{"C": 0}, {}]), "PCA has no parameter 'C'"),
        ((["PCA", "GaussianNB"], [{"share": 1.5}, {}]), "must be from 0 to 1; got 1.5"),
        ((["PCA", "GaussianNB"], [None, {}]), "must be a dict"),
        ((["PCA", "GaussianNB"], None, 0.5), "rows must be a whole number"),
    ],
)
def test_a_bad_proposal_is_named(credit, arguments, message):
    with pytest.raises(PiperError, match=message):
        fit(credit, arguments)


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (Scripted([], [], None, 0), "pass the class"),
        (Scripted, r"two arguments \(space, seed\)"),
        (lambda space, seed: None, "methods ask and tell"),
        (lambda space, seed: SimpleNamespace(ask=lambda: ["PCA"], tell=print), "what space.propose does"),
    ],
)
def test_what_is_no_optimizer_is_explained(credit, optimizer, message):
    with pytest.raises(PiperError, match=message):
        quick(optimizer=optimizer, max_trials=2).fit(*credit)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BLDS(3),
        lambda: BLDS(radius_scale=0),
        lambda: BLDS(warm_start="yes"),
        lambda: CMAB(reward="gain"),
        lambda: DAUB(candidates=0),
        lambda: ADMM("blds"),
        lambda: ADMM(evaluations=0),
    ],
)
def test_a_bad_setting_is_refused_at_once(make):
    with pytest.raises(PiperError, match="must be"):
        make()


def test_settings_survive_cloning_pickling_and_saving(credit, tmp_path):
    settings = ADMM(BLDS(2, radius_scale=0.5), evaluations=3)
    model = clone(quick(optimizer=settings, max_trials=3)).fit(*credit)
    model.save(tmp_path / "model.piper")
    loaded = load(tmp_path / "model.piper")
    assert loaded.optimizer == pickle.loads(pickle.dumps(model)).optimizer == settings
    assert loaded.leaderboard_.equals(model.leaderboard_) and loaded.score(*credit_table(seed=1)) > 0.6
