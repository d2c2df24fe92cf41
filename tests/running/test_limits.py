"""Input past the limits, and damaged files of our own formats."""

import gzip
import json
import shutil
import sys
import zipfile
from contextlib import suppress
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, quick, run

from piper_automl import PiperError, Structure, load
from piper_automl.files.table_files import FileOptions, read_file
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.paper_surrogate import SHAPE_FEATURES
from piper_automl.surrogate.portfolio.by_name import load_portfolios
from piper_automl.utils import limits

UNDER_A_CAP = """
import resource, sys
import numpy as np, psutil
from piper_automl import PiperClassifier, PiperError, Structure
from piper_automl.files.table_files import FileOptions, read_file
from pathlib import Path
from scipy.sparse import csr_array
room, seconds = psutil.Process().memory_info().vms + 2 * 10**9, int(sum(psutil.Process().cpu_times()[:2])) + 20
resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for attempt in [
    lambda: PiperClassifier().fit(np.broadcast_to(0.0, (10**5, 10**6)), np.arange(10**5) % 2),
    lambda: PiperClassifier().fit(csr_array((10, 2**40)), np.arange(10) % 2),
    lambda: PiperClassifier().fit(np.zeros((60_000, 2)), np.arange(60_000) // 3),
    lambda: Structure.parse("(" * 10**7),
    lambda: PiperClassifier(structure="(e&(t>" * 1200 + "t" + "))" * 1200 + ">e").fit([[0], [1]], [0, 1]),
    lambda: PiperClassifier(structure="t>" * 4000 + "e").fit([[0], [1]], [0, 1]),
    lambda: read_file(Path("huge.csv"), FileOptions()),
    lambda: read_file(Path("packed.csv.gz"), FileOptions()),
    lambda: read_file(Path("sparse.arff"), FileOptions()),
    lambda: read_file(Path("wide.csv"), FileOptions()),
    lambda: read_file(Path("stray.xlsx"), FileOptions()),
]:
    try:
        attempt()
    except PiperError as error:
        print(str(error)[-170:].replace("\\n", " "))
"""


def test_what_is_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(4 * 10**9)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"1,1,1,1\n" * 2**17) * 2**10)
    (tmp_path / "sparse.arff").write_text("@attribute a real\n" * 50_000 + "@data\n" + "{}\n" * 50_000)
    (tmp_path / "wide.csv").write_text(("1," * 200_000 + "\n") * 3)
    with pd.ExcelWriter(tmp_path / "stray.xlsx") as writer:
        pd.DataFrame({"a": [1]}).to_excel(writer, sheet_name="data")
        writer.sheets["data"].write("XFD1048576", "stray")
    expected = [
        "100,000 columns",
        "16,777,216 columns",
        "10,000 classes",
        "10,000 characters",
        "100 nodes",
        "100 nodes",
    ]
    expected += [
        "4,000,000,000 bytes",
        "GB of memory",
        "2,500,050,000 cells",
        "100,000 columns",
        "17,179,869,184 cells",
    ]
    said = run(sys.executable, "-c", UNDER_A_CAP, cwd=tmp_path).stdout.splitlines()
    assert [part for part, line in zip(expected, said, strict=True) if part not in line] == [], said


def test_a_file_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 100_000))
    with zipfile.ZipFile(shutil.copy(DATA / "model-v4.piper", tmp_path), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(10**7))
    assert len(read_file(tmp_path / "table.csv.gz", FileOptions()).frame) == 99_999
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**6)
    monkeypatch.setattr(limits, "MODEL_FILE_BYTES", 10**7)
    with pytest.raises(PiperError, match=r"unpacked, it has at least [\d,]+ bytes and [\d,]+ cells"):
        read_file(tmp_path / "table.csv.gz", FileOptions())
    with pytest.raises(PiperError, match="10,000,000 bytes when unpacked"):
        load(tmp_path / "model-v4.piper")


@given(st.text("Nted>&() ", max_size=40) | st.text(max_size=10))
def test_any_text_is_refused_or_is_a_structure_that_prints_as_itself(text):
    with suppress(PiperError):
        structure = Structure.parse(text)
        assert Structure.parse(str(structure)) == structure


