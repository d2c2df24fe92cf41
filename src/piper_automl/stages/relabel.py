"""The first half of `make relabel`: download and describe the tables again, and mark their labels to redo."""

from piper_automl.stages.describe import describe
from piper_automl.stages.download import download
from piper_automl.stages.grammars import grammars_in
from piper_automl.stages.labelled_tables import labelled_tables
from piper_automl.stages.project import Params, run_stage, say
from piper_automl.stages.results import Results, redo_is_under_way


def relabel(params: Params) -> None:
    if redo_is_under_way():
        say("Going on with the relabelling that was interrupted.")
        return
    download(params, again=True)
    for grammar in grammars_in(params):
        settings = grammar.settings_in(params)
        describe(grammar, settings, again=True)
        for table in labelled_tables(grammar, settings):
            if table.load:
                Results(table, grammar, settings).mark_for_redo()


if __name__ == "__main__":
    run_stage(relabel)
