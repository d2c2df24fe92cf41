"""hyperopt's TPE on a graph: one conditional space that chooses the operator and parameters of every node.

It reaches into hyperopt's internals, which is why hyperopt's minor version is pinned.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from hyperopt import Domain, hp, pyll, tpe

from piper_automl.operators.operator import Operator
from piper_automl.operators.ranges import Choice
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.optimizers.random import RandomSearch
from piper_automl.search.optimizers.space import Point, Setting, Space

# hyperopt's own defaults.
_PRIOR_WEIGHT = 1.0
_GAMMA = 0.25
_CANDIDATES = 24


class _Model:
    """hyperopt's graph of the posterior, and the nodes through which the trials so far enter it."""

    def __init__(self, space: Space) -> None:
        nodes = [
            hp.choice(str(node), [_parameters(node, operator) for operator in operators])
            for node, operators in enumerate(space.choices)
        ]
        self.domain = Domain(None, nodes)
        self.observed, self.observed_losses, (_, self.posterior) = tpe.build_posterior_wrapper(
            self.domain, _PRIOR_WEIGHT, _GAMMA
        )


class Hyperopt(RandomSearch):
    """`tpe.suggest` rebuilds the posterior and samples all of it on every call, which costs more than a small fit.

    This builds the same posterior once, samples the operators from it, and then only those operators' parameters.
    """

    def __init__(self, space: Space, seed: int, random_trials: int = 10) -> None:
        super().__init__(space, seed)
        self._random_trials = random_trials
        self._generator = np.random.default_rng(seed)
        self._losses: list[float] = []
        self._trials_by_label: dict[str, list[int]] = defaultdict(list)
        self._values_by_label: dict[str, list[float]] = defaultdict(list)

    @cached_property
    def _model(self) -> _Model:
        """Building it takes as long as a small trial, and a short search never gets past its random ones."""
        return _Model(self._space)

    def ask(self) -> Proposal | None:
        if len(self._asked) < self._random_trials or not self._losses:
            return super().ask()
        return self._if_new(self._suggest()) or super().ask()

    def tell(self, proposal: Proposal, result: Result) -> None:
        for label, value in self._labelled(self._asked[proposal]):
            self._trials_by_label[label].append(len(self._losses))
            self._values_by_label[label].append(value)
        self._losses.append(result.loss)

    def _labelled(self, point: Point) -> Iterator[tuple[str, float]]:
        for node, setting in enumerate(point):
            yield str(node), self._space.choices[node].index(setting.operator)
            for name, values in setting.operator.ranges.items():
                position = setting.positions.get(name, values.position_of(values.default))
                value = values.index_at(position) if isinstance(values, Choice) else position
                yield _label(node, setting.operator, name), value

    def _suggest(self) -> Point:
        told, model = len(self._losses), self._model
        known = {
            model.domain.s_new_ids: list(range(told, told + _CANDIDATES)),
            model.domain.s_rng: self._generator,
            model.observed["idxs"]: self._trials_by_label,
            model.observed["vals"]: self._values_by_label,
            model.observed_losses["idxs"]: list(range(told)),
            model.observed_losses["vals"]: self._losses,
        }
        point = []
        for node, operators in enumerate(self._space.choices):
            operator = operators[int(self._sample(str(node), known))]
            positions = {}
            for name, values in operator.ranges.items():
                value = self._sample(_label(node, operator, name), known)
                positions[name] = (
                    values.position_of(values.options[int(value)]) if isinstance(values, Choice) else value
                )
            point.append(Setting(operator, positions))
        return tuple(point)

    def _sample(self, label: str, known: dict[Any, Any]) -> float:
        """Draw one variable, and keep the draw for the variables that are conditional on it."""
        variable = self._model.posterior[label]
        known[variable] = pyll.rec_eval(variable, memo=known, memo_gc=False, print_node_on_error=False)
        return float(known[variable][0])


def _label(node: int, operator: Operator, name: str) -> str:
    return f"{node} {operator.name} {name}"


def _parameters(node: int, operator: Operator) -> list[Any]:
    return [
        hp.choice(_label(node, operator, name), list(values.options))
        if isinstance(values, Choice)
        else hp.uniform(_label(node, operator, name), 0, 1)
        for name, values in operator.ranges.items()
    ]
