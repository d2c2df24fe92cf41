"""The tables on which a grammar's structures are labelled, and the rows of each that are in use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from piper_automl.problems.classification import Classification
from piper_automl.stages.datasets import Dataset, Split, load_rows, load_split, read_manifest, split_fingerprint
from piper_automl.stages.grammars import PAPER, GrammarFiles
from piper_automl.stages.project import MANIFEST, Params, fingerprint
from piper_automl.stages.record.stage import read_record
from piper_automl.stages.record.tables import ListedTable, SplitTable, inputs_of
from piper_automl.validation.inputs import Inputs


@dataclass(frozen=True)
class LabelledTable:
    """`fingerprint` changes whenever the rows in use do. A table whose file is not here has no `load`.

    `is_core` marks the entries of `datasets`, which get more structures than the record's other tables.
    """

    name: str
    rows: int
    outputs: int
    fingerprint: str
    load: Callable[[], Split] | None
    is_core: bool = True


def labelled_tables(grammar: GrammarFiles, params: Params) -> list[LabelledTable]:
    """The paper's grammar is labelled on `datasets`, and the family grammar also on the record's tables."""
    if grammar == PAPER:
        return [
            LabelledTable(
                each.name, each.rows, each.classes, split_fingerprint(each, params), partial(load_split, each, params)
            )
            for each in read_manifest()
        ]
    datasets = read_manifest() if MANIFEST.exists() else []
    core = {each.name: _of_dataset(each, params) for each in datasets}
    return [*core.values(), *(each for each in _of_record(params) if each.name not in core)]


def _of_dataset(dataset: Dataset, params: Params) -> LabelledTable:
    def load() -> Split:
        return _split_of(Inputs(*load_rows(dataset, params), Classification.learn), dataset.source, params)

    return LabelledTable(dataset.name, dataset.rows, dataset.classes, split_fingerprint(dataset, params), load)


def _of_record(params: Params) -> list[LabelledTable]:
    """The record knows each table's size and content, also where its file is not here."""
    recordings, tables = {each.dataset: each for each in read_record()}, []
    for listed in map(ListedTable.of, params["record"]["datasets"]):
        if recording := recordings.get(listed.name):
            rows = fingerprint(recording.content, listed.target, listed.problem, params["seed"], params["split"])
            load = partial(_load_listed, listed, params) if listed.content(params) else None
            tables.append(LabelledTable(listed.name, recording.rows, recording.size.outputs, rows, load, is_core=False))
    return tables


def _load_listed(listed: ListedTable, params: Params) -> Split:
    return _split_of(inputs_of(listed, params), listed.source, params)


def _split_of(inputs: Inputs, source: str, params: Params) -> Split:
    rows = SplitTable.among(inputs, source, params["split"], params["seed"])
    return Split(rows.table, rows.table.encoder.features_of(rows.X_test), rows.test_target)
