"""Upgrading a model file's JSON header, one format at a time."""

import re
from dataclasses import asdict
from typing import Any

from piper_automl.engine.migration import with_present_keys
from piper_automl.model.fallback import FALLBACK
from piper_automl.model.training_data import TrainingData
from piper_automl.operators.catalogues import row_keepers
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.classification import Classification
from piper_automl.validation.split_summary import SplitSummary

Data = dict[str, Any]

_HOLDS_ROWS = (
    "This model's file is of an earlier format, which holds up to 300 rows of the table. "
    "load(path).save(path) replaces them with summaries"
)
# Format 5 stored the pipelines of a refitted or compact model as further trials, with this reason.
_NOT_A_TRIAL = "made from the search's trials, and not validated"
# Errors that are this much larger take a 90% interval to about 88%.
_TOLERATED_GROWTH = 1.05


def upgraded_header(header: Data) -> Data:
    """Return the header with its `info` in the present layout. Its `format` still says how the file was written."""
    if header["format"] < 5:
        header = header | {"info": _in_format_5(header)}
    if header["format"] < 6:
        info = _with_signed_errors(_in_format_6(_without_inherited_figures(header["info"])))
        header = header | {"info": info | {"record": {"versions": header["versions"]}}}
    return header


def _with_signed_errors(info: Data) -> Data:
    """Intervals used to be symmetric, and kept a list of absolute errors. Each now stands for two quantiles."""
    intervals = info["intervals"]
    if not intervals:
        return info
    sizes = intervals["errors"]
    errors = [*(-size for size in reversed(sizes)), 0.0, *sizes]
    levels = [rank / (len(errors) + 1) for rank in range(1, len(errors) + 1)]
    return info | {"intervals": intervals | {"errors": {"levels": levels, "knots": [0.0], "errors": [errors]}}}


def _in_format_5(header: Data) -> Data:
    info = dict(header["facts"])
    history = info["history"]
    trials = [with_present_keys(trial) for trial in history["trials"]]
    operators = [node["step"]["operator"] for node in header["nodes"]]
    return info | {
        "parameters": info["parameters"] | {"time": None},
        "problem": {"name": Classification.name, "classes": info["class_names"]},
        "history": history | {"trials": trials, "validation": _with_period(history.get("validation"))},
        "holdout": _with_period(info.get("holdout")),
        "decision": {"costs_of_missing": None},
        "warnings": [_HOLDS_ROWS] if header["format"] == 4 else [],
        "row_keepers": row_keepers(operators, Classification.name),
    }


def _with_period(assessment: Data | None) -> Data | None:
    return assessment and assessment | {"period": None}


def _without_inherited_figures(info: Data) -> Data:
    """In format 5, a refitted or compact model kept the intervals of its original.

    They stay only if the file itself shows that the errors hardly grew. A cost from validation is dropped if rare
    categories were merged, since it did not count that change.
    """
    lineage = info.get("lineage")
    if not lineage:
        return info
    cost = lineage["cost"]
    story = ". ".join(lineage["sentences"])
    merged_categories = "no longer tells the rare levels" in story
    if merged_categories and not (cost and cost["measured_on"] == "given"):
        sentences = [each for each in lineage["sentences"] if not re.search("loss (went|grows)", each)]
        return info | {"intervals": None, "lineage": lineage | {"cost": None, "sentences": sentences}}
    growth = 1.0
    for percent in re.findall(r"(?:adds about|grows by about|, by) ([+-]?[\d.]+)%", story):
        growth *= 1 + float(percent) / 100
    is_alike = not merged_categories and "Refitted" not in story and growth <= _TOLERATED_GROWTH
    return info if is_alike else info | {"intervals": None}


