import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder
from support import ROOT, run


def test_the_wheel_alone_searches_with_its_own_surrogate(tmp_path):
    wheel = next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    outside = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in run(sys.executable, "-c", "import piper_automl as p; print(p.__file__)", **outside).stdout
    arguments = ["fit", "sklearn:iris", "--search", "piper", "--max-trials", "1", "--cv", "2"]
    assert "champion (packaged)" in run(sys.executable, "-m", "piper_automl", *arguments, **outside).stderr
