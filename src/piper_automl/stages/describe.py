"""Extract each table's meta-features from the rows that its structures are optimized on."""

import math

from piper_automl.errors import quoted
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.stages.grammars import PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.labelled_tables import labelled_tables
from piper_automl.stages.project import Params, fingerprint, say
from piper_automl.surrogate import probes
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.utils.atomic_writes import read_json, write_json
from piper_automl.validation.table import Table


def describe(grammar: GrammarFiles, params: Params, again: bool = False) -> None:
    """A table is loaded only if the file has no description with its present fingerprint, or `again` is set."""
    recipe = MetaFeatures(**params["meta_features"])
    recipe.check_measures()
    before = read_json(grammar.meta_features) if grammar.meta_features.exists() else {}
    described, absent = {}, []
    for table in labelled_tables(grammar, params):
        settings = fingerprint(table.fingerprint, params["meta_features"], *[probes.VERSION] * (grammar != PAPER))
        entry = before.get(table.name, {})
        if table.load and (again or entry.get("fingerprint") != settings):
            say(f"Describing {table.name}")
            entry = {"fingerprint": settings, **_description(table.load().table, grammar, recipe)}
        if entry.get("fingerprint") == settings:
            described[table.name] = entry if grammar == PAPER else entry | {"is_core": table.is_core}
        else:
            absent.append(table.name)
    if absent:
        say(f"Left out, since the folder {params['folder']!r} lacks their files: {quoted(absent, len(absent))}")
    write_json(grammar.meta_features, described)


def _description(table: Table, grammar: GrammarFiles, recipe: MetaFeatures) -> Params:
    if grammar == PAPER:
        return {"values": _as_json(recipe.describe(table))}
    families = CATALOGUES[table.problem.name]["default"].for_blocks(table.encoder.blocks).families
    values = recipe.describe(table) | probes.probe(table)
    return {"problem": table.problem.name, "families": list(families), "values": _as_json(values)}


def _as_json(values: dict[str, float]) -> dict[str, float | None]:
    return {name: None if math.isnan(value) else value for name, value in values.items()}


if __name__ == "__main__":
    run_stage_of_grammar(describe)
