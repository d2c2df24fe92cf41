"""Run the searches, TPOT and the repeated labels, and write the figures."""

import argparse

import yaml

from benchmarks.panel.left_out import champion_of
from benchmarks.structures import RESULTS
from benchmarks.structures.figures import figures
from benchmarks.structures.repeated_labels import label_again
from piper_automl.stages.project import PARAMS
from piper_automl.stages.searches.stage import searches

PARTS = ("searches", "labels", "tpot")
SECONDS = 20


def with_own_searches(params: dict) -> dict:
    """With the champion, on every other table of the record, in the alphabetical order that it has there."""
    project = params["searches"]["variants"]
    variants = {name: project[name] for name in ("piper", "random", "fixed-structure", "piper-x")}
    own = {
        "seconds": SECONDS,
        "seeds": [0],
        "surrogate": champion_of(params),
        "datasets": params["record"]["datasets"][1::2],
        "repeat_outdated": True,
    }
    return params | {"searches": params["searches"] | own | {"variants": variants | {"default": {"search": "auto"}}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none only writes the figures")
    parts, params = parser.parse_args().parts, with_own_searches(yaml.safe_load(PARAMS.read_bytes()))
    if "searches" in parts:
        searches(params, RESULTS)
    if "labels" in parts:
        label_again(params)
    if "tpot" in parts:
        from benchmarks.structures.tpot_runs import run_tpot  # It has an environment of its own.

        run_tpot(params)
    (RESULTS / "figures.md").write_text(text := figures(params))
    print(text)


if __name__ == "__main__":
    main()
