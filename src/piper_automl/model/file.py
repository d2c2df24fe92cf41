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
from piper_automl.model.migration.fitted_objects import present_content, present_model, with_present_types
from piper_automl.model.migration.header import upgraded_header
from piper_automl.model.model import Model
from piper_automl.model.scorer_recipes import scorer_from
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import DenseFeatures, Features
from piper_automl.tables.synthetic_rows import made_up_codes
from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import replacing
from piper_automl.utils.quiet import quietly
from piper_automl.utils.stored_types import tagged, untagged
from piper_automl.utils.trust import require_trust

# From format 5 on, the fitted objects name our types by their tags. migration.py describes the earlier ones.
FORMAT, _FIRST_WITH_TAGS = 6, 5
_KIND = "piper-model"
_HEADER = "model.json"
_FITTED = "fitted.skops"
_LIBRARIES = ("scikit-learn", "lightgbm")
_PROBE_ROWS = 8


def write_model(model: Model, path: Path) -> None:
    import skops.io  # Slow to import, and fitting does not need it.

    header = {
        "kind": _KIND,
        "format": FORMAT,
        "versions": {name: version(name) for name in ("piper-automl", *_LIBRARIES)},
        "info": model.info.as_data(),
        "nodes": [node.as_data() for node in model.pipeline.nodes],
    }
    probe = _made_up_rows(model.info.encoder)
    content = {
        "problem": model.info.problem,
        "fitted": model.pipeline.fitted,
        "summary": model.summary,
        "row_hashes": model.row_hashes,
        "last_values": model.last_values,
        "probe": probe.dense,
        "probe_predictions": model.pipeline.predict(probe),
    }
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
    """Of any format, and whatever its fitted objects need."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {_HEADER, _FITTED} <= set(archive.namelist())
    except (zipfile.BadZipFile, *DAMAGE):
        return False


def read_info(path: Path) -> ModelInfo:
    """The plain part alone, which needs no trust and no particular scikit-learn."""
    with _opened(path) as (header, _):
        return _checked_info(header, path)


def read_model(path: Path, trusted: Collection[str] = ()) -> Model:
    import skops.io

    with _opened(path) as (header, archive):
        info, payload = _checked_info(header, path), archive.read(_FITTED)
        with zipfile.ZipFile(io.BytesIO(payload)) as inner:
            limits.require_small_archive(inner, limits.MODEL_FILE_BYTES, path)
        nodes = tuple(map(Node.from_data, header["nodes"]))
        is_earlier = header["format"] < _FIRST_WITH_TAGS
        payload, ours = with_present_types(payload) if is_earlier else (payload, set())
        foreign = skops.io.get_untrusted_types(data=payload)
        changed = {
            name: then for name, then in header["versions"].items() if name in _LIBRARIES and then != version(name)
        }
    require_trust(set(foreign) - ours, trusted, path, "load(..., trusted=[...])")
    try:
        with quietly():  # The probe, and not a warning, says whether another version of scikit-learn will do.
            content = skops.io.loads(payload, trusted=foreign)
        content = present_content(content, info, nodes) if is_earlier else untagged(content)
        pipeline, probe = FittedPipeline(nodes, content["fitted"], content["problem"]), _made_up_rows(info.encoder)
        expected = content["probe_predictions"]
        check_model(Model(info, pipeline, content["summary"]), probe, content["probe"], expected)
        if changed and not np.allclose(
            pipeline.predict(DenseFeatures(content["probe"], probe.blocks, probe.read)), expected, atol=1e-4
        ):
            raise ValueError("it predicts differently")
    except Exception as error:  # An object of another version can fail in any way.
        pins = " ".join(f"{name}=={then}" for name, then in changed.items())
        advice = f" Install {pins}, which it was fitted with, or fit it again." if changed else " It is damaged."
        raise PiperError(f"Cannot load {path}: {type(error).__name__}: {error}.{advice}") from error
    model = Model(
        replace(info, problem=pipeline.problem),
        pipeline,
        content["summary"],
        scorer_from(info.settings.scorer_recipe, trusted),
        content.get("row_hashes"),
        content.get("last_values"),
    )
    return present_model(model) if is_earlier else model


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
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
            yield upgraded_header(header), archive
    except PiperError:
        raise
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, *DAMAGE) as error:
        raise PiperError(f"{path} is not a PIPER model, or is damaged") from error


def _checked_info(header: dict[str, Any], path: Path) -> ModelInfo:
    info = ModelInfo.from_data(header["info"])
    try:
        check_info(info)
    except ValueError as error:
        raise PiperError(f"{path} is damaged: {error}") from error
    return info


def _made_up_rows(encoder: Encoder) -> Features:
    """Rows whose predictions show whether the model still predicts the same under other versions of its libraries."""
    return encoder.features(made_up_codes(encoder, None, _PROBE_ROWS))
