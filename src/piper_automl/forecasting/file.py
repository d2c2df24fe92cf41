"""A forecaster in the model file. Its header has `forecaster` where that of another model has `info`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

import piper_automl.forecasting.learners.catalogue  # noqa: F401  It registers the tags of the fitted learners.
from piper_automl.forecasting.forecaster import Forecaster
from piper_automl.forecasting.info import ForecasterInfo
from piper_automl.model.file import FORECASTER, fitted_objects, opened, write_archive

# The forecasts for a few series show whether the file is whole, and whether other versions of the libraries will do.
_PROBE_SERIES = 3


def write_forecaster(forecaster: Forecaster, path: Path) -> None:
    content = {name: value for name, value in vars(forecaster).items() if name != "info"}
    write_archive(path, {FORECASTER: forecaster.info.as_data()}, content | {"probe": _probe_of(forecaster)})


def read_forecaster_info(path: Path) -> ForecasterInfo:
    with opened(path, FORECASTER) as (header, _):
        return ForecasterInfo.from_data(header[FORECASTER])


def read_forecaster(path: Path, trusted: Collection[str] = ()) -> Forecaster:
    with opened(path, FORECASTER) as (header, archive):
        info = ForecasterInfo.from_data(header[FORECASTER])
        with fitted_objects(path, header, archive, trusted) as (content, has_other_versions):
            expected = content.pop("probe")
            forecaster = Forecaster(info, **content)
            found = _probe_of(forecaster)
            if has_other_versions and not np.allclose(found, expected, atol=1e-2):
                raise ValueError("it forecasts differently")
            return forecaster


def _probe_of(forecaster: Forecaster) -> np.ndarray:
    some = forecaster.panel.take(slice(_PROBE_SERIES))
    some = replace(some, known=np.nan_to_num(some.known))
    return (forecaster.forecasts_from(some).values - some.filled[:, -1:]) / some.scales[:, None]
