"""Predictions as a table, and that table as a file."""

from pathlib import Path

import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.files import replacing, write_text
from piper_automl.model.model import Model

_FORMULA = r"\s*(=|@\w+\(|[-+][^(|]*[(|])"
_ALL_AS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False}


def predictions(model: Model, frame: pd.DataFrame, kept: pd.DataFrame, with_probabilities: bool) -> pd.DataFrame:
    scores = model.class_scores(frame)
    table = pd.DataFrame(scores, columns=[f"probability_{name}" for name in model.facts.class_names])
    table = table.iloc[:, : None if with_probabilities else 0].assign(prediction=model.classes[scores.argmax(axis=1)])
    if (taken := kept.columns.intersection(table.columns)).size:
        raise PiperError(f"Cannot keep {quoted(taken)}: the output has a column of that name")
    return pd.concat([kept.reset_index(drop=True), table], axis="columns")


def as_csv(table: pd.DataFrame) -> str:
    """CSV cannot mark a cell as text without changing it, and the cells have to stay as they were given."""
    texts = [table.columns.to_series(), *(column for _, column in table.select_dtypes(exclude="number").items())]
    cells = pd.concat([each.astype("string") for each in texts]).dropna()
    if (risky := cells[cells.str.match(_FORMULA).to_numpy(bool)]).size:
        warn(f"A spreadsheet would take {risky.iloc[0]!r} in this CSV for a formula. With -o FILE.xlsx it stays text")
    return table.to_csv(index=False, lineterminator="\n")


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    if (suffix := path.suffix.lower()) not in (".xlsx", ".parquet"):
        return write_text(path, as_csv(table))
    try:
        with replacing(path) as partial, partial.open("wb") as file:
            if suffix == ".parquet":
                return table.to_parquet(file, index=False)
            with pd.ExcelWriter(file, engine="xlsxwriter", engine_kwargs={"options": _ALL_AS_TEXT}) as book:
                # Left to itself, it writes "{=...}" as a formula whatever its options say.
                sheet = book.book.add_worksheet("predictions")
                sheet.add_write_handler(str, type(sheet).write_string)
                return table.to_excel(book, sheet_name="predictions", index=False)
    except ValueError as error:
        raise PiperError(f"Cannot write {path}: {error}") from error
