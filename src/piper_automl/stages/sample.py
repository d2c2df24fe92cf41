"""Draw each table's structures: first those that all tables share, then its own."""

from random import Random

from piper_automl.errors import PiperError, require_integer
from piper_automl.grammar import Grammar, Structure
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.family_rules import FamilyGrammar
from piper_automl.grammar.structure import without_other_families
from piper_automl.stages.datasets import read_manifest
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.project import Params
from piper_automl.utils.atomic_writes import read_json, write_json


def sample(grammar: GrammarFiles, params: Params) -> None:
    drawn = _of_paper(params) if grammar == PAPER else _of_families(read_json(grammar.meta_features), params)
    write_json(grammar.structures, {name: list(map(str, structures)) for name, structures in drawn.items()})


def _of_paper(params: Params) -> dict[str, list[Structure]]:
    settings = params["sample"]
    require_integer("sample.structures", settings["structures"], 2)
    if settings["shared"] > settings["structures"]:
        raise PiperError("sample.shared cannot be greater than sample.structures")
    bounds = dict(settings["grammar"])
    rules = Grammar(bounds.pop("name", "paper"), **bounds)
    shared = tuple(rules.sample(settings["shared"], Random(params["seed"])))
    return {
        each.name: rules.sample(settings["structures"], _generator_for(each.name, params), shared)
        for each in read_manifest()
    }


def _of_families(described: dict[str, Params], params: Params) -> dict[str, list[Structure]]:
    """A table gets only the families that apply to it, so a shared structure may lose a branch there."""
    settings, drawn = params["sample"], {}
    for name, table in described.items():
        offered = {family: FAMILIES[family] for family in table["families"]}
        shared = tuple(filter(None, (without_other_families(Structure.parse(s), offered) for s in settings["shared"])))
        key = "structures" if table["is_core"] else "record_structures"
        require_integer(f"families.sample.{key}", count := settings[key], 2)
        drawn[name] = FamilyGrammar(offered, **settings["grammar"]).sample(count, _generator_for(name, params), shared)[
            :count
        ]
    return drawn


def _generator_for(table: str, params: Params) -> Random:
    """Return a generator that is seeded by the table's name, so that adding a table changes no other table's sample."""
    return Random(f"{params['seed']} {table}")


if __name__ == "__main__":
    run_stage_of_grammar(sample)
