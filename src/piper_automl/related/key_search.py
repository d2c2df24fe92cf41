"""Finding the columns by which a related table is linked to its parent."""

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from piper_automl.errors import PiperError, quoted
from piper_automl.related.declaration import GivenTable
from piper_automl.related.keys import key_codes
from piper_automl.related.times import glance
from piper_automl.tables import cells
from piper_automl.tables.frames import same_name
from piper_automl.tables.kind_detection import is_named_as_id, words_of_name
from piper_automl.validation.time_columns import is_named_as_code

# A key maps the names of its columns in the parent to their names in the related table.
Key = dict[str, str]

# If no more of a table's rows than this repeat a key, it was meant to have one row for each.
SHARE_OF_SLIPS = 0.05
# The first rows of a long log show that its keys repeat.
_ROWS_TO_SEE_REPEATS = 200_000
# Programs write the numbers of the rows under these names.
_ROW_NUMBERS = ("", "index", "unnamed 0", "level 0")
# A column with one of these names holds the numbers that people go by.
_PEOPLE = ("customer", "client", "user", "member", "household", "patient", "employee", "student", "supplier")


def shared_keys(parent: pd.DataFrame, table: GivenTable, times: set[str]) -> Key:
    """Return the columns that both tables have and that may be keys. `times` are the columns that hold times."""
    theirs, own = glance(parent), glance(table.frame)
    pairs = {name: name if name in own else same_name(name, own.columns) for name in theirs.columns}
    # A table "customers" may call its own key "id", where others call it "customer_id".
    if own_id := same_name("id", own.columns):
        stem = words_of_name(table.name)
        stems = {stem, stem.removesuffix("s"), stem.removesuffix("es"), stem.removesuffix("ies") + "y"}
        named = [name for name in theirs.columns if words_of_name(name).removesuffix(" id") in stems]
        if len(named) == 1 and not pairs[named[0]]:
            pairs = {name: other for name, other in pairs.items() if other != own_id} | {named[0]: own_id}
    return {
        name: other
        for name, other in pairs.items()
        if other
        and not {name, other} & times
        and words_of_name(name) not in _ROW_NUMBERS
        and _may_be_key(theirs[name])
        and _may_be_key(own[other])
    }


def choose_keys(shared: Key, parent: str, table: GivenTable, may_be_log: bool) -> list[Key]:
    """Return one key, or for a log one for each shared column. Raise an error if that would be a guess."""
    singles = [{name: own} for name, own in shared.items()]
    unique = [key for key in singles if share_repeated(table.frame, key) <= SHARE_OF_SLIPS]
    named = [key for key in unique if is_named_as_id(*key)]
    # Two tables may each number their own rows in a column "id".
    has_own_id = any(words_of_name(*key) == "id" for key in unique)
    if has_own_id and (len(shared) > 1 or sum(map(is_named_as_id, table.frame.columns)) > 1):
        raise _ambiguity(shared, parent, table)
    if len(shared) == 1:
        return singles
    if table.declared.time in ("auto", None) and len(lookup := named or unique) == 1:
        return lookup
    if may_be_log and all(names_things(table.frame[own]) for own in shared.values()):
        return singles
    if not may_be_log and not unique and share_repeated(table.frame, shared) <= SHARE_OF_SLIPS:
        return [shared]
    raise _ambiguity(shared, parent, table)


def share_repeated(frame: pd.DataFrame, key: Key) -> float:
    """Return the share of rows whose key an earlier row has. It is exact unless it is too large for a lookup table."""
    keys = frame[list(key.values())]
    for some in [keys[:_ROWS_TO_SEE_REPEATS], keys][: 1 + (len(keys) > _ROWS_TO_SEE_REPEATS)]:
        codes = key_codes(some)
        filled = int(np.count_nonzero(codes >= 0))
        share = (filled - int(codes.max(initial=-1)) - 1) / max(filled, 1)
        if share > SHARE_OF_SLIPS:
            break
    return share


def _may_be_key(column: pd.Series) -> bool:
    if column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=np.nan)
        return not (np.floor(numbers) < numbers).any()
    return column.dtype.kind not in "bmMc" and all(map(is_scalar, column.head(20)))


def names_things(column: pd.Series) -> bool:
    """Whole numbers may as well be quantities, unless their column's name says otherwise."""
    name = str(column.name)
    is_named_so = is_named_as_id(name) or is_named_as_code(name) or words_of_name(name) in _PEOPLE
    return is_named_so or not cells.is_quantity(column)


def _ambiguity(shared: Key, parent: str, table: GivenTable) -> PiperError:
    likeliest = next((name for name in shared if words_of_name(name) != "id"), "id:COLUMN")
    return PiperError(
        f"Cannot tell which key links {table.name!r} to {parent}, with which it shares {quoted(shared)}. "
        f"Name it, as in {table.key_option(likeliest)}"
    )
