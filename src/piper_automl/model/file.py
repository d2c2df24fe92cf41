"""The model file: a zip archive of plain JSON, and of the fitted objects in skops' format. Neither holds code."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import Node
from piper_automl.errors import DAMAGE, PiperError
from piper_automl.model.consistency import check_info, check_model
from piper_automl.model.info import ModelInfo
from piper_automl.model.migration.fitted_objects import upgraded_content, upgraded_model, upgraded_payload
from piper_automl.model.migration.header import upgraded_header
from piper_automl.model.model import Model
from piper_automl.model.scorer_recipes import scorer_from
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import DenseFeatures, Features
from piper_automl.tables.synthetic_rows import synthetic_codes
from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import replacing
from piper_automl.utils.quiet import quietly
from piper_automl.utils.stored_types import tagged, untagged
from piper_automl.utils.trust import KNOWN_TYPES, require_trust

# The package `migration` describes the earlier formats.
FORMAT = 6
_KIND = "piper-model"
_HEADER = "model.json"
# The header has one of these keys. The package `forecasting` reads and writes the second.
MODEL, FORECASTER = "info", "forecaster"
_FITTED = "fitted.skops"
_LIBRARIES = ("scikit-learn", "lightgbm")
# A few synthetic rows show whether a model still predicts the same under other versions of those libraries.
_PROBE_ROWS = 8


def write_model(model: Model, path: Path) -> None:
    header = {MODEL: model.info.as_data(), "nodes": [node.as_data() for node in model.pipeline.nodes]}
    probe = _probe_rows(model.info.encoder)
    content = {
        "problem": model.info.problem,
        "fitted": model.pipeline.fitted,
        "summary": model.summary,
        "row_hashes": model.row_hashes,
        "last_values": model.last_values,
        "repeats": model.repeats,
        "probe": probe.dense,
        "probe_predictions": model.pipeline.predict(probe),
    }
    write_archive(path, header, content)


def write_archive(path: Path, plain: dict[str, Any], content: dict[str, Any]) -> None:
    """Write a file whose header has the `plain` data, and whose fitted objects are the `content`."""
    import skops.io  # It is slow to import, and fitting does not need it.

    versions = {name: version(name) for name in ("piper-automl", *_LIBRARIES)}
    header = {"kind": _KIND, "format": FORMAT, "versions": versions, **plain}
    try:
        with (
            replacing(path) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            archive.writestr(_HEADER, json.dumps(header, allow_nan=False, default=np.generic.item))
            archive.writestr(_FITTED, skops.io.dumps(tagged(content)))
    except OSError as error:
        raise PiperError(f"Cannot write {path}: {error.strerror}") from error


def is_model_file(path: Path) -> bool:
    """Say whether it is a model file of any format, without reading it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {_HEADER, _FITTED} <= set(archive.namelist())
    except (zipfile.BadZipFile, *DAMAGE):
        return False


def holds_forecaster(path: Path) -> bool:
    with opened(path) as (header, _):
        return FORECASTER in header


def read_info(path: Path) -> ModelInfo:
    """Read the plain data alone, which needs no trust and no particular scikit-learn."""
    with opened(path, MODEL) as (header, _):
        return _checked_info(header, path)


def read_model(path: Path, trusted: Collection[str] = ()) -> Model:
    with opened(path, MODEL) as (header, archive):
        info = _checked_info(header, path)
        nodes = tuple(map(Node.from_data, header["nodes"]))
        with fitted_objects(path, header, archive, trusted) as (content, has_other_versions):
            content = upgraded_content(content, header["format"], info, nodes)
            pipeline = FittedPipeline(nodes, content["fitted"], content["problem"])
            of_training_rows = content["row_hashes"], content["last_values"], content["repeats"]
            model = Model(info, pipeline, content["summary"], None, *of_training_rows)
            probe = _probe_rows(info.encoder)
            check_model(model, probe, content["probe"], content["probe_predictions"])
            if has_other_versions:
                predictions = pipeline.predict(DenseFeatures(content["probe"], probe.blocks, probe.read))
                if not np.allclose(predictions, content["probe_predictions"], atol=1e-4):
                    raise ValueError("it predicts differently")
    model = replace(model, own_scorer=scorer_from(info.settings.scorer_recipe, trusted))
    # The header has the labels only as text.
    return upgraded_model(model.with_info(problem=pipeline.problem), header["format"])


@contextmanager
def fitted_objects(
    path: Path, header: dict[str, Any], archive: zipfile.ZipFile, trusted: Collection[str]
) -> Iterator[tuple[Any, bool]]:
    """Yield the objects, and whether other versions of the libraries wrote them. A failure in the block is theirs."""
    payload = archive.read(_FITTED)
    with zipfile.ZipFile(io.BytesIO(payload)) as inner:
        limits.require_small_archive(inner, limits.MODEL_FILE_BYTES, path)
    payload, own_types = upgraded_payload(payload, header["format"])
    pins = [
        f"{name}=={then}" for name, then in header["versions"].items() if name in _LIBRARIES and then != version(name)
    ]
    try:
        yield untagged(_unpacked(payload, [*own_types, *trusted], path)), bool(pins)
    except PiperError:
        raise
    except Exception as error:  # An object of another version can fail in any way.
        advice = f"Install {' '.join(pins)}, which it was fitted with, or fit it again." if pins else "It is damaged."
        raise PiperError(f"Cannot load {path}: {type(error).__name__}: {error}. {advice}") from error


def _unpacked(payload: bytes, trusted: list[str], path: Path) -> Any:
    """Build the fitted objects. skops checks every type before it builds any."""
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    try:
        with quietly():  # The probe, and not a warning, says whether another version of scikit-learn will do.
            return skops.io.loads(payload, trusted=[*KNOWN_TYPES, *trusted])
    except UntrustedTypesFoundException:
        require_trust(skops.io.get_untrusted_types(data=payload), trusted, path, "load(..., trusted=[...])")
        raise


@contextmanager
def opened(path: Path, wanted: str | None = None) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Yield the header and the archive. `wanted` is `MODEL` or `FORECASTER`, if only one of them will do."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.require_small_archive(archive, limits.MODEL_FILE_BYTES, path)
            limits.require_within(archive.getinfo(_HEADER).file_size, limits.OTHER_FILE_BYTES, path, "bytes of JSON")
            header = json.loads(archive.read(_HEADER))
            if header["kind"] != _KIND:
                raise ValueError("another kind of archive")
            if header["format"] > FORMAT:
                raise PiperError(
                    f"{path} has format {header['format']}, and this PIPER reads up to {FORMAT}. Upgrade PIPER"
                )
            if wanted == MODEL and FORECASTER in header:
                raise PiperError(
                    f"{path} is a forecaster, which takes forecast, update, evaluate, show, report and log"
                )
            if wanted == FORECASTER and FORECASTER not in header:
                raise PiperError(f"{path} is no forecaster. To fit one, give piper fit a --horizon")
            yield upgraded_header(header), archive
    except PiperError:
        raise
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, *DAMAGE) as error:
        raise PiperError(f"{path} is not a PIPER model, or is damaged") from error


def _checked_info(header: dict[str, Any], path: Path) -> ModelInfo:
    info = ModelInfo.from_data(header[MODEL])
    try:
        check_info(info)
    except ValueError as error:
        raise PiperError(f"{path} is damaged: {error}") from error
    return info


def _probe_rows(encoder: Encoder) -> Features:
    return encoder.features(synthetic_codes(encoder, None, _PROBE_ROWS))
