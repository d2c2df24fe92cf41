"""What a command writes has the format that its name promises, and destroys nothing."""

import json
import resource
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from support import DATA, FIXED, environment, piper, quick

from piper_automl import PiperError, load

FIT = ["fit", "credit.csv", "--target", "class", *FIXED]
PREDICT = ["predict", "given.piper", "credit.csv"]
DEFAULTS = {"model.piper": FIT, "report.html": ["report", "given.piper"], "model.py": ["export", "given.piper"]}


@pytest.fixture(scope="module")
def inputs(credit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    credit[0].assign(**{"class": credit[1]}).to_csv(folder / "credit.csv", index=False)
    quick(operators=["Discriminant"]).fit(*credit).save(folder / "given.piper")
    return folder


@pytest.fixture(autouse=True)
def in_a_folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_name_replaces_only_what_piper_wrote_and_keeps_its_mode(name):
    (path := Path(name)).write_text("mine")
    assert f"{name} is not a" in piper(*DEFAULTS[name], status=2).stderr
    assert path.read_text() == "mine"
    path.chmod(0o600)
    piper(*DEFAULTS[name], "-o", name)
    written = path.stat().st_ino
    piper(*DEFAULTS[name])
    assert path.stat().st_ino != written and path.stat().st_mode & 0o777 == 0o600


def test_a_released_model_counts_as_pipers():
    shutil.copyfile(DATA / "model-v1.piper", "model.piper")
    piper(*FIT)
    assert len(load("model.piper").leaderboard_) == 1


def test_an_edited_script_is_not_replaced():
    for _ in range(2):
        piper("export", "given.piper")
    assert not list(Path().glob("*.bak"))
    exported = Path("model.py").read_text()
    for edited in (exported.replace("seed=0", "seed=1"), exported + "build()\n"):
        Path("model.py").write_text(edited)
        assert "was edited" in piper("export", "given.piper", status=2).stderr
        assert Path("model.py").read_text() == edited


def test_edits_to_a_script_from_an_earlier_export_are_kept():
    edits = [f'"""A pipeline that PIPER found, of the structure N>e."""\nMINE = {number}\n' for number in range(2)]
    for edited in edits:
        Path("model.py").write_text(edited)
        assert "kept as model.py." in piper("export", "given.piper").stderr
    assert "def build()" in Path("model.py").read_text()
    assert [path.read_text() for path in sorted(Path().glob("*.bak"))] == edits


def test_a_workbook_with_other_sheets_is_refused():
    with pd.ExcelWriter("book.xlsx", engine="xlsxwriter") as book:
        for sheet in ("predictions", "budget"):
            pd.DataFrame({"a": [1]}).to_excel(book, sheet_name=sheet)
    Path("locked.xlsx").write_text("not readable without its password")
    for name, message in {"book.xlsx": "lose its sheets 'budget'", "locked.xlsx": "Cannot tell which"}.items():
        before = Path(name).read_bytes()
        assert message in piper(*PREDICT, "-o", name, status=2).stderr
        assert Path(name).read_bytes() == before
    for _ in range(2):
        piper(*PREDICT, "-o", "own.xlsx")


def test_a_cell_too_long_for_a_sheet_is_not_cut(credit):
    credit[0].head(2).assign(note="x" * 40_000).to_csv("credit.csv", index=False)
    assert "at most 32767" in piper(*PREDICT, "--keep", "note", "-o", "out.xlsx", status=2).stderr


def test_a_fit_without_a_successful_trial_says_so_and_replaces_no_model():
    hopeless, good = [*FIT, "--time-budget", "0.0001"], Path("given.piper").read_bytes()
    assert "given.piper stays as it was" in piper(*hopeless, "-o", "given.piper", status=2).stderr
    assert Path("given.piper").read_bytes() == good
    for said in (piper(*hopeless).stdout, piper("show", "model.piper").stdout):
        assert "None succeeded" in said and "1 ok" not in said


@pytest.mark.parametrize("ending", [".pq", ".tsv", ".csv.gz", ".TSV.bz2", ".csv.xz", ".csv.zip"])
def test_an_ending_gives_its_format(ending):
    for name in ("out.csv", f"out{ending}"):
        piper(*PREDICT, "--proba", "-o", name)
    read = pd.read_parquet(name) if ending == ".pq" else pd.read_csv(name, sep="\t" if "tsv" in name.lower() else ",")
    pd.testing.assert_frame_equal(read, pd.read_csv("out.csv"), check_dtype=False)


@pytest.mark.parametrize(
    "command",
    [
        *(f"predict absent absent -o out{ending}" for ending in (".json", ".xls", ".parquet.gz", ".csv.zst")),
        "report absent -o out.pdf",
        "export absent -o out.ipynb",
        "fit absent -o out.pkl",
    ],
)
def test_an_ending_of_another_format_is_refused_before_the_work(command):
    assert f"Cannot write {command.split()[-1]}" in piper(*command.split(), status=2).stderr


@pytest.mark.slow
def test_standard_output_is_appended_to_by_its_name_and_named_when_it_is_full():
    command = [sys.executable, "-m", "piper_automl"]
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*command, *PREDICT, "-o", "/dev/stdout"], stdout=log, env=environment(), check=True)
    assert Path("log").read_text() == "earlier\n" + piper(*PREDICT).stdout
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([*command, "show", "given.piper"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, "Error: Cannot write standard output: No space left on device\n")


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.csv", "report.html", "model.py"])
def test_a_failed_write_names_its_file_and_leaves_the_earlier_one(name):
    command = [*DEFAULTS.get(name, PREDICT), "-o", name]
    piper(*command)
    before = Path(name).read_bytes(), set(Path().iterdir())
    with full_disk():
        said = piper(*command, status=2).stderr
    assert f"Cannot write {name}: File too large" in said
    assert (Path(name).read_bytes(), set(Path().iterdir())) == before


def test_a_failed_write_of_the_cache_names_tmpdir(credit):
    with pytest.raises(PiperError, match="Set TMPDIR"), full_disk():
        quick().fit(*credit)


INCONSISTENCIES = {
    "a class added": lambda header: header["info"]["problem"]["classes"].append("ugly"),
    "classes swapped": lambda header: header["info"]["problem"]["classes"].reverse(),
    "a class removed": lambda header: header["info"]["problem"]["classes"].pop(),
    "a column removed": lambda header: header["info"]["encoder"]["columns"].pop(),
    "a level added": lambda header: header["info"]["encoder"]["columns"][1]["levels"].append("poet"),
    "text for a number": lambda header: header["info"]["history"].update(seconds="long"),
    "an absent trial": lambda header: header["info"]["history"].update(best_trial=99),
    "an absent node": lambda header: header["nodes"][-1].update(key="other"),
    "no parameters": lambda header: header["info"]["settings"]["parameters"].clear(),
}


@pytest.mark.parametrize("change", INCONSISTENCIES.values(), ids=INCONSISTENCIES)
def test_a_model_whose_parts_disagree_is_called_damaged(change):
    with zipfile.ZipFile("given.piper") as archive:
        header, fitted = json.loads(archive.read("model.json")), archive.read("fitted.skops")
    change(header)
    with zipfile.ZipFile("given.piper", "w") as archive:
        archive.writestr("model.json", json.dumps(header))
        archive.writestr("fitted.skops", fitted)
    said = piper(*PREDICT, "--proba", status=2).stderr
    assert "given.piper" in said and "damaged" in said