def _in_format_6(info: Data) -> Data:
    history = info["history"]
    importance = info.get("importance")
    training = asdict(TrainingData.from_roles(history["rows"], info["encoder"]["left_out"]))
    return {
        "schema": {
            "columns": info["columns"],
            "has_names": info["columns_are_named"],
            "target": info["target"],
            "target_spelling": info.get("target_spelling"),
        },
        "encoder": info["encoder"],
        "problem": info["problem"],
        "decision": info["decision"],
        "intervals": info.get("intervals"),
        "composition": _composition(info),
        "settings": {
            "parameters": info["parameters"],
            "scorer_recipe": info.get("scorer_recipe"),
            "problem_was_named": False,
        },
        "training": training | {"time": info.get("time")},
        "history": _history(history),
        "scores": {
            "validation": history.get("validation"),
            "holdout": info["holdout"],
            "splitting": _splitting(info),
            "folds": 0,
            "forward_check": None,
            "earlier_decision": info.get("scored_decision"),
        },
        "importance": {"by_column": importance, "real_rows": info["importance_rows"]} if importance else None,
        "lineage": info.get("lineage"),
        "warnings": info["warnings"],
    }


def _composition(info: Data) -> Data:
    history = info["history"]
    trials = {trial["number"]: trial for trial in history["trials"]}

    def pipeline_of(number: int) -> Data:
        return {"structure": trials[number]["structure"], "steps": trials[number]["steps"]}

    def searched_as(number: int) -> int | None:
        if trials[number]["reason"] != _NOT_A_TRIAL:
            return number
        scored = (other for other, trial in trials.items() if trial["score"] is not None)
        return next((other for other in scored if pipeline_of(other) == pipeline_of(number)), None)

    members = history.get("members") or [(history["best_trial"], 1.0)]
    return {
        "pipeline": pipeline_of(history["best_trial"]),
        "members": [
            {"pipeline": pipeline_of(number), "weight": weight, "trial": searched_as(number)}
            for number, weight in members
        ],
        "row_keepers": info["row_keepers"],
        "generated_features": info.get("made_features", {}),
    }


def _history(history: Data) -> Data:
    trials = _with_fallback_marked([trial for trial in history["trials"] if trial["reason"] != _NOT_A_TRIAL])
    best_trial = history["best_trial"]
    if best_trial not in [trial["number"] for trial in trials]:
        # A changed model did not record the search's choice. That was its ensemble, or else its best trial.
        scored = [trial for trial in trials if trial["score"] is not None]
        best_trial = max(scored, key=lambda trial: (trial["steps"][-1][0] == "Blend", trial["score"]))["number"]
    return {
        "seed": history["seed"],
        "seconds": history["seconds"],
        "search": history["search"] and _with_surrogate_in_parts(history["search"]),
        "trials": trials,
        "best_trial": best_trial,
        "portfolio": history.get("portfolio"),
        "choices": history.get("choices", []),
        "names_families": False,
    }


def _with_fallback_marked(trials: list[Data]) -> list[Data]:
    """The pipeline that a fit falls back on used to have the status of a successful trial."""
    succeeded = [trial for trial in trials if trial["status"] == "ok"]
    if any(Pipeline.from_data(trial["structure"], trial["steps"]) != FALLBACK for trial in succeeded):
        return trials
    return [trial | {"status": "fallback"} if trial in succeeded else trial for trial in trials]


def _with_surrogate_in_parts(search: Data) -> Data:
    """The surrogate used to be recorded only as text, such as "models:/piper-surrogate@champion (version 3)"."""
    parts = re.fullmatch(r"(?s)(.*) \((?:version (\d+)|[^()]*)\)", search["surrogate"])
    return search | {
        "surrogate_address": parts[1] if parts else search["surrogate"],
        "surrogate_version": int(parts[2]) if parts and parts[2] else None,
    }


def _splitting(info: Data) -> Data | None:
    """The time column and the parameters show how a model was validated, except whether it had groups."""
    if info.get("time") is not None:
        return asdict(SplitSummary("forwards", time=info["time"]))
    if not isinstance(info["parameters"].get("cv"), int | None):
        return asdict(SplitSummary("splitter"))
    return None
