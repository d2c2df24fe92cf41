"""Draw each dataset's structures: first those that all datasets share, then its own."""

from random import Random

from piper_automl.errors import PiperError, require_integer
from piper_automl.files import write_json
from piper_automl.grammar import Grammar
from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.project import STRUCTURES, Params, run_stage


def sample(params: Params) -> None:
    settings, seed = params["sample"], params["seed"]
    require_integer("sample.structures", settings["structures"], 2)
    if settings["shared"] > settings["structures"]:
        raise PiperError("sample.shared cannot be greater than sample.structures")
    bounds = dict(settings["grammar"])
    grammar = Grammar(bounds.pop("name", "paper"), **bounds)
    shared = tuple(grammar.sample(settings["shared"], Random(seed)))
    # Seeded by name, so that adding a dataset changes no other's sample.
    drawn = {
        dataset.name: grammar.sample(settings["structures"], Random(f"{seed} {dataset.name}"), shared)
        for dataset in read_manifest()
    }
    write_json(STRUCTURES, {name: list(map(str, structures)) for name, structures in drawn.items()})


if __name__ == "__main__":
    run_stage(sample)
