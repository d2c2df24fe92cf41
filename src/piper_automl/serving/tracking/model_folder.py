"""A model as MLflow's folder, with all the code that it needs beyond public libraries."""

import io
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, requires, version
from pathlib import Path
from typing import Any

from piper_automl.model.file import write_model
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import built_in
from piper_automl.serving.tracking.signature import example_of, signature_of

# Logged models of format 2 name this module. Those of format 1 name `piper_automl.pyfunc`, and carry no code.
_LOADER = "piper_loader"
# The loader is a program that runs where the model is served. Like any user's, it imports PIPER from the outside.
_LOADER_TEMPLATE = Path(__file__).with_name(f"{_LOADER}.py.in")
_SOURCE = "source.zip"


def save_for_mlflow(model: Model, folder: Path, scratch: Path) -> None:
    write_model(model, file := scratch / "model.piper")
    save_file_for_mlflow(file, folder, signature_of(model.info), example_of(model), _foreign_modules(model, file))


def save_file_for_mlflow(file: Path, folder: Path, signature: Any, example: Any, foreign: set[str]) -> None:
    """Make the folder of a model's file, which lies in a scratch folder. It needs the `foreign` modules too."""
    import mlflow

    scratch = file.parent
    source, requirements = own_code()
    (archive := scratch / _SOURCE).write_bytes(source)
    if foreign:
        distributions = packages_distributions()
        names = {name for module in foreign for name in distributions.get(module, ())}
        requirements = (*requirements, *(f"{name}=={version(name)}" for name in names))
        with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as opened:
            for module in sorted(foreign - distributions.keys()):
                _add_source(opened, module)
    mlflow.pyfunc.save_model(
        folder,
        loader_module=_LOADER,
        data_path=str(file),
        code_paths=[str(archive), shutil.copyfile(_LOADER_TEMPLATE, scratch / f"{_LOADER}.py").as_posix()],
        pip_requirements=sorted(set(requirements)),
        mlflow_model=mlflow.models.Model(signature=signature),
        input_example=example,
    )
    # MLflow copies these from the current folder, and would build that project's environment in place of the model's.
    for name in ("uv.lock", "pyproject.toml", ".python-version"):
        (folder / name).unlink(missing_ok=True)


@cache
def own_code() -> tuple[bytes, tuple[str, ...]]:
    """Return PIPER's source as one archive, since each file would be a request, and its pinned requirements."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        _add_source(archive, __name__.partition(".")[0])
    needs = (re.split(r"[^\w.-]", each)[0] for each in requires("piper-automl") or () if "extra ==" not in each)
    return content.getvalue(), tuple(f"{name}=={version(name)}" for name in needs)


def _foreign_modules(model: Model, file: Path) -> set[str]:
    """Return the packages and modules from which the user's own operators come."""
    import skops.io

    if set(model.info.composition.row_keepers) <= built_in(model.info.problem.name).keys():
        return set()
    with zipfile.ZipFile(file) as archive:
        types = skops.io.get_untrusted_types(data=archive.read("fitted.skops"))
    return {name.partition(".")[0] for name in types} - {"__main__", *sys.stdlib_module_names}


def _add_source(archive: zipfile.ZipFile, module: str) -> None:
    for path, name in _source_files(module):
        archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), archive.compression, archive.compresslevel)


def _source_files(module: str) -> Iterator[tuple[Path, str]]:
    """Yield only Python's files, and none of the data that may lie beside them."""
    if not (file := getattr(sys.modules.get(module), "__file__", None)):
        return
    path = Path(file)
    is_package = path.name == "__init__.py"
    for each in sorted(path.parent.rglob("*.py")) if is_package else [path]:
        yield each, each.relative_to(path.parents[is_package]).as_posix()
