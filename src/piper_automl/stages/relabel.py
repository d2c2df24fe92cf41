"""The first half of `make relabel`: download and describe every table again, and mark all results for redoing."""

from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.describe import describe
from piper_automl.stages.download import download
from piper_automl.stages.portfolio.download import download as download_for_portfolio
from piper_automl.stages.project import Params, run_stage, say
from piper_automl.stages.results import Results, redo_is_under_way
from piper_automl.stages.survey.describe import describe as describe_for_survey
from piper_automl.stages.survey.measure import everything_to_measure


def relabel(params: Params) -> None:
    if redo_is_under_way():
        say("Going on with the relabelling that was interrupted.")
        return
    download(params, again=True)
    download_for_portfolio(params, again=True)
    describe(params, again=True)
    describe_for_survey(params, again=True)
    for dataset in read_manifest():
        Results.of_optimize(dataset, params).mark_for_redo()
    for results, _, _ in everything_to_measure(params):
        results.mark_for_redo()


if __name__ == "__main__":
    run_stage(relabel)
