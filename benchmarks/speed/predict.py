"""Time `piper predict` on a large file and on ten rows, beside another checkout, and fail past a target.

    python -m benchmarks.speed.predict OTHER_CHECKOUT

Both read the same model file. The rate for the large file leaves out the time that ten rows
take. Each checkout runs from a compiled copy of its source, as an installed package does. This needs Linux.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

CATEGORIES = (3, 5, 8, 12, 30, 50, 200, 1000)
TRAINING_ROWS = 20_000
RUNS_OF_TEN_ROWS = 3
LEAST_SPEED_UP = 3
MOST_SHARE_OF_THE_TIME = 0.5
# No command that loads a model with LightGBM can be quicker than this one.
IMPORTS_ALONE = "import gc; gc.disable(); import pandas, lightgbm, skops.io; gc.freeze()"


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_mb: float


def generated(rows: int, seed: int) -> pd.DataFrame:
    """Return 20 columns of numbers, eight of categories, two of dates and a target."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 20)).round(4)).add_prefix("number_")
    signal = table["number_0"] * table["number_1"] + np.sin(2 * table["number_2"]) + table["number_3"]
    for place, count in enumerate(CATEGORIES):
        codes = random.integers(count, size=rows)
        table[f"category_{place}"] = pd.Categorical.from_codes(codes, [f"value {code}" for code in range(count)])
        signal += np.sin(7.0 * codes) / 2
    for place in range(2):
        table[f"day_{place}"] = np.datetime64("2020-01-01") + random.integers(2000, size=rows)
    for place in range(4):
        table[f"number_{place}"] = table[f"number_{place}"].mask(random.random(rows) < 0.1)
    return table.assign(y=np.where(signal + random.logistic(size=rows) > 0, "yes", "no"))


def write_tables(folder: Path, rows: int) -> None:
    """The large file repeats some rows, since writing as many different ones takes longer than the benchmark."""
    generated(TRAINING_ROWS, seed=0).to_csv(folder / "train.csv", index=False)
    new = generated(TRAINING_ROWS, seed=1)
    new[:10].to_csv(folder / "ten.csv", index=False)
    header, _, lines = new.to_csv(index=False).partition("\n")
    with (folder / "large.csv").open("w") as file:
        file.write(header + "\n")
        file.writelines([lines] * (rows // TRAINING_ROWS))


def compiled(checkout: Path, copy: Path) -> Path:
    shutil.copytree(checkout / "src", copy)
    compileall.compile_dir(copy, quiet=1)
    return copy


def cost_of(arguments: list[str], source: Path, one_core: bool = False) -> Cost:
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    started = time.perf_counter()
    process = subprocess.Popen(
        [*pinned, sys.executable, *arguments],
        cwd=source.parent,
        env=os.environ | {"PYTHONPATH": str(source)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed with {source.name} source: {' '.join(arguments)}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1000)


def predicting(data: str, output: str) -> list[str]:
    return ["-m", "piper_automl", "predict", "model.piper", data, "--proba", "-o", output]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="The checkout to compare with.")
    parser.add_argument("--fitted-by", type=Path, help="A checkout whose models both can read, if not the other.")
    parser.add_argument("--rows", type=int, default=1_000_000, help=f"A multiple of {TRAINING_ROWS}.")
    parser.add_argument("--trials", type=int, default=1, help="With more trials, the model is an ensemble.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = compiled(Path(__file__).parents[2], folder / "our")
        other = compiled(given.other, folder / "other")
        write_tables(folder, given.rows)
        fitter = compiled(given.fitted_by, folder / "fitter") if given.fitted_by else other
        cost_of(f"-m piper_automl fit train.csv --target y --seed 0 --max-trials {given.trials}".split(), fitter)

        def least_seconds(arguments: list[str], source: Path) -> float:
            return min(cost_of(arguments, source) for _ in range(RUNS_OF_TEN_ROWS)).seconds

        start = {source: least_seconds(predicting("ten.csv", "few.csv"), source) for source in (other, ours)}
        imports = least_seconds(["-c", IMPORTS_ALONE], ours)
        print(f"Ten rows: {start[ours]:.2f} s against {start[other]:.2f} s. The libraries alone take {imports:.2f} s")
        rates = {}
        for source, one_core in ((other, True), (other, False), (ours, False)):
            cost = cost_of(predicting("large.csv", f"{source.name}.csv"), source, one_core)
            rates[source, one_core] = rate = given.rows / (cost.seconds - start[source])
            cores = "one core" if one_core else "every core"
            print(f"With {source.name} source on {cores}: {rate:,.0f} rows a second, in {cost.peak_mb:.0f} MB")
        pd.testing.assert_frame_equal(pd.read_csv(folder / "our.csv"), pd.read_csv(folder / "other.csv"), atol=1e-6)
    speed_up = rates[ours, False] / rates[other, True]
    share = start[ours] / start[other]
    print(f"The large file goes {speed_up:.2f} times as fast as on one core there. Ten rows take {share:.2f} as long")
    if speed_up < LEAST_SPEED_UP or share > MOST_SHARE_OF_THE_TIME:
        sys.exit("Predicting misses a target")


if __name__ == "__main__":
    main()