def with_damaged_bytes(content, random):
    place = random.randrange(len(content)) if random.random() < 0.5 else len(content) - 1 - random.randrange(200)
    noise = random.randbytes(random.choice([1, 4]))
    return content[:place] + random.choice([b"", noise + content[place + len(noise) :]])


def with_a_damaged_value(text, random):
    """Valid JSON, in which one value is gone or is of another kind."""
    holder, key = (whole := [json.loads(text)]), 0
    while isinstance(holder[key], dict | list) and holder[key] and (holder is whole or random.random() < 0.8):
        holder = holder[key]
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = random.choice([None, -1, 10**30, 0.5, "", "x", [], {}, [[]], True])
    if random.random() < 0.2:
        del holder[key]
    return json.dumps(whole[0]).encode()


def damage_model(source, path, random):
    with zipfile.ZipFile(source) as whole, zipfile.ZipFile(path, "w") as damaged:
        damaged.writestr("model.json", with_a_damaged_value(whole.read("model.json"), random))
        damaged.writestr("fitted.skops", whole.read("fitted.skops"))


def damage_surrogate(source, path, random):
    arrays = dict(np.load(source))
    if (name := random.choice([*arrays, *["header"] * 5])) == "header":
        arrays[name] = np.frombuffer(with_a_damaged_value(arrays[name].tobytes(), random), np.uint8)
    else:
        own = arrays[name]
        arrays[name] = random.choice([own[:-1], own[::-1], own * 0, own + 100, own.astype(str), own[None]])
    np.savez(path, **arrays)


def damage_portfolio(source, path, random):
    path.write_bytes(with_a_damaged_value(source.read_bytes(), random))


def use_surrogate(path):
    surrogate = load_surrogate(path)[0]
    surrogate.predict(pd.DataFrame(1.0, [0], list(dict.fromkeys([*surrogate.features, *SHAPE_FEATURES]))))


@pytest.mark.parametrize(
    ("name", "damage", "read", "rounds"),
    [
        ("model-v1.piper", damage_model, load, 60),
        ("surrogate-v2.npz", damage_surrogate, use_surrogate, 300),
        ("portfolio-v1.json", damage_portfolio, load_portfolios, 200),
        ("portfolio-v2.json", damage_portfolio, load_portfolios, 200),
        ("surrogate-v3.npz", damage_surrogate, use_surrogate, 200),
    ],
)
def test_a_damaged_file_is_read_or_refused_and_raises_nothing_else(tmp_path, name, damage, read, rounds):
    random, path, refused = Random(0), tmp_path / name, 0
    for _ in range(rounds):
        if random.random() < 0.3:
            path.write_bytes(with_damaged_bytes((DATA / name).read_bytes(), random))
        else:
            damage(DATA / name, path, random)
        try:
            read(path)
        except PiperError as error:
            assert name in str(error)
            refused += 1
    assert refused > rounds / 2


@pytest.mark.parametrize("rows", ['""', "0", "[]"])
def test_a_run_folder_whose_trial_has_no_number_of_rows_is_refused(credit, tmp_path, rows):
    shutil.unpack_archive(DATA / "run-v1.zip", tmp_path)
    path = tmp_path / "trials.jsonl"
    path.write_text(path.read_text().replace('"rows":null', f'"rows":{rows}', 1))
    with pytest.raises(PiperError, match="damaged"):
        quick(structure=None, max_trials=4, cv=2, run_dir=tmp_path).fit(*credit)


@pytest.mark.slow
def test_a_damaged_run_folder_goes_on_or_is_refused(credit, tmp_path):
    random, refused = Random(0), 0
    for attempt in range(40):
        shutil.unpack_archive(DATA / "run-v1.zip", folder := tmp_path / str(attempt))
        path = random.choice([folder / "run.json", folder / "trials.jsonl", *sorted(folder.rglob("*.np?"))[:2]])
        if path.suffix.startswith(".json"):
            records = path.read_bytes().split() if path.suffix == ".jsonl" else [path.read_bytes()]
            records[place] = with_a_damaged_value(records[place := random.randrange(len(records))], random)
            path.write_bytes(b"\n".join(records))
        else:
            path.write_bytes(with_damaged_bytes(path.read_bytes(), random))
        try:
            quick(structure=None, max_trials=4, cv=2, run_dir=folder).fit(*credit)
        except PiperError as error:
            assert str(folder) in str(error)
            refused += 1
    assert refused > 15
