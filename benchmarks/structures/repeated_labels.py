"""How well labels agree with themselves, which bounds how well any surrogate can predict them."""

import pandas as pd

from benchmarks.structures import RESULTS
from piper_automl.stages.family_labels import FamilyLabels
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import FAMILY_GRAMMAR, GrammarFiles
from piper_automl.stages.labelled_tables import labelled_tables
from piper_automl.stages.results import Results, read_results
from piper_automl.stages.structure_labels import label
from piper_automl.utils.atomic_writes import read_json

REPEATED = GrammarFiles(FAMILY_GRAMMAR.name, RESULTS / "repeated-labels")
EVERY_NTH_TABLE, STRUCTURES = 10, 30


def label_again(params: dict) -> None:
    """With another seed, and so with other rows, folds and trials."""
    params, sampled = (
        FAMILY_GRAMMAR.settings_in(params) | {"seed": params["seed"] + 1},
        read_json(FAMILY_GRAMMAR.structures),
    )
    for table in labelled_tables(FAMILY_GRAMMAR, params)[2::EVERY_NTH_TABLE]:
        results, structures = Results(table, REPEATED, params), sampled[table.name][:STRUCTURES]
        if todo := [each for each in structures if each not in results.by_structure]:
            label(todo, FamilyLabels(table.load(), params), results, lambda: None)
            results.commit(structures)


def agreement() -> pd.Series:
    """For each table, the Spearman between its two sets of labels."""
    first, found = read_meta_dataset(FAMILY_GRAMMAR)[0].set_index(["dataset", "structure"])["test_loss"], {}
    for path in sorted(REPEATED.results.glob("*.jsonl")):
        tested = {each["structure"]: each["chosen_by"]["loss"] for each in read_results(path)[1] if each["chosen_by"]}
        second = pd.Series({name: each.get("test_auc_loss", each["test_loss"]) for name, each in tested.items()})
        found[path.stem] = second.corr(first[path.stem], method="spearman")
    return pd.Series(found, dtype=float)
