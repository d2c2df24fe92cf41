"""Going on from the trials and nodes that earlier calls left in a run folder."""

from dataclasses import dataclass

from piper_automl.engine.journal import Journal, Trial
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.runner import TrialRunner
from piper_automl.engine.store import cut_key, keys_of_node
from piper_automl.errors import DAMAGE

# With so many times the seconds that a trial had, a call can give it about twice as long.
_BUDGET_TO_FINISH_A_CUT_TRIAL = 5


@dataclass(frozen=True)
class Inheritance:
    """`members` were kept for an ensemble. Those `to_repeat` lack their nodes, or deserve more time than they had."""

    members: tuple[Trial, ...] = ()
    to_repeat: tuple[Trial, ...] = ()


def inherit(folder: RunFolder, runner: TrialRunner, journal: Journal, seconds: float) -> Inheritance:
    """Record the folder's trials in the journal, where only those that still have their nodes can lead."""
    cut = [trial for trial in folder.trials if trial.was_cut_short]
    if cut and seconds > _BUDGET_TO_FINISH_A_CUT_TRIAL * max(trial.seconds for trial in cut):
        for key in runner.store.node_keys():
            for part in reversed(keys_of_node(key)) if runner.store.size(cut_key(key)) else ():
                runner.store.discard(part)
    else:
        cut = []
    as_it_was, whole = Journal(), set()
    try:
        for trial in folder.trials:
            as_it_was.record(trial)
            if trial.status == "ok" and all(map(runner.has, runner.nodes_of(trial.pipeline, trial.rows))):
                whole.add(trial.number)
    except DAMAGE as error:
        raise folder.damage() from error
    needed = [*as_it_was.leaders, *(folder.kept if folder.has_ensemble else ()), *cut]
    to_repeat = {each.number: each for each in needed if each.number not in whole}
    for trial in folder.trials:
        is_repeated = trial.number in to_repeat
        journal.record(trial.outdated("it has to be fitted again") if is_repeated else trial, trial.number in whole)
    return Inheritance(tuple(each for each in folder.kept if each.number in whole), tuple(to_repeat.values()))
