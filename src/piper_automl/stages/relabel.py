"""The first half of `make relabel`: download and describe the paper's tables again, and mark their labels to redo."""

from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.describe import describe
from piper_automl.stages.download import download
from piper_automl.stages.project import Params, run_stage, say
from piper_automl.stages.results import Results, redo_is_under_way


def relabel(params: Params) -> None:
    if redo_is_under_way():
        say("Going on with the relabelling that was interrupted.")
        return
    download(params, again=True)
    describe(params, again=True)
    for dataset in read_manifest():
        Results(dataset, params).mark_for_redo()


if __name__ == "__main__":
    run_stage(relabel)
