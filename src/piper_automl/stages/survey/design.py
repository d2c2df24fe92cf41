"""What the survey measures: which rows, which structures, and which pipelines of each."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TypeVar

import numpy as np

from piper_automl.errors import PiperError, require_integer
from piper_automl.grammar import Grammar, Structure
from piper_automl.grammar.structure import is_complete, slots
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.stages.datasets import Dataset, Split, load_rows
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.project import Params
from piper_automl.validation.samples import stratified_sample

# Costs are relative to the first, and the second is a baseline.
PLAIN, SIMPLE = "N>e", "t>e"
_PATIENCE = 5000

# The partial structures that lead to a complete one, which comes last.
Derivation = list[Structure]
_Item = TypeVar("_Item")


def repeated(items: Sequence[_Item]) -> Sequence[_Item]:
    """The datasets, or the structures of one, that are measured again with another seed."""
    return items[::2]


def folders_of_samples(folder: Path, params: Params) -> list[Path]:
    require_integer("survey.samples", params["survey"]["samples"], 1)
    return [folder / str(nth) for nth in range(params["survey"]["samples"])]


def groups_of(datasets: list[str], params: Params) -> list[list[str]]:
    """The datasets that are left out of training together."""
    require_integer("survey.groups", count := params["survey"]["groups"], 2)
    return [datasets[start::count] for start in range(min(count, len(datasets)))]


def split_for(dataset: Dataset, seed: int, params: Params) -> Split:
    """The seed decides the rows. The columns and classes of a large table are the same under every seed."""
    (frame, labels), settings = load_rows(dataset, params), params["survey"]["measure"]
    columns = np.sort(np.random.default_rng(0).permutation(frame.shape[1])[: settings["max_columns"]])
    largest = np.argsort(-np.bincount(labels), kind="stable")[: settings["max_classes"]]
    rows = np.flatnonzero(np.isin(labels, largest))
    rows = rows[stratified_sample(labels[rows], settings["training_rows"] + settings["test_rows"], seed)]
    train = rows[stratified_sample(labels[rows], min(settings["training_rows"], len(rows) // 2), seed + 1)]
    return Split.of(frame.iloc[:, columns], labels, train, np.setdiff1d(rows, train))


def grammar_bounds(params: Params) -> Params:
    """As arguments of `BestFirst`."""
    bounds = dict(params["sample"]["grammar"])
    return {"grammar": bounds.pop("name", "paper"), **bounds}


def derivations_for(dataset: str, params: Params) -> dict[str, Derivation]:
    """Distinct random structures, each with the way that led to it. The first ones are the same on every dataset."""
    bounds, settings = grammar_bounds(params), params["survey"]["sample"]
    require_integer("survey.sample.shared", settings["shared"], 2)
    require_integer("survey.sample.structures", settings["structures"], settings["shared"])
    grammar = Grammar(bounds.pop("grammar"), **bounds)
    found = {text: [grammar.start, Structure.parse(text)] for text in (PLAIN, SIMPLE)}
    for count, name in ((settings["shared"], ""), (settings["structures"], dataset)):
        random, misses = Random(f"{params['seed']} survey {name}"), 0
        while len(found) < count:
            derivation = _derive(grammar, random)
            misses = 0 if found.setdefault(str(derivation[-1]), derivation) is derivation else misses + 1
            if misses > _PATIENCE:
                raise PiperError(f"The survey needs {count} distinct structures, and found only {len(found)}")
    return found


def _derive(grammar: Grammar, random: Random) -> Derivation:
    steps = [grammar.start]
    while not is_complete(last := steps[-1]):
        steps.append(random.choice([child for nth in range(last.count("d")) for child in grammar.rewrites(last, nth)]))
    return steps


def paired_pipeline(structure: Structure, trial: int, seed: int) -> Pipeline:
    """A trial gives every structure the same last estimator, the same first transformer, and so on.

    The last estimator and the first transformer take their turns evenly, so that no seed is luckier than another.
    """
    random, upcoming = Random(f"{seed} {trial}"), {}
    for symbol in "te":
        operators = MEASURED.for_symbol(symbol)
        first = Random(seed).sample(operators, len(operators))[trial % len(operators)]
        others = random.sample([each for each in operators if each is not first], len(operators) - 1)
        upcoming[symbol] = iter([first, *others * len(slots(structure))])
    last = next(upcoming["e"])
    chosen = [*(next(upcoming[symbol]) for symbol in slots(structure)[:-1]), last]
    return Pipeline(structure, tuple(Step.of(operator.name, operator.defaults) for operator in chosen))
