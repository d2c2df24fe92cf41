"""What compact models cost and gain on the panel, and whether their ONNX files agree with them. It resumes.

    python -m benchmarks.panel.compact TABLES autogluon      # in an environment with AutoGluon
    python -m benchmarks.panel.compact TABLES piper --models FOLDER
    python -m benchmarks.panel.compact TABLES onnx --models FOLDER --python BARE   # with onnxruntime and no PIPER
    python -m benchmarks.panel.compact TABLES figures

PIPER fits for 20 core-seconds, and AutoGluon for 10 on one core, which leaves it fewer models to ask. Each predicts
on one thread. Times are on the clock, so run all of these on one idle machine.
"""

import argparse
import pickle
import re
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.panel.systems import LIBRARIES
from benchmarks.panel.tables import RESULTS, TABLES, Split, shuffled_split

BUDGET = 10
CORE_SECONDS = 20
SERVE = """
import importlib.util, pickle, onnxruntime
assert not importlib.util.find_spec("piper_automl")
session = onnxruntime.InferenceSession("model.onnx")
pickle.dump(session.run(None, pickle.load(open("rows", "rb")))[-1].tolist(), open("answers", "wb"))
"""


def timed(predict: Callable, split: Split, prefix: str = "") -> dict:
    def seconds(X: pd.DataFrame) -> float:
        started = time.perf_counter()
        predict(X)
        return time.perf_counter() - started

    with threadpool_limits(1):
        loss = split.loss(np.asarray(predict(split.X_test)))
        batch = seconds(split.X_test)
        rows = [seconds(split.X_test[nth : nth + 1]) for nth in range(25)]
    found = {"loss": loss, "batch_ms": 1000 * batch, "row_ms": 1000 * np.median(rows)}
    return {prefix + name: value for name, value in found.items()}


def predicting(model, split: Split) -> Callable:
    return model.predict_proba if split.classes else model.predict


def autogluon(name: str, split: Split, given: argparse.Namespace) -> dict:
    """Its models are kept in memory, as a server would have them."""
    tabular, *_ = [import_module(library) for library in LIBRARIES["autogluon"]]
    kinds = {0: ("regression", "rmse"), 2: ("binary", "roc_auc")}
    problem, metric = kinds.get(split.classes, ("multiclass", "log_loss"))
    with tempfile.TemporaryDirectory() as folder:
        model = tabular.TabularPredictor("__y__", problem_type=problem, eval_metric=metric, path=folder, verbosity=0)
        table = split.X.assign(__y__=split.y)
        try:
            model.fit(table, time_limit=BUDGET, num_cpus=1, presets="medium_quality")
        except (AssertionError, RuntimeError) as error:
            if not re.search("Not enough time left|No models were trained", str(error)):
                raise
            return {}
        model.persist()
        return timed(predicting(model, split), split)


def fitted(name: str, split: Split, given: argparse.Namespace):
    from piper_automl import PiperClassifier, PiperRegressor, load

    if not (path := given.models / f"{name}.piper").exists():
        kind, scoring = (PiperClassifier, "neg_log_loss") if split.classes else (PiperRegressor, None)
        settings = {"scoring": "roc_auc" if split.classes == 2 else scoring} if scoring else {}
        kind(CORE_SECONDS / given.cores, n_jobs=given.cores, random_state=0, **settings).fit(split.X, split.y).save(
            path
        )
    return load(path).set_params(n_jobs=1)


def piper(name: str, split: Split, given: argparse.Namespace) -> dict:
    full = fitted(name, split, given)
    started = time.perf_counter()
    small = full.compact()
    seconds = time.perf_counter() - started
    small.save(path := given.models / f"{name}-compact.piper")
    said = small.compaction_
    return {
        **timed(predicting(full, split), split, "full_"),
        **timed(predicting(small, split), split),
        "seconds_to_compact": seconds,
        "ratio_said": said and said["compact_loss"] / said["full_loss"],
        "full_kb": (given.models / f"{name}.piper").stat().st_size // 1000,
        "kb": path.stat().st_size // 1000,
    }


def onnx(name: str, split: Split, given: argparse.Namespace) -> dict:
    """On the test rows, in which a tenth of the cells become missing, and a tenth of the texts a new one."""
    import onnxruntime

    small, random = fitted(name, split, given).compact(for_onnx=True), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        small.to_onnx(path := Path(folder, "model.onnx"))
        kb, rows = path.stat().st_size // 1000, {}
        for each in onnxruntime.InferenceSession(path).get_inputs():
            column, draws = split.X_test[each.name], random.random(len(split.X_test))
            if each.type == "tensor(string)":
                texts = column.astype("string").mask((draws > 0.9) & ("ISO" not in meaning_of(path, each.name)), "néw!")
                rows[each.name] = texts.mask(draws < 0.1).fillna("").tolist()
            else:
                numbers = column if column.dtype.kind in "biuf" else column.astype("string").str.extract(r"([\d.]+)")[0]
                rows[each.name] = numbers.astype(float).mask(draws < 0.1).tolist()
        Path(folder, "rows").write_bytes(pickle.dumps(rows))
        subprocess.run([given.python, "-I", "-c", SERVE], cwd=folder, check=True)
        got = np.array(pickle.loads(Path(folder, "answers").read_bytes()))
    difference = np.abs(got - predicting(small, split)(pd.DataFrame(rows))).max()
    return {
        "rows": len(got),
        "difference": difference,
        "kb": kb,
        "loss": split.loss(predicting(small, split)(split.X_test)),
    }


def meaning_of(path: Path, name: str) -> str:
    return next(each.doc_string for each in import_module("onnx").load(path).graph.input if each.name == name)


def figures() -> None:
    ours, peer, graphs = (pd.read_csv(path_of(each.__name__), index_col="table") for each in (piper, autogluon, onnx))
    floor = 0.001 * (TABLES.problem[ours.index] == "classification")
    ratios = {"compact": ours.loss, "for ONNX": graphs.loss, "AutoGluon": peer.loss}
    print(pd.DataFrame({name: (loss + floor) / (ours.full_loss + floor) for name, loss in ratios.items()}).describe())
    for name, times in {"compact": ours.batch_ms, "full": ours.full_batch_ms}.items():
        print(f"A {name} model's batch is faster on {(times < peer.batch_ms).sum()} of {peer.batch_ms.count()}")
    shares = {each: ours[each] / ours[f"full_{each}"] for each in ("batch_ms", "row_ms", "kb")}
    print("As shares of the full model's:", pd.DataFrame(shares).describe(), sep="\n")
    print(f"One row takes under 2 ms on {(ours.row_ms < 2).sum()}, and at most {ours.row_ms.max():.1f} ms")
    print(ours.join(peer.add_prefix("autogluon_")).median(), f"ONNX differs by {graphs.difference.max():.1e}", sep="\n")


def path_of(measure: str) -> Path:
    return RESULTS / f"compact-{measure}.csv"


def main() -> None:
    measures = {each.__name__: each for each in (autogluon, piper, onnx)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", choices=[*measures, "figures"])
    parser.add_argument("--models", type=Path, help="a folder that keeps the fitted models")
    parser.add_argument("--cores", type=int, default=1, help="for fitting")
    parser.add_argument("--python", help="an interpreter that has onnxruntime and no PIPER")
    given = parser.parse_args()
    if given.measure == "figures":
        return figures()
    warnings.simplefilter("ignore")
    path = path_of(given.measure)
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for name in TABLES.query("in_panel").index.difference([row["table"] for row in rows]):
        rows.append({"table": name} | measures[given.measure](name, shuffled_split(given.folder, name, 0), given))
        pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
