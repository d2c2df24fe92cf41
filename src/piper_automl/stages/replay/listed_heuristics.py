"""The heuristics that params.yaml names: variants of our forest, classes of the user's own, and the paper's forest."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from piper_automl.errors import PiperError, require_one_of
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import PAPER
from piper_automl.stages.project import Params, require_name_for_alias
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.replay.training_steps import training_steps
from piper_automl.stages.train import learn_as_in_paper
from piper_automl.surrogate import steps as step_features
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.heuristic import GainForest, Heuristic, OwnClass, importing_from
from piper_automl.surrogate.meta_features import MetaFeatures
from piper_automl.surrogate.paper_surrogate import SHAPE_FEATURES, PaperSurrogate
from piper_automl.surrogate.portfolio.portfolio import Portfolio

Portfolios = Mapping[str, Portfolio]

_MODELS = {"forest": RandomForestRegressor, "extra-trees": ExtraTreesRegressor}
# The steps of one table resemble each other, so the leaves are large. Few trees keep a rating quick.
_SETTINGS = {"n_estimators": 30, "min_samples_leaf": 25, "max_features": 0.3, "bootstrap": True, "max_samples": 0.5}
# Gains are capped, or one table's leap would be all that a forest learns.
_MOST_GAIN = 0.15
_GROUPS = {
    "structure": SHAPE_FEATURES,
    "operators": step_features.OPERATOR_FEATURES,
    "probes": step_features.PROBE_FEATURES,
    "trials": step_features.TRIAL_FEATURES,
}


@dataclass(frozen=True)
class StepForestEntry:
    """An entry of `variants`, which is a forest that predicts the gain of a step. `settings` are the model's
    arguments.
    """

    model: str = "forest"
    features: Sequence[str] = ("table", *_GROUPS)
    caution: float = 0.7
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_one_of("model", self.model, _MODELS)
        for group in self.features if isinstance(self.features, list | tuple) else [str([self.features])]:
            require_one_of("Each entry of the list `features`", group, ("table", *_GROUPS))

    @property
    def description(self) -> str:
        return f"A {self.model} model of gains that corrects the portfolio. It reads: {', '.join(self.features)}."

    def learn(self, record: Sequence[Recording], portfolios: Portfolios, params: Params) -> Heuristic:
        steps, gains = training_steps(record, portfolios)
        groups = {name: group for group, names in _GROUPS.items() for name in names}
        wanted = (name for name in steps.columns if groups.get(name, "table") in self.features)
        features = list(dict.fromkeys([*step_features.SEARCH_FEATURES, *wanted]))
        try:
            model = _MODELS[self.model](**{"random_state": params["seed"], **_SETTINGS, **self.settings})
            model.fit(steps[features].to_numpy(), gains.to_numpy().clip(max=_MOST_GAIN))
            return _heuristic(GainForest(Forest.from_sklearn(model), float(self.caution)), features, record, params)
        except (TypeError, ValueError) as error:
            raise PiperError(f"Cannot train {self}: {error}") from error


@dataclass(frozen=True)
class OwnClassEntry:
    """An entry of `heuristics`, which is a class of the user's own. `settings` are the class's arguments."""

    file: str
    class_name: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def description(self) -> str:
        return f"The class `{self.class_name}` of `{self.file}`."

    def learn(self, record: Sequence[Recording], portfolios: Portfolios, params: Params) -> Heuristic:
        steps, gains = training_steps(record, portfolios)
        features, fitted = list(steps.columns), self._class()(**self.settings)
        fitted.fit(steps, gains)
        try:
            own = OwnClass.of(fitted)
        except Exception as error:  # skops raises whatever the object's own pickling does.
            raise PiperError(
                f"{self.class_name} cannot be stored. Let it keep only numbers, texts, lists, dictionaries, arrays and "
                f"scikit-learn models. {type(error).__name__}: {error}"
            ) from error
        return _heuristic(own, features, record, params)

    def _class(self) -> type:
        path = Path(self.file)
        parts = path.with_suffix("").parts
        if path.suffix != ".py" or not path.is_file() or not all(part.isidentifier() for part in parts):
            raise PiperError(f"{path} must be a Python file within the project, with a name that can be imported")
        sys.dont_write_bytecode = True  # Bytecode would hide an edit that is made within the same second.
        with importing_from(Path.cwd()):
            module = import_module(".".join(parts))
        if Path(module.__file__ or "").resolve() != path.resolve():
            raise PiperError(f"{path} has the name of an installed module. Rename it")
        found: Any = getattr(module, self.class_name, None)
        if not all(callable(getattr(found, method, None)) for method in ("fit", "predict")):
            raise PiperError(f"{path} needs a class {self.class_name} with fit(steps, gains) and predict(steps)")
        return found


@dataclass(frozen=True)
class PaperForestEntry:
    """The paper's forest, which is trained on the paper's labels of the tables that it may see."""

    settings: dict[str, Any]
    description = "The paper's random forest, which estimates a step by its structure alone."

    def without(self, left_out: Collection[str], params: Params) -> PaperSurrogate:
        rows, features = read_meta_dataset(PAPER)
        is_seen = ~rows["dataset"].isin(left_out)
        if not is_seen.any():
            raise PiperError("All of `datasets` are left out at once. Add a dataset, or raise replay.groups")
        return learn_as_in_paper(rows[is_seen], features, params)


HeuristicEntry = StepForestEntry | OwnClassEntry | PaperForestEntry


def heuristics_in(params: Params) -> dict[str, HeuristicEntry]:
    found: dict[str, HeuristicEntry] = {"paper": PaperForestEntry(params["forest"])} if "forest" in params else {}
    for section, kind, keys in (
        ("variants", StepForestEntry, "model, features, caution and settings"),
        ("heuristics", OwnClassEntry, "file, class and settings"),
    ):
        for name, entry in (params[section] or {}).items():
            require_name_for_alias(section, name, found)
            try:
                found[str(name)] = kind(**{"class_name" if k == "class" else k: v for k, v in (entry or {}).items()})
            except (AttributeError, TypeError, PiperError) as error:
                raise PiperError(f"{section}.{name} takes {keys}. {error}") from error
    if not found:
        raise PiperError("params.yaml needs an entry under `variants` or `heuristics`")
    return found


def _heuristic(
    model: GainForest | OwnClass, features: list[str], record: Sequence[Recording], params: Params
) -> Heuristic:
    return Heuristic(model, features, MetaFeatures(**params["meta_features"]), sorted(each.dataset for each in record))
