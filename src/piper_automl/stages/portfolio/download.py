"""Pin the tables that the portfolio is learned on: the surrogate's, and more."""

from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.download import pin
from piper_automl.stages.project import PORTFOLIO_MANIFEST, Params, run_stage


def download(params: Params, again: bool = False) -> None:
    earlier = read_manifest(PORTFOLIO_MANIFEST) if PORTFOLIO_MANIFEST.exists() and not again else []
    entries = [*params["datasets"], *params["portfolio"]["more_datasets"]]
    pin(entries, [*read_manifest(), *earlier], PORTFOLIO_MANIFEST, params)


if __name__ == "__main__":
    run_stage(download)
