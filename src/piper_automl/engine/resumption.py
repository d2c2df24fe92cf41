"""Going on from the trials and nodes that earlier calls left in a run folder."""

from dataclasses import dataclass

from piper_automl.engine.journal import Journal, Trial
from piper_automl.engine.node_parts import Part
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.runner import TrialRunner
from piper_automl.engine.store import FolderStore
from piper_automl.errors import DAMAGE

# With this many times the seconds that a trial had, a call can give it about twice as long.
_BUDGET_TO_FINISH_A_CUT_TRIAL = 5


@dataclass(frozen=True)
class Inheritance:
    """What a search takes over from earlier calls.

    `members` are the candidates for an ensemble whose nodes are still stored. The trials `to_repeat` have lost their
    nodes, or deserve more time than they had.
    """

    members: tuple[Trial, ...] = ()
    to_repeat: tuple[Trial, ...] = ()


def inherit(folder: RunFolder, runner: TrialRunner, journal: Journal, seconds: float) -> Inheritance:
    """Record the folder's trials in the journal, where only those that still have their nodes can lead."""
    to_finish = _cut_trials_to_finish(folder.trials, runner.store, seconds)
    earlier_journal = Journal()
    stored = []
    try:
        for trial in folder.trials:
            earlier_journal.record(trial)
            if trial.succeeded and all(map(runner.has, runner.nodes_of(trial.pipeline, trial.rows))):
                stored.append(trial)
    except DAMAGE as error:
        raise folder.damage() from error
    have_nodes = {trial.number for trial in stored}
    needed = [*earlier_journal.leaders, *(folder.kept or ()), *to_finish]
    to_repeat = {trial.number: trial for trial in needed if trial.number not in have_nodes}
    for trial in folder.trials:
        journal.record(trial, may_lead=trial.number in have_nodes)
    for trial in to_repeat.values():
        journal.reopen(trial)
    members = stored if folder.kept is None else [trial for trial in folder.kept if trial.number in have_nodes]
    return Inheritance(tuple(members), tuple(to_repeat.values()))


def _cut_trials_to_finish(trials: list[Trial], store: FolderStore, seconds: float) -> list[Trial]:
    """If there is now time for the trials that a deadline cut short, delete their unfinished nodes and return them."""
    cut = [trial for trial in trials if trial.was_cut_short]
    if not cut or seconds <= _BUDGET_TO_FINISH_A_CUT_TRIAL * max(trial.seconds for trial in cut):
        return []
    for key in store.node_keys():
        if Part.CUT_SHORT.of(key) in store:
            store.discard_node(key)
    return cut
